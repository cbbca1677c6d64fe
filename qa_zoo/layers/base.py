"""What the layers share: serialization and masked softmax.

Masks are explicit boolean arguments, true at real tokens, and padding is always on the right.
Shape comments use B for the batch, T for context tokens and Q for question tokens.
"""

from contextvars import ContextVar
from typing import Any

import keras
from keras import ops

Tensor = Any
Shape = tuple[Any, ...]

MASKED_LOGIT = -1e9

serializable = keras.saving.register_keras_serializable(package="qa_zoo")

# While a model is written for ONNX, this is the `exporting.onnx_writer.Writer`. A layer for which
# ONNX has an operator of its own asks for it; any other is converted from its `keras.ops`.
onnx_writer: ContextVar[Any] = ContextVar("onnx_writer", default=None)


def mask_logits(logits: Tensor, mask: Tensor) -> Tensor:
    """Logits in float32, where `MASKED_LOGIT` is finite, with masked places out of the running."""
    return ops.where(mask, ops.cast(logits, "float32"), MASKED_LOGIT)


def masked_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the last axis, computed in float32 and returned in the type of `logits`."""
    return ops.cast(ops.softmax(mask_logits(logits, mask), axis=-1), logits.dtype)


def dot_scores(queries: Tensor, keys: Tensor) -> Tensor:
    """Every query (B, M, D) with every key (B, N, D): (B, M, N)."""
    return ops.matmul(queries, ops.swapaxes(keys, 1, 2))


def attend(scores: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """For each row of `scores` (B, M, N), the softmax-weighted mean of `values` (B, N, D)."""
    return ops.matmul(masked_softmax(scores, ops.expand_dims(mask, 1)), values)


def pool(scores: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """The mean of `values` (B, N, D) under the softmax of `scores` (B, N): (B, 1, D)."""
    return attend(ops.expand_dims(scores, 1), values, mask)


def add_bias(rows: Tensor, bias: Tensor) -> Tensor:
    """A plain broadcast, whose gradient is summed in float32. With a vector Keras would choose
    TensorFlow's BiasAdd, which sums a bfloat16 gradient in bfloat16 and loses it to rounding."""
    return rows + ops.expand_dims(bias, 0)


def linear(inputs: Tensor, kernel: Tensor, bias: Tensor = None) -> Tensor:
    """`inputs @ kernel + bias` for (B, N, D) inputs, as one two-dimensional product."""
    batch, length, width = ops.shape(inputs)
    outputs = ops.matmul(ops.reshape(inputs, (-1, width)), kernel)
    if bias is not None:
        outputs = add_bias(outputs, bias)
    return ops.reshape(outputs, (batch, length, kernel.shape[-1]))


@serializable
class Linear(keras.layers.Dense):
    """Keras's Dense layer for (B, N, D) inputs, computed by `linear`."""

    def call(self, inputs: Tensor) -> Tensor:
        return self.activation(linear(inputs, self.kernel, self.bias))
