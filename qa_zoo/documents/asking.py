"""From a question to answers with their sources: search, read the best passages, and rank."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qa_zoo.answering.policy import LOW_CONFIDENCE, check_options
from qa_zoo.answering.reader import Reader
from qa_zoo.answering.spans import Span
from qa_zoo.documents.index import Index, Paths
from qa_zoo.documents.inventory import Inventory
from qa_zoo.documents.ranking import Candidate, candidates, read_weights
from qa_zoo.documents.search import Hit, Search
from qa_zoo.system.limits import check_question

MIN_CONFIDENCE = LOW_CONFIDENCE
PASSAGES = 8  # that are read for one question, unless more answers are wanted
SPANS = 3  # of each passage, likewise
_MOST_PASSAGES = 100


@dataclass(frozen=True)
class DocumentAnswer:
    """`passage[start:end] == text`. `confidence` estimates the chance that it is right.

    A file has a `page` or a `line`, and the other is None. `source` says the file, that place and
    the `heading` in one line, and `also_in` says the same of other places that gave this text.
    """

    text: str
    confidence: float
    file: str
    page: int | None
    line: int | None
    title: str
    heading: str
    sentence: str
    source: str
    also_in: tuple[str, ...]
    passage: str
    start: int
    end: int


@dataclass(frozen=True)
class Result:
    """The answers, and the passages that were read."""

    answers: list[DocumentAnswer]
    found: Search

    @property
    def looked_in(self) -> list[str]:
        return list(dict.fromkeys(_source(hit, 0) for hit in self.found.hits))

    @property
    def files(self) -> Inventory:
        return self.found.inventory

    def plain(self) -> dict[str, Any]:
        answers = [dataclasses.asdict(answer) for answer in self.answers]
        return {"answers": answers, "looked_in": self.looked_in, "files": self.files.plain()}


class Asker:
    """One reader, ready to answer from any index."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.weights = read_weights(reader.run.path)

    def ask(
        self,
        index: Index,
        question: str,
        top_k: int,
        min_confidence: float,
        within: str | None = None,
    ) -> Result:
        check_options(min_confidence=min_confidence, top_k=top_k)
        count = min(max(top_k, PASSAGES), _MOST_PASSAGES)
        found = index.search(check_question(question), count, within)
        offered = candidates(found, self.spans(found, max(top_k, SPANS)), self.reader.policy)
        places: dict[str, list[Candidate]] = {}
        for candidate in sorted(offered, key=lambda one: -one.chance(self.weights)):
            if candidate.chance(self.weights) >= min_confidence:
                places.setdefault(_gist(candidate.text), []).append(candidate)
        answers = [self._answer(same) for same in list(places.values())[:top_k]]
        return Result(answers, found)

    def spans(self, found: Search, count: int = SPANS) -> list[list[Span]]:
        """Each passage's best spans, which share no text."""
        texts = [hit.passage.body.text for hit in found.hits]
        return self.reader.spans(found.question, texts, count)

    def _answer(self, same: Sequence[Candidate]) -> DocumentAnswer:
        best = same[0]
        passage, start = best.hit.passage, best.span.start
        sources = (_source(hit, c.span.start) for c in same for hit in (c.hit, *c.hit.copies))
        source, *others = dict.fromkeys(sources)
        place = passage.body.place(start)
        return DocumentAnswer(
            text=best.text,
            confidence=best.chance(self.weights),
            file=best.hit.file,
            page=place if passage.unit == "page" else None,
            line=None if passage.unit == "page" else place,
            title=passage.title,
            heading=passage.headings[-1] if passage.headings else "",
            sentence=passage.body.text[slice(*best.sentence)],
            source=source,
            also_in=tuple(others),
            passage=passage.body.text,
            start=start,
            end=best.span.end,
        )


class Documents:
    """Answers questions from files and folders, as they are at the time of each question.

    `run_dir`, `weights` and `threads` are those of `Reader.load`.
    """

    def __init__(
        self,
        paths: Paths,
        run_dir: str | Path | None = None,
        *,
        weights: str | None = None,
        threads: int | None = None,
    ) -> None:
        self._asker = Asker(Reader.load(run_dir, weights=weights, threads=threads))
        self._index = Index(paths)

    @property
    def skipped(self) -> dict[str, str]:
        """The files and folders that were passed over, each with the cause."""
        return dict(self._index.skipped)

    @property
    def warnings(self) -> dict[str, tuple[str, ...]]:
        """The files that were read only in part, each with what is missing."""
        return dict(self._index.inventory.warnings)

    def ask(
        self, question: str, top_k: int = 1, *, min_confidence: float = MIN_CONFIDENCE
    ) -> list[DocumentAnswer]:
        """Up to `top_k` different answers, best first; none if the documents don't seem to say."""
        return self._asker.ask(self._index, question, top_k, min_confidence).answers


def _source(hit: Hit, offset: int) -> str:
    passage = hit.passage
    heading = f', under "{passage.headings[-1]}"' if passage.headings else ""
    return f"{hit.file}, {passage.unit} {passage.body.place(offset)}{heading}"


def _gist(text: str) -> str:
    """The same for "The Orla." and "Orla", and not for "-5" and "5", or "C++" and "C"."""
    words = text.casefold().strip("\"'.,;:\u201c\u201d").split()
    return " ".join(words[1:] if len(words) > 1 and words[0] in ("a", "an", "the") else words)
