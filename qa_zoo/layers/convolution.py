"""QANet's encoder block, in which convolutions and self-attention take the place of an RNN."""

import functools
from typing import Any

import keras
import numpy as np
from keras import ops

from qa_zoo.errors import InputError
from qa_zoo.layers.base import (
    Shape,
    Tensor,
    built_linear,
    layer_norm,
    multi_head_attention,
    serializable,
)
from qa_zoo.layers.dropout import SequenceDropout
from qa_zoo.layers.fusion import fused


@serializable
class ConvolutionBlock(keras.layers.Layer):
    """QANet's encoder block (Yu et al., 2018, figure 1).

    It adds a sinusoidal position encoding, and then applies some depthwise separable convolutions,
    multi-head self-attention and a feed-forward layer. Each of those sub-layers f gives
    x + f(layernorm(x)). Padding is set to zero before each convolution, so a row's result does not
    depend on the length of its batch-mates.

    Args:
        convolutions: The number of convolutions.
        kernel_size: The tokens that each reads, an odd number.
        heads: The number of attention heads, which must divide D.
        dropout: The rate at which each sub-layer's output is dropped.
        skip_rates: For each sub-layer, the probability that a training row skips it whole. That
            is stochastic depth. By default, none is skipped.
        variational: Whether all the tokens of a row share one dropout mask, which is faster.

    Call arguments:
        x: (B, N, D).
        sequence_mask: (B, N), true at real tokens.

    Returns:
        (B, N, D).

    Example:
        >>> layers.ConvolutionBlock(2, kernel_size=5, heads=2)(context, context_mask).shape
        (2, 7, 8)
    """

    def __init__(
        self,
        convolutions: int,
        kernel_size: int,
        heads: int,
        dropout: float = 0.0,
        skip_rates: tuple[float, ...] = (),
        variational: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.convolutions, self.kernel_size, self.heads = convolutions, kernel_size, heads
        self.dropout, self.skip_rates, self.variational = dropout, tuple(skip_rates), variational
        self.drop = SequenceDropout(dropout, variational, name="dropout", dtype=self.dtype_policy)
        self.skips = [
            keras.layers.Dropout(rate, (None, 1, 1), name=f"skip_{index}", dtype=self.dtype_policy)
            for index, rate in enumerate(skip_rates or [0.0] * (convolutions + 2))
        ]

    def build(self, x_shape: Shape) -> None:
        width, indices = x_shape[-1], range(self.convolutions)
        if width % self.heads:
            raise InputError(f"{self.heads} attention heads do not divide a width of {width}")
        vector = functools.partial(self.add_weight, (width,), autocast=False)
        self.gammas = [vector("ones", name=f"gamma_{n}") for n in range(self.convolutions + 2)]
        self.betas = [vector("zeros", name=f"beta_{n}") for n in range(self.convolutions + 2)]
        taps = functools.partial(self.add_weight, (self.kernel_size, width), autocast=False)
        self.depthwise = [taps("lecun_normal", name=f"depthwise_{n}") for n in indices]
        self.pointwise = [
            built_linear(self, f"pointwise_{n}", width, width, "relu") for n in indices
        ]
        self.qkv = built_linear(self, "qkv", width, 3 * width, use_bias=False)
        self.mix = built_linear(self, "mix", width, width, use_bias=False)
        self.hidden = built_linear(self, "hidden", width, width, "relu")
        self.project = built_linear(self, "project", width, width)
        self.drop.build(x_shape)

    def call(self, x: Tensor, sequence_mask: Tensor, training: bool = False) -> Tensor:
        def normalized(index: int) -> Tensor:
            return fused(_layer_norm, x, self.gammas[index], self.betas[index], training=training)

        def added(index: int, update: Tensor) -> Tensor:
            return x + self.skips[index](self.drop(update, training=training), training=training)

        x = x + ops.cast(_position_encoding(ops.shape(x)[1], x.shape[-1]), x.dtype)
        is_real = ops.cast(ops.expand_dims(sequence_mask, 2), x.dtype)
        for index, kernel in enumerate(self.depthwise):
            convolved = fused(_depthwise, normalized(index), is_real, kernel, training=training)
            x = added(index, self.pointwise[index](convolved))
        attended = multi_head_attention(self.qkv(normalized(-2)), sequence_mask, self.heads)
        x = added(-2, self.mix(attended))
        return added(-1, self.project(self.hidden(normalized(-1))))

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape


def _position_encoding(length: Tensor, width: int) -> Tensor:
    """Return the sines and cosines of Vaswani et al. (2017) for each position, (N, D)."""
    columns = np.arange(width)
    rates = (10_000.0 ** (-2 * (columns // 2) / width)).astype(np.float32)
    phases = (columns % 2 * np.pi / 2).astype(np.float32)  # which turn odd columns into cosines
    positions = ops.cast(ops.arange(length, dtype="int32"), "float32")
    return ops.sin(ops.expand_dims(positions, 1) * rates + phases)


def _layer_norm(x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    return ops.cast(layer_norm(x, gamma, beta, 1e-6), x.dtype)


def _depthwise(x: Tensor, is_real: Tensor, kernel: Tensor) -> Tensor:
    """Convolve each column of x (B, N, D) with its own column of the kernel (K, D).

    It is a sum of shifted copies in float32, so that the kernel's gradient is not lost to rounding.
    """
    size, length = kernel.shape[0], ops.shape(x)[1]
    padded = ops.pad(ops.cast(x * is_real, "float32"), [[0, 0], [size // 2, size // 2], [0, 0]])
    total = sum(padded[:, shift : shift + length] * kernel[shift] for shift in range(size))
    return ops.cast(total, x.dtype)
