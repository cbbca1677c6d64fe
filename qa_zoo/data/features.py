"""From texts to the arrays that a model reads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from qa_zoo.config import Config
from qa_zoo.data.text import token_spans
from qa_zoo.data.vocabulary import MAX_PIECES, PADDING, Vocabulary

MAX_CHARACTERS = 16  # of a token, for matches, shapes and the character CNN
SIDES = ("context", "question")

Batch = dict[str, np.ndarray]


def token_features(config: Config) -> dict[str, tuple[int, ...]]:
    """What the model reads of each token, with its shape. Inputs are named SIDE_FEATURE."""
    features: dict[str, tuple[int, ...]] = {"ids": (MAX_PIECES,) if config.word_pieces else ()}
    if config.match_features or config.word_shape or config.character_filters:
        features["characters"] = (MAX_CHARACTERS,)
    return features


def bucket(length: int) -> int:
    """The length to pad to: a multiple of 8, and from 128 on one of eight in each doubling.

    TensorFlow builds and keeps about 10 MB of matrix kernels for each shape that it meets.
    """
    multiple = max(8, 1 << (length - 1).bit_length() >> 4)
    return -(-length // multiple) * multiple


@dataclass(frozen=True, slots=True)
class Tokens:
    """A text's tokens: character `spans` (n, 2), and `forms` (n,) that index a corpus's tables."""

    spans: np.ndarray
    forms: np.ndarray


class Corpus:
    """Some texts, tokenized. Each distinct text is split once and each spelling looked up once."""

    def __init__(self, texts: Iterable[str], config: Config, vocabulary: Vocabulary) -> None:
        numbers = {"": PADDING}
        self._tokens: dict[str, Tokens] = {}
        for text in dict.fromkeys(texts):
            spans = token_spans(text, config.tokenizer)
            forms = [numbers.setdefault(text[a:b], len(numbers)) for a, b in spans.tolist()]
            self._tokens[text] = Tokens(spans, np.array(forms, dtype=np.int32))

        look_up = vocabulary.piece_ids if vocabulary.has_pieces else vocabulary.word_id
        self._tables = {"ids": np.array([look_up(form) for form in numbers], dtype=np.int32)}
        self._tables["ids"][PADDING] = PADDING
        if "characters" in token_features(config):
            # NumPy's fixed-width strings are code points, cut or padded with zeros.
            cut = np.array([form[:MAX_CHARACTERS] for form in numbers], f"U{MAX_CHARACTERS}")
            self._tables["characters"] = cut.view(np.int32).reshape(-1, MAX_CHARACTERS)

    def __getitem__(self, text: str) -> Tokens:
        return self._tokens[text]

    def inputs(self, side: str, rows: Sequence[np.ndarray], length: int | None = None) -> Batch:
        """One side's model inputs for rows of `Tokens.forms`, padded on the right."""
        padded = np.zeros((len(rows), length or max(map(len, rows))), dtype=np.int32)
        for target, row in zip(padded, rows, strict=True):
            target[: len(row)] = row
        return {f"{side}_{name}": table[padded] for name, table in self._tables.items()}
