"""The twin, in core TensorFlow ops, of `data.text`, `data.vocabulary` and `data.features`.

Its tables are filled from the Python functions, so only the steps between them are written twice.
"""

import sys
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from qa_zoo.config import Config
from qa_zoo.layers.base import Tensor
from qa_zoo.text import tokens as text
from qa_zoo.text.features import MAX_CHARACTERS, token_features
from qa_zoo.text.vocabulary import (
    CONTINUATION,
    MAX_PIECE_CHARACTERS,
    MAX_PIECES,
    PADDING,
    RESERVED_ROWS,
    UNKNOWN,
    Vocabulary,
)

_CLASSES = (text.SPACE, text.LETTER, text.DIGIT, text.OTHER)
_SPACE, _OTHER = _CLASSES.index(text.SPACE), _CLASSES.index(text.OTHER)


class GraphTokens(NamedTuple):
    """The tokens of all the texts, one text after another."""

    counts: Tensor  # (texts,)
    starts: Tensor  # (tokens,), in characters within the token's text
    ends: Tensor
    features: dict[str, Tensor]  # (tokens, ...)


class GraphText(tf.Module):
    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._kind = vocabulary.kind
        self._with_characters = "characters" in token_features(config)
        characters = [chr(code) for code in range(sys.maxunicode + 1)]
        classes = [_CLASSES.index(text.character_class(character)) for character in characters]
        self._classes = tf.constant(classes, tf.int8)
        assigned = [c for c in characters if unicodedata.category(c) not in ("Cn", "Co", "Cs")]
        self._lower = _changes(assigned, str.lower)
        self._folded = _changes(assigned, text.fold_character)
        rows = tf.range(RESERVED_ROWS, len(vocabulary), dtype=tf.int32)
        # A table needs an entry; no token holds a space.
        self._rows = _table([*vocabulary.entries, " "], tf.concat([rows, [PADDING]], 0), PADDING)

    def tokenize(self, texts: Tensor) -> GraphTokens:
        """A text that is given several times, as a context with its questions, is split once."""
        distinct, which = tf.unique(texts)
        tokens = self._split(distinct)
        counts = tf.gather(tokens.counts, which)
        first = tf.gather(tf.cumsum(tokens.counts, exclusive=True), which)
        index = tf.ragged.range(first, first + counts).values
        copies = tf.nest.map_structure(lambda values: tf.gather(values, index), tokens[1:])
        return GraphTokens(counts, *copies)

    def _split(self, texts: Tensor) -> GraphTokens:
        codes = tf.strings.unicode_decode(texts, "UTF-8").with_row_splits_dtype(tf.int32)
        text_of = codes.value_rowids()
        position = tf.range(tf.size(text_of)) - tf.gather(codes.row_starts(), text_of)
        classes = tf.cast(tf.gather(self._classes, codes.values), tf.int32)
        before = tf.where(position == 0, _SPACE, tf.pad(classes, [[1, 0]])[:-1])
        visible = classes != _SPACE
        opens = visible & ((classes != before) | (classes == _OTHER))

        # Each token's code points, as a ragged row.
        opens_visible = tf.boolean_mask(opens, visible)
        tokens = tf.RaggedTensor.from_row_starts(
            tf.boolean_mask(codes.values, visible), _where(opens_visible), validate=False
        )
        starts = tf.boolean_mask(position, opens)
        counts = tf.math.unsorted_segment_sum(tf.cast(opens, tf.int32), text_of, tf.size(texts))
        features = {"ids": self._ids(tokens)}
        if self._with_characters:
            features["characters"] = tokens.to_tensor(shape=(None, MAX_CHARACTERS))
        return GraphTokens(counts, starts, starts + tokens.row_lengths(), features)

    def _ids(self, tokens: tf.RaggedTensor) -> Tensor:
        written = tf.strings.unicode_encode(tokens, "UTF-8")
        if self._kind == "cased_pieces":
            return self._piece_ids(written)
        folded = _translate(tokens, self._folded)
        if self._kind == "folded_pieces":
            return self._piece_ids(folded)
        ids = tf.fill(tf.shape(written), UNKNOWN)
        for form in (folded, _translate(tokens, self._lower), written):  # the last found wins
            found = self._rows.lookup(form)
            ids = tf.where(found != PADDING, found, ids)
        return ids

    def _piece_ids(self, tokens: Tensor) -> Tensor:
        """For each distinct word at once: try every length of next piece, and take the longest."""
        words, word_of = tf.unique(tokens)
        sizes = tf.range(1, MAX_PIECE_CHARACTERS + 1)
        lengths = tf.strings.length(words, unit="UTF8_CHAR")
        taken, pieces = tf.zeros_like(lengths), []
        for index in range(MAX_PIECES):
            tried = tf.cast(tf.where(sizes <= (lengths - taken)[:, None]), tf.int32)
            word, size = tried[:, 0], tried[:, 1] + 1
            found = tf.strings.substr(
                tf.gather(words, word), tf.gather(taken, word), size, unit="UTF8_CHAR"
            )
            rows = self._rows.lookup(CONTINUATION + found if index else found)
            rows = tf.scatter_nd(tried, rows, (tf.size(words), MAX_PIECE_CHARACTERS))
            longest = tf.reduce_max(tf.where(rows != PADDING, sizes, 0), axis=1)
            pieces.append(tf.reduce_sum(tf.where(sizes == longest[:, None], rows, 0), axis=1))
            taken = tf.where(longest > 0, taken + longest, lengths)
        pieces[0] = tf.where(pieces[0] == PADDING, UNKNOWN, pieces[0])
        return tf.gather(tf.stack(pieces, axis=1), word_of)


def _where(condition: Tensor) -> Tensor:
    return tf.cast(tf.where(condition)[:, 0], tf.int32)


def _table(keys: Tensor, values: Tensor, default: int | str) -> tf.lookup.StaticHashTable:
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)


def _changes(characters: list[str], rule: Callable[[str], str]) -> tf.lookup.StaticHashTable:
    """Code point to replacement, or to a space where `rule` changes nothing."""
    changed = {ord(c): rule(c) for c in characters if rule(c) != c}
    return _table(tf.constant(list(changed), tf.int32), list(changed.values()), " ")


def _translate(tokens: tf.RaggedTensor, changes: tf.lookup.StaticHashTable) -> Tensor:
    replaced = changes.lookup(tokens.values)
    kept = tf.strings.unicode_encode(tokens.values[:, None], "UTF-8")
    return tf.strings.unsorted_segment_join(
        tf.where(replaced == " ", kept, replaced), tokens.value_rowids(), tokens.nrows()
    )
