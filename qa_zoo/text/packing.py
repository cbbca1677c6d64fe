"""A transformer's input: the word pieces of a question and its context in one sequence.

BERT splits words at white space and punctuation only, so `19th` and `£30` are one word to it and
two tokens to us. Such a word's first token holds all its pieces, and the others share its last.
"""

import string
import unicodedata
from collections.abc import Sequence

import numpy as np

from qa_zoo.text.vocabulary import PADDING, Vocabulary

MAX_WORD_PIECES = 16
FIRST, SEPARATOR = "[CLS]", "[SEP]"
_IDEOGRAPHS = ((0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x2FA1F))


def stands_alone(character: str) -> bool:
    """Whether BERT makes a word of this character, whatever is beside it."""
    if character in string.punctuation or unicodedata.category(character)[0] == "P":
        return True
    return any(first <= ord(character) <= last for first, last in _IDEOGRAPHS)


def joined_words(tokens: Sequence[str], spans: np.ndarray) -> list[str]:
    """BERT's words, each in the place of its first token, with "" in the places of the others."""
    words, first = list(tokens), 0
    for index in np.flatnonzero(spans[1:, 0] == spans[:-1, 1]).tolist():
        if not stands_alone(tokens[index][-1]) and not stands_alone(tokens[index + 1][0]):
            first = index if words[index] else first
            if len(words[first]) < 400:  # no piece that is kept can lie further on
                words[first] += tokens[index + 1]
            words[index + 1] = ""
    return words


class Packer:
    """Packs rows of indices into `words`. At most `positions` pieces make a pair: where there would
    be more, the words with the most pieces lose their last ones."""

    def __init__(self, words: Sequence[str], vocabulary: Vocabulary, positions: int) -> None:
        rows = [vocabulary.piece_ids(word, MAX_WORD_PIECES) for word in words]
        self._pieces = np.array(rows, np.int32)
        self._pieces[[not word for word in words]] = PADDING
        self._counts = np.count_nonzero(self._pieces, axis=1)
        self._first, self._separator = vocabulary.word_id(FIRST), vocabulary.word_id(SEPARATOR)
        self._room = positions - 3

    def length(self, question: np.ndarray, context: np.ndarray) -> int:
        return 3 + min(int(self._counts[question].sum() + self._counts[context].sum()), self._room)

    def pack(self, question: np.ndarray, context: np.ndarray) -> dict[str, np.ndarray]:
        words = np.concatenate([question, context])
        counts, most = self._counts[words], MAX_WORD_PIECES
        while counts.sum() > self._room:
            most -= 1
            counts = np.minimum(counts, most)
        last = np.cumsum(counts) + (np.arange(len(words)) >= len(question))
        places = np.stack([last - np.maximum(counts - 1, 0), last], axis=1)
        pieces = self._pieces[words][np.arange(MAX_WORD_PIECES) < counts[:, None]]
        asked, read = np.split(pieces, [counts[: len(question)].sum()])
        ids = np.concatenate([[self._first], asked, [self._separator], read, [self._separator]])
        return {
            "piece_ids": ids,
            "context_places": places[len(question) :],
            "question_places": places[: len(question)],
        }
