"""From texts to the arrays that a model reads."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from qa_zoo.config import Config
from qa_zoo.text.lines import line_breaks
from qa_zoo.text.packing import Packer, joined_words
from qa_zoo.text.signs import signs
from qa_zoo.text.tokens import plain, token_spans
from qa_zoo.text.vocabulary import MAX_PIECES, PADDING, Vocabulary

MAX_CHARACTERS = 16  # of a token, for matches, shapes and the character CNN
FULL_STOP = "."
SIDES = ("context", "question")

Batch = dict[str, np.ndarray]


def token_features(config: Config) -> dict[str, tuple[int, ...]]:
    """What the model reads of each token, with its shape. Inputs are named SIDE_FEATURE."""
    features: dict[str, tuple[int, ...]] = {"ids": (MAX_PIECES,) if config.word_pieces else ()}
    if config.match_features or config.word_shape or config.character_filters:
        features["characters"] = (MAX_CHARACTERS,)
    return features


def input_shapes(config: Config) -> dict[str, tuple[int, ...]]:
    """A model's inputs, each with its shape after the axes of the batch and the length."""
    if config.encoder == "transformer":
        return {"piece_ids": (), "context_places": (2,), "question_places": (2,)}
    features = token_features(config)
    return {f"{side}_{name}": shape for side in SIDES for name, shape in features.items()}


def bucket(length: int) -> int:
    """The length to pad to: a multiple of 8, and from 128 on one of eight in each doubling.

    TensorFlow builds and keeps about 10 MB of matrix kernels for each shape that it meets.
    """
    multiple = max(8, 1 << (length - 1).bit_length() >> 4)
    return -(-length // multiple) * multiple


@dataclass(frozen=True, slots=True)
class Tokens:
    """A text's tokens: character `spans` (n, 2), and `forms` (n,) that index a corpus's tables.

    A full stop that reading adds at the end of a line has an empty span.
    """

    spans: np.ndarray
    forms: np.ndarray


def read_tokens(text: str, tokenizer: str = "regexp") -> tuple[list[str], np.ndarray]:
    """The tokens as a model reads them, in plain letters and with lines' full stops, and spans."""
    spans = token_spans(text, tokenizer)
    if not text.isprintable() and len(stops := line_breaks(signs(text), spans).stops):
        spans = np.insert(spans, stops + 1, spans[stops, 1:], axis=0)
    tokens = [text[a:b] or FULL_STOP for a, b in spans.tolist()]
    if not text.isascii():
        tokens = [token if token.isascii() else plain(token) for token in tokens]
    return tokens, spans


class Corpus:
    """Some texts, tokenized. Each distinct text is split once and each spelling looked up once."""

    def __init__(self, texts: Iterable[str], config: Config, vocabulary: Vocabulary) -> None:
        numbers = {"": PADDING}
        self._tokens: dict[str, Tokens] = {}
        for text in dict.fromkeys(texts):
            tokens, spans = read_tokens(text, config.tokenizer)
            if config.encoder == "transformer":
                tokens = joined_words(tokens, spans)
            forms = [numbers.setdefault(token, len(numbers)) for token in tokens]
            self._tokens[text] = Tokens(spans, np.array(forms, dtype=np.int32))

        self._packer = None
        if config.encoder == "transformer":
            self._packer = Packer(list(numbers), vocabulary, config.transformer_positions)
            return
        look_up = vocabulary.piece_ids if vocabulary.has_pieces else vocabulary.word_id
        self._tables = {"ids": np.array([look_up(form) for form in numbers], dtype=np.int32)}
        self._tables["ids"][PADDING] = PADDING
        if "characters" in token_features(config):
            # NumPy's fixed-width strings are code points, cut or padded with zeros.
            cut = np.array([form[:MAX_CHARACTERS] for form in numbers], f"U{MAX_CHARACTERS}")
            self._tables["characters"] = cut.view(np.int32).reshape(-1, MAX_CHARACTERS)

    def __getitem__(self, text: str) -> Tokens:
        return self._tokens[text]

    def length(self, question: np.ndarray, context: np.ndarray) -> int:
        """The length on which a pair's cost depends. Pairs alike in it make a batch."""
        return self._packer.length(question, context) if self._packer else len(context)

    def inputs(
        self,
        questions: Sequence[np.ndarray],
        contexts: Sequence[np.ndarray],
        pad_to: Callable[[str, int], int] = lambda name, longest: longest,
    ) -> Batch:
        """The model's inputs for rows of `Tokens.forms`, padded on the right. `pad_to` gives the
        length for "context", "question" or "piece" from that of its longest row."""

        def padded(name: str, rows: Sequence[np.ndarray]) -> np.ndarray:
            length = pad_to(name.partition("_")[0], max(map(len, rows)))
            array = np.zeros((len(rows), length, *rows[0].shape[1:]), np.int32)
            for target, row in zip(array, rows, strict=True):
                target[: len(row)] = row
            return array

        if self._packer:
            packed = list(map(self._packer.pack, questions, contexts))
            return {name: padded(name, [pair[name] for pair in packed]) for name in packed[0]}
        forms = {"context": padded("context", contexts), "question": padded("question", questions)}
        return {
            f"{side}_{name}": table[forms[side]]
            for side in SIDES
            for name, table in self._tables.items()
        }
