"""One training example in tokens: its window, and its targets."""

from typing import NamedTuple

import numpy as np

from qa_zoo.config import Settings
from qa_zoo.data.examples import Example
from qa_zoo.text.features import Tokens
from qa_zoo.text.tokens import token_spans

NO_TOKEN = -1  # the start and end of a row that doesn't hold the answer
_SENTENCE = 24  # tokens


class Row(NamedTuple):
    """Question and context as `Tokens.forms`, and the answer's first and last token.

    `taught` is a teacher's soft targets, with tokens of `context` in place of characters.
    `focus` is the token around which an unanswerable question seems most to be answered.
    """

    question: np.ndarray
    context: np.ndarray
    start: int = NO_TOKEN
    end: int = NO_TOKEN
    taught: np.ndarray | None = None
    focus: int = NO_TOKEN


def answer_tokens(example: Example, context: Tokens) -> tuple[int, int] | None:
    """The first and last token that the example's first located answer touches."""
    for gold in example.answers or ():
        if gold.start is not None:
            first = int(np.searchsorted(context.spans[:, 1], gold.start, side="right"))
            last = int(np.searchsorted(context.spans[:, 0], gold.start + len(gold.text))) - 1
            if first <= last:
                return first, last
    return None


def best_match(example: Example, context: Tokens) -> int:
    """The middle of the sentence-long stretch that has the most of the question's rarer words."""
    spans = token_spans(question := example.question.lower()).tolist()
    words = np.array([example.context[a:b].lower()[:30] for a, b in context.spans.tolist()])
    stretch, scores = np.ones(min(_SENTENCE, len(words))), np.zeros(len(words))
    for word in sorted({question[a:b] for a, b in spans}):
        if word.isalnum() and (count := (found := words == word).sum()):
            scores += (np.convolve(found, stretch, "same") > 0) / count
    return int(np.flatnonzero(scores == scores.max())[np.sum(scores == scores.max()) // 2])


def window(row: Row, length: int, random: np.random.Generator) -> Row:
    """A random `length` tokens of the context that hold the answer, or else the focus. Any window
    for an unanswerable question would teach only that few shared words mean no answer."""
    length = max(length, row.end - row.start + 1)
    last = len(row.context) - length
    if last <= 0:
        return row
    start, end = (row.focus, row.focus) if row.start == NO_TOKEN else (row.start, row.end)
    if start == NO_TOKEN:
        first = int(random.integers(last + 1))
    else:
        # It keeps some of its sentence on either side, as it does in a kept part of a window.
        margin = (length - (end - start + 1)) // (3 if row.start == NO_TOKEN else 6)
        first = int(random.integers(end + 1 + margin - length, start - margin + 1))
        first = min(max(first, 0), last)
    moved = (NO_TOKEN, NO_TOKEN) if row.start == NO_TOKEN else (start - first, end - first)
    taught = None if row.taught is None else row.taught - [first, 0]
    return Row(row.question, row.context[first : first + length], *moved, taught)


def in_tokens(taught: np.ndarray, context: Tokens) -> np.ndarray:
    tokens = np.searchsorted(context.spans[:, 1], taught[..., 0], side="right")
    tokens[:, -1] = NO_TOKEN
    return np.stack([tokens, taught[..., 1]], axis=-1)


def targets(row: Row, length: int, config: Settings) -> np.ndarray:
    """(2, length): the teacher's share where it lies within the window, and the label the rest.
    What they leave of 1 goes to "not here", which only a model that has it can be taught."""
    found, weight = np.zeros((2, length), np.float32), config.teacher_weight
    for side, label in enumerate((row.start, row.end)):
        none = 0.0
        if row.taught is not None:
            tokens, chances = row.taught[side].T
            inside = (tokens >= 0) & (tokens < len(row.context))
            np.add.at(found[side], tokens[inside].astype(int), weight * chances[inside])
            none = weight * chances[-1] * config.has_not_here
        if label != NO_TOKEN:
            found[side, label] += 1 - found[side].sum() - none
    return found
