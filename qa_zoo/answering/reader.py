"""Text in, answers out."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qa_zoo.answering import decoding
from qa_zoo.answering.inference import Logits, Model
from qa_zoo.answering.loading import open_model
from qa_zoo.errors import InputError
from qa_zoo.storage.runs import Run
from qa_zoo.system.limits import check_context, check_question

NO_ANSWER_THRESHOLD = 0.5


@dataclass(frozen=True)
class Answer:
    """`context[start:end] == text`, in passage number `passage`.

    `score` is p(start) p(end), each under one softmax over every token of every passage.
    """

    text: str
    start: int
    end: int
    score: float
    passage: int = 0


class Reader:
    """Answers questions about passages of any length. Make one with `Reader.load`."""

    def __init__(self, inference: Model) -> None:
        self._inference = inference

    @classmethod
    def load(cls, run_dir: str | Path | None = None, *, weights: str | None = None) -> "Reader":
        """Open a run folder, or the pretrained reader. `weights` is "best" or "final"."""
        return cls(open_model(Run.open(run_dir), weights))

    def answer(
        self,
        question: str,
        context: str | Sequence[str],
        top_k: int = 1,
        *,
        max_answer_tokens: int | None = None,
        no_answer_threshold: float = NO_ANSWER_THRESHOLD,
    ) -> list[Answer]:
        """The `top_k` best spans of one passage or of a list of passages, best first.

        A model that was trained on unanswerable questions returns an empty list when its
        probability of "no answer" is above `no_answer_threshold`.
        """
        return self.answer_batch(
            [question],
            [context],
            top_k,
            max_answer_tokens=max_answer_tokens,
            no_answer_threshold=no_answer_threshold,
        )[0]

    def answer_batch(
        self,
        questions: Iterable[str],
        contexts: Iterable[str | Sequence[str]],
        top_k: int = 1,
        *,
        max_answer_tokens: int | None = None,
        no_answer_threshold: float = NO_ANSWER_THRESHOLD,
    ) -> list[list[Answer]]:
        """`answer` for each question and its context, much faster than one by one."""
        config = self._inference.config
        if max_answer_tokens is None:
            max_answer_tokens = config.max_answer_tokens
        check_options(no_answer_threshold, top_k=top_k, max_answer_tokens=max_answer_tokens)
        asked = _checked(questions, contexts)
        logits = self._inference.logits(
            (question, passage) for question, passages in asked for passage in passages
        )
        results = []
        for _, passages in asked:
            read = list(itertools.islice(logits, len(passages)))
            answers, none = best_answers(passages, read, max_answer_tokens, top_k)
            results.append([] if config.no_answer and none > no_answer_threshold else answers)
        return results


def check_options(no_answer_threshold: float, **counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"{name} must be a whole number of at least 1, not {count!r}")
    if not 0 <= no_answer_threshold <= 1:
        raise InputError(f"no_answer_threshold must be from 0 to 1, not {no_answer_threshold}")


def best_answers(
    passages: Sequence[str], logits: Sequence[Logits], max_tokens: int, top_k: int
) -> tuple[list[Answer], float]:
    """The best spans of all the passages, and the probability of no answer against the best."""
    spans = [
        (float(read.start[first] + read.end[last]), index, *read.characters(first, last))
        for index, read in enumerate(logits)
        if len(read.spans)
        for first, last in decoding.joint(read.start, read.end, max_tokens, top_k)
    ]
    if not spans:
        return [], 1.0
    spans.sort(key=lambda span: -span[0])
    total = decoding.log_total(np.concatenate([read.start for read in logits]))
    total += decoding.log_total(np.concatenate([read.end for read in logits]))
    answers = [
        Answer(passages[index][start:end], start, end, min(math.exp(logit - total), 1.0), index)
        for logit, index, start, end in spans[:top_k]
    ]
    return answers, no_answer_probability(spans[0][0])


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
