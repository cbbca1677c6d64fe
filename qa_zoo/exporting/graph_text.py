"""The graph's twin of `text.tokens`, `text.signs`, `text.questions` and `features.read_tokens`.

Its tables are filled from the Python functions, so only the steps between them are written twice.
"""

from typing import NamedTuple

import tensorflow as tf

from qa_zoo.exporting import graph_layout
from qa_zoo.exporting import graph_ops as ops
from qa_zoo.layers.base import Tensor
from qa_zoo.text import questions, tokens
from qa_zoo.text.features import FULL_STOP
from qa_zoo.text.signs import sign


class GraphTokens(NamedTuple):
    """The tokens of all the texts, one text after another. All but `counts` are (tokens,)."""

    counts: Tensor  # (texts,)
    words: Tensor  # as they are looked up
    starts: Tensor  # in characters within the token's text
    ends: Tensor
    opens: Tensor  # whether it is the first of a unit; see `text.units`
    walls: Tensor
    marks: Tensor

    @property
    def firsts(self) -> Tensor:
        return tf.cumsum(self.counts, exclusive=True)

    @property
    def text_of(self) -> Tensor:
        return ops.ranges(tf.zeros_like(self.counts), self.counts).value_rowids()

    def select(self, texts: Tensor) -> "GraphTokens":
        counts, first = tf.gather(self.counts, texts), tf.gather(self.firsts, texts)
        index = ops.ranges(first, first + counts).values
        return GraphTokens(counts, *(tf.gather(values, index) for values in self[1:]))


class GraphText(tf.Module):
    def __init__(self) -> None:
        super().__init__()
        self._classes = ops.character_table(tokens.character_class)
        self._signs = ops.character_table(sign)
        self._plain = ops.changes(tokens.plain_character)

    def usual_questions(self, texts: Tensor) -> Tensor:
        body = tf.strings.regex_replace(texts, f"[{questions.ENDINGS}]+$", "")
        ending = tf.strings.regex_replace(texts, f"(?s)^.*[^{questions.ENDINGS}]", "")

        def fits(strings: Tensor, pattern: str) -> Tensor:
            return tf.strings.regex_full_match(strings, f"(?s){pattern}")

        quoted = fits(ending, "[^?]*") & fits(body, f".*{questions.QUOTED_MARK}")
        initial = fits(ending, r"\..*") & fits(body, f".*{questions.INITIAL}")
        mark = tf.where(quoted, "", tf.where(fits(ending, r"\.\?.*") | initial, ".?", "?"))
        visible = fits(_mapped(ops.decode(body), self._classes), f".*(?:{tokens.TOKEN}).*")
        return tf.where(visible, body + mark, texts)

    def tokenize(self, texts: Tensor) -> GraphTokens:
        """A text that is given several times, as a context with its questions, is split once."""
        distinct, which = tf.unique(texts)
        return self._split(distinct).select(which)

    def _split(self, texts: Tensor) -> GraphTokens:
        codes = ops.decode(texts + "\n\n")  # a blank line keeps each text apart from the next
        starts, ends = ops.matches(_mapped(codes, self._classes), f"()({tokens.TOKEN})")
        text_of = tf.gather(codes.value_rowids(), starts)
        spellings, spelling_of = tf.unique(ops.slices(codes.values, starts, ends))
        words = tf.gather(ops.translate(spellings, self._plain), spelling_of)

        signs = tf.strings.regex_replace(_mapped(codes, self._signs), "\r\n", " \n")
        signs = tf.strings.regex_replace(signs, "\r", "\n")
        stops, walls = graph_layout.line_breaks(signs, starts, ends, text_of)
        opens = graph_layout.unit_starts(signs, starts, walls)
        marks = graph_layout.marks(signs, starts)

        # A token that wants a full stop is taken twice, and its second copy becomes the stop.
        copies = ops.ranges(tf.zeros_like(starts), 1 + tf.cast(stops, tf.int32))
        added = copies.values > 0
        text_of, words, starts, ends, opens, walls, marks = (
            tf.gather(values, copies.value_rowids())
            for values in (text_of, words, starts, ends, opens, walls, marks)
        )
        offset = tf.gather(codes.row_starts(), text_of)
        return GraphTokens(
            counts=ops.tally(text_of, tf.size(texts)),
            words=tf.where(added, FULL_STOP, words),
            starts=tf.where(added, ends, starts) - offset,
            ends=ends - offset,
            opens=opens & ~added,
            walls=walls & ~added,
            marks=marks,
        )


def _mapped(codes: tf.RaggedTensor, table: Tensor) -> Tensor:
    return ops.encode(codes.with_values(tf.gather(table, codes.values)))
