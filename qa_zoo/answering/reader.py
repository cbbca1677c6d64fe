"""Text in, answers out."""

import functools
import heapq
import itertools
import math
import numbers
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qa_zoo.answering import decoding
from qa_zoo.answering.calibration import confidence
from qa_zoo.answering.inference import Logits, Model
from qa_zoo.answering.loading import open_model
from qa_zoo.answering.spans import Span, ranked_spans
from qa_zoo.errors import InputError
from qa_zoo.storage.calibration import Calibration, read_calibration
from qa_zoo.storage.runs import Run
from qa_zoo.system.files import user_path
from qa_zoo.system.limits import check_context, check_question

NO_ANSWER_THRESHOLD = 0.5
LOW_CONFIDENCE = 0.5  # below this, an answer is more likely wrong than right
UNCALIBRATED = "This run has no calibration, so an answer's confidence is its score."


@dataclass(frozen=True)
class Answer:
    """`context[start:end] == text`, in passage number `passage`.

    `score` is p(start) p(end), each under one softmax over every token of every passage.
    `confidence` estimates the chance that the answer is right, given that the text may hold none.
    It is `score` again if the run has no calibration.
    """

    text: str
    start: int
    end: int
    score: float
    passage: int = 0
    confidence: float = 0.0


class Reader:
    """Answers questions about passages of any length. Make one with `Reader.load`."""

    def __init__(self, inference: Model, calibration: Calibration | None = None) -> None:
        self._inference = inference
        self._calibration = calibration
        self._load_again: Callable[[], Reader] | None = None

    @classmethod
    def load(
        cls,
        run_dir: str | Path | None = None,
        *,
        weights: str | None = None,
        threads: int | None = None,
    ) -> "Reader":
        """Open a run folder, `pretrained:NAME` or the default reader. `weights` is "best" or
        "final", and `threads` bounds the cores that ONNX Runtime uses."""
        run = Run.open(run_dir)
        reader = cls(open_model(run, weights, threads), read_calibration(run.path))
        # A shipped reader keeps its name, since another machine installs it in another place.
        if run_dir is not None and run.path == user_path(run_dir):
            run_dir = run.path.absolute()
        reader._load_again = functools.partial(cls.load, run_dir, weights=weights, threads=threads)
        return reader

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A pickle holds the arguments of `load`, and no weights."""
        return (self._load_again, ()) if self._load_again else super().__reduce_ex__(protocol)

    @property
    def calibrated(self) -> bool:
        """Whether answers have a `confidence` of their own, and not their `score`."""
        return self._calibration is not None

    def answer(
        self,
        question: str,
        context: str | Sequence[str],
        top_k: int = 1,
        *,
        max_answer_tokens: int | None = None,
        no_answer_threshold: float = NO_ANSWER_THRESHOLD,
        min_confidence: float = 0.0,
        overlap: bool = True,
    ) -> list[Answer]:
        """The `top_k` best spans of one passage or of a list of passages, best first.

        Those of them with a confidence below `min_confidence` are left out. With `overlap` off, no
        span shares text with a better one.

        A model that was trained on unanswerable questions returns an empty list when its
        probability of "no answer" is above `no_answer_threshold`.
        """
        return self.answer_batch(
            [question],
            [context],
            top_k,
            max_answer_tokens=max_answer_tokens,
            no_answer_threshold=no_answer_threshold,
            min_confidence=min_confidence,
            overlap=overlap,
        )[0]

    def answer_batch(
        self,
        questions: Iterable[str],
        contexts: Iterable[str | Sequence[str]],
        top_k: int = 1,
        *,
        max_answer_tokens: int | None = None,
        no_answer_threshold: float = NO_ANSWER_THRESHOLD,
        min_confidence: float = 0.0,
        overlap: bool = True,
    ) -> list[list[Answer]]:
        """`answer` for each question and its context, much faster than one by one."""
        config = self._inference.config
        if max_answer_tokens is None:
            max_answer_tokens = config.max_answer_tokens
        check_options(
            no_answer_threshold, min_confidence, top_k=top_k, max_answer_tokens=max_answer_tokens
        )
        if min_confidence and not self.calibrated:
            warnings.warn(UNCALIBRATED, stacklevel=2)
        asked = _checked(questions, contexts)
        logits = self._inference.logits(
            (question, passage) for question, passages in asked for passage in passages
        )
        results = []
        for _, passages in asked:
            read = list(itertools.islice(logits, len(passages)))
            answers, none = best_answers(
                passages, read, max_answer_tokens, top_k, overlap, self._calibration
            )
            answers = [answer for answer in answers if answer.confidence >= min_confidence]
            results.append([] if config.no_answer and none > no_answer_threshold else answers)
        return results


def check_options(
    no_answer_threshold: float = NO_ANSWER_THRESHOLD, min_confidence: float = 0.0, **counts: int
) -> None:
    for name, count in counts.items():
        if not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"{name} must be a whole number of at least 1, not {count!r}")
    chances = {"no_answer_threshold": no_answer_threshold, "min_confidence": min_confidence}
    for name, chance in chances.items():
        if not isinstance(chance, numbers.Real) or not 0 <= float(chance) <= 1:
            raise InputError(f"{name} must be from 0 to 1, not {chance!r}")


def best_answers(
    passages: Sequence[str],
    logits: Sequence[Logits],
    max_tokens: int,
    top_k: int,
    overlap: bool = True,
    calibration: Calibration | None = None,
) -> tuple[list[Answer], float]:
    """The best spans of all the passages, and the probability of no answer against the best."""
    kept: list[tuple[float, int, int, Span]] = []  # a heap, whose top is the first to be dropped
    for index, (passage, read) in enumerate(zip(passages, logits, strict=True)):
        spans = ranked_spans(passage, read, max_tokens, overlap)
        for rank, span in zip(range(top_k), spans, strict=False):
            entry = span.logit, -index, -rank, span
            if len(kept) < top_k:
                heapq.heappush(kept, entry)
            elif heapq.heappushpop(kept, entry) is entry:
                break
    if not kept:
        return [], 1.0
    kept.sort(reverse=True)
    total = decoding.log_total(np.concatenate([read.start for read in logits]))
    total += decoding.log_total(np.concatenate([read.end for read in logits]))
    answers = []
    for logit, index, _, span in kept:
        text, score = passages[-index][span.start : span.end], math.exp(min(logit - total, 0.0))
        sure = confidence(calibration, span) if calibration else score
        answers.append(Answer(text, span.start, span.end, score, -index, sure))
    return answers, no_answer_probability(kept[0][0])


def no_answer_probability(span_logit: float) -> float:
    """No answer against one span. A model that can abstain puts "no answer" at logit 0."""
    return 1 / (1 + math.exp(min(span_logit, 700)))


def _checked(
    questions: Iterable[str], contexts: Iterable[str | Sequence[str]]
) -> list[tuple[str, list[str]]]:
    if isinstance(questions, str) or isinstance(contexts, str):
        raise InputError("answer_batch takes a list of questions and a list of contexts")
    questions, contexts = list(questions), list(contexts)
    if len(questions) != len(contexts):
        raise InputError(f"there are {len(questions)} questions but {len(contexts)} contexts")
    asked = []
    for number, (question, context) in enumerate(zip(questions, contexts, strict=True)):
        passages = list(context) if isinstance(context, list | tuple) else [context]
        try:
            if not passages:
                raise InputError("the list of passages is empty")
            asked.append((check_question(question), [check_context(text) for text in passages]))
        except InputError as error:
            if len(questions) == 1:
                raise
            raise InputError(f"item {number}: {error}") from None
    return asked
