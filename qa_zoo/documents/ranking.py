"""Choosing among the spans of several passages, by the chance that each is right.

Its log odds are a weighted sum of the reader's own confidence and of how well the passage matches
the question. `benchmarks/documents.py fit` finds its weights.
"""

import dataclasses
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from qa_zoo.answering.policy import Policy
from qa_zoo.answering.spans import Span
from qa_zoo.documents.passages import sentence_around
from qa_zoo.documents.search import Hit, Search
from qa_zoo.documents.words import STOP_WORDS, coverage, keywords, words
from qa_zoo.errors import InputError
from qa_zoo.storage.stored_json import read_versioned, to_dataclass
from qa_zoo.system.files import naming
from qa_zoo.system.writing import write_bytes

WEIGHTS_FILE = "calibration-ask.json"
_FORMAT_VERSION = 1
_SUREST = 1 - 1e-4


@dataclass(frozen=True)
class Evidence:
    """What is known of a span, or the weight of each part. No part is on one model's own scale."""

    reader: float  # the log odds of the reader's confidence
    share: float  # the log of the span's probability within its passage
    match: float  # the passage's BM25 score, as a share of the best passage's
    passage: float  # how much of the question's keywords is in the passage and its headings
    sentence: float  # and how much in the span's sentence
    bias: float = 1.0

    def numbers(self) -> list[float]:
        return list(vars(self).values())


# For a run with no weights of its own. They were fitted for pretrained:bidaf_plus.
DEFAULT_WEIGHTS = Evidence(0.586, -0.244, 3.093, 1.987, 2.334, -6.827)


@dataclass(frozen=True)
class Candidate:
    hit: Hit
    span: Span
    sentence: tuple[int, int]
    evidence: Evidence

    @property
    def text(self) -> str:
        return self.hit.passage.body.text[self.span.start : self.span.end]

    def chance(self, weights: Evidence) -> float:
        pairs = zip(weights.numbers(), self.evidence.numbers(), strict=True)
        return 0.5 + 0.5 * math.tanh(sum(weight * value for weight, value in pairs) / 2)


def candidates(
    found: Search, spans: Sequence[Sequence[Span]], policy: Policy
) -> Iterator[Candidate]:
    """`spans` has a list for each hit."""
    placed = [
        (number, span, sentence_around(hit.passage.body.text, span.start, span.end))
        for number, (hit, its_spans) in enumerate(zip(found.hits, spans, strict=True))
        for span in its_spans
    ]
    wholes = [
        "\n".join([hit.name, hit.passage.title, *hit.passage.headings, hit.passage.body.text])
        for hit in found.hits
    ]
    sentences = [found.hits[number].passage.body.text[a:b] for number, _, (a, b) in placed]
    covered = coverage(found.weights, wholes + sentences)
    asked = set(words(found.question))
    for (number, span, sentence), in_sentence in zip(placed, covered[len(wholes) :], strict=True):
        hit = found.hits[number]
        span = _without_heading(hit.passage.body.text, span)
        if not _says_something(hit.passage.body.text[span.start : span.end], asked):
            continue
        sure = policy.confidence(span, math.exp(span.share))
        sure = min(max(sure, 1 - _SUREST), _SUREST)
        odds, match = math.log(sure / (1 - sure)), hit.bm25 / found.hits[0].bm25
        evidence = Evidence(odds, span.share, match, covered[number], in_sentence)
        yield Candidate(hit, span, sentence, evidence)


def _without_heading(passage: str, span: Span) -> Span:
    """Each row of a table repeats its columns' headings, which are no part of a value."""
    heading, colon, _ = passage[span.start : span.end + 2].partition(": ")
    if colon and passage.count(heading + colon) > 1:
        return span._replace(start=min(span.start + len(heading + colon), span.end))
    return span


def _says_something(text: str, asked: set[str]) -> bool:
    """A small word answers nothing, and nor do the question's own."""
    if not text or text in STOP_WORDS:
        return False
    return "or" in asked or not asked.issuperset(keywords(text) or [text])  # "Red or blue?"


def read_weights(folder: Path) -> Evidence:
    if not (path := folder / WEIGHTS_FILE).is_file():
        return DEFAULT_WEIGHTS
    values = read_versioned(path, _FORMAT_VERSION, "weights")
    with naming(path):
        weights = to_dataclass(Evidence, values["weights"])
        if not all(abs(weight) < 1e6 for weight in weights.numbers()):
            raise InputError("is damaged: expected a finite number for each weight")
    return weights


def write_weights(folder: Path, weights: Evidence) -> None:
    values = {"format_version": _FORMAT_VERSION, "weights": dataclasses.asdict(weights)}
    write_bytes(folder / WEIGHTS_FILE, json.dumps(values, indent=1).encode() + b"\n")
