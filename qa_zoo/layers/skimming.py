"""Skimming: a transformer's upper layers read only the word pieces that may be near the answer.

A piece's `number` is its position in the whole sequence, counted from 1. Padding and dropped pieces
have 0, so the numbers also serve as a `TransformerBlock`'s mask.
"""

from typing import Any

import keras
from keras import ops

from qa_zoo.layers.base import (
    Shape,
    Tensor,
    built_linear,
    mask_logits,
    onnx_writer,
    serializable,
    take_rows,
)

_UNITS = 64
_GAIN = 16.0  # on the logits, which would otherwise grow too slowly at an encoder's learning rate
_MARGIN = 1.0  # in logits; pieces this close to a context's best are kept however low it scores


@serializable
class Skim(keras.layers.Layer):
    """Drops the context's word pieces that are unlikely to be near the answer.

    Each piece is scored from the mean of its neighbours' features, so whole stretches of text stay
    or go together. The question always stays, and so does the best stretch of the context. An
    untrained layer keeps every piece.

    In Keras, a dropped piece is only masked, so shapes are fixed. In an ONNX graph it is removed,
    which gives the same answer in less time.

    Args:
        reach: A piece is near the answer if at most this many positions from it.
        threshold: A piece is dropped if its probability of being near the answer is below this.

    Call arguments:
        x: The pieces' states, (B, L, D).
        numbers: Each piece's number, or 0 if it is padding or has been dropped, (B, L).
        question_places: Where each question token's first and last piece lie, (B, Q, 2).

    Returns:
        The states, their numbers after the drop, and the float32 log odds that each piece is near
        the answer, (B, L). Those are -1e9 outside what was left of the context.
    """

    def __init__(self, reach: int, threshold: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reach, self.threshold = reach, threshold

    def build(self, x_shape: Shape) -> None:
        self.features = built_linear(self, "features", x_shape[-1], _UNITS, "relu")
        self.hidden = built_linear(self, "hidden", _UNITS, _UNITS, "relu")
        self.odds = built_linear(self, "odds", _UNITS, 1, kernel_initializer="zeros")

    def call(self, x: Tensor, numbers: Tensor, question_places: Tensor) -> tuple[Tensor, ...]:
        separator = ops.max(question_places[:, :, 1], axis=1, keepdims=True) + 2  # its number
        in_context = numbers > separator  # (B, L)
        distances = ops.abs(ops.expand_dims(numbers, 2) - ops.expand_dims(numbers, 1))
        is_near = ops.logical_and(distances <= self.reach, ops.expand_dims(in_context, 1))
        near = ops.cast(is_near, x.dtype)  # (B, L, L)
        total, count = ops.matmul(near, self.features(x)), ops.sum(near, axis=2, keepdims=True)
        logits = _GAIN * self.odds(self.hidden(total / ops.maximum(count, 1)))[:, :, 0]
        logits = mask_logits(logits, in_context)
        is_likely = ops.logical_or(
            ops.sigmoid(logits) >= self.threshold,
            logits >= ops.max(logits, axis=1, keepdims=True) - _MARGIN,
        )
        numbers *= ops.cast(ops.logical_or(is_likely, numbers <= separator), numbers.dtype)
        if onnx_writer.get():
            x, numbers = _without_dropped(x, numbers)
        return x, numbers, logits

    def compute_output_spec(self, x: Tensor, numbers: Tensor, question_places: Tensor) -> Any:
        specs = (x.shape, self.compute_dtype), (numbers.shape, "int32"), (numbers.shape, "float32")
        return tuple(keras.KerasTensor(*spec) for spec in specs)


def _without_dropped(x: Tensor, numbers: Tensor) -> tuple[Tensor, Tensor]:
    """Move each row's pieces to its front, in order, and cut the rows to the longest."""
    most = ops.max(ops.sum(ops.cast(numbers > 0, "int32"), axis=1))
    earliness = ops.where(numbers > 0, -ops.cast(numbers, "float32"), -1e9)
    order = ops.top_k(earliness, most)[1]
    return take_rows(x, order), take_rows(ops.expand_dims(numbers, 2), order)[:, :, 0]


@serializable
class Unskim(keras.layers.Layer):
    """Puts the pieces that `Skim` kept back in their positions. The others get the state of [CLS].

    Call arguments:
        x: The states of the pieces that are left, (B, N, D).
        numbers: Their numbers, (B, N).
        all_numbers: The numbers before any piece was dropped, (B, L).
        places: Where each context token's first and last piece lie, (B, T, 2).

    Returns:
        The states (B, L, D), and whether each context token has lost either piece, (B, T).
    """

    def call(
        self, x: Tensor, numbers: Tensor, all_numbers: Tensor, places: Tensor
    ) -> tuple[Tensor, Tensor]:
        is_same = ops.equal(ops.expand_dims(all_numbers, 2), ops.expand_dims(numbers, 1))
        same = ops.cast(is_same, "int32")  # (B, L, N)
        index = ops.max(same * ops.arange(ops.shape(numbers)[1], dtype="int32"), axis=2)
        is_kept = take_rows(ops.max(same, axis=2, keepdims=True), places)[:, :, :, 0]  # (B, T, 2)
        return take_rows(x, index), ops.equal(ops.min(is_kept, axis=2), 0)

    def compute_output_spec(
        self, x: Tensor, numbers: Tensor, all_numbers: Tensor, places: Tensor
    ) -> Any:
        states = keras.KerasTensor((*all_numbers.shape, x.shape[-1]), self.compute_dtype)
        return states, keras.KerasTensor(places.shape[:2], "bool")
