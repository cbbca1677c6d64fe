"""What recurrence_tf.py computes in training, with its time loops in recurrence.cc."""

import tensorflow as tf

from qa_zoo.layers.base import Tensor, linear
from qa_zoo.layers.native.compiling import operators


def bidirectional(cell: str, sequence: Tensor, mask: Tensor, weights: list[list[Tensor]]) -> Tensor:
    """`weights` are kernel, recurrent kernel and bias, for the forward and backward direction."""
    weights = tf.nest.map_structure(tf.convert_to_tensor, weights)
    kernels, recurrent_kernels, biases = zip(*weights, strict=True)
    if cell == "lstm":  # only the GRU has a second bias, on the recurrent product
        biases = tuple(tf.stack([bias, tf.zeros_like(bias)]) for bias in biases)
    units, library = recurrent_kernels[0].shape[0], operators()

    @tf.custom_gradient
    def recur(projected: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
        outputs, saved = library.qa_zoo_recurrence(mask, kernel, bias, projected)

        def gradient(d_outputs: Tensor) -> tuple[Tensor, ...]:
            d_projected, d_weights = library.qa_zoo_recurrence_gradient(
                mask, kernel, outputs, saved, d_outputs
            )
            d_weights = tf.cast(tf.reduce_sum(d_weights, axis=0), kernel.dtype)
            d_weights = tf.ensure_shape(d_weights, (2, units + 2, kernel.shape[-1]))
            d_projected = tf.ensure_shape(d_projected, projected.shape)
            return d_projected, d_weights[:, :units], d_weights[:, units:]

        return tf.ensure_shape(outputs, (*sequence.shape[:2], 2 * units)), gradient

    projected = linear(sequence, tf.concat(kernels, axis=1))  # (B, T, both directions' gates)
    return recur(projected, tf.stack(recurrent_kernels), tf.stack(biases))
