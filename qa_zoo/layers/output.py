"""Output layers. Logits are float32 (B, T), and `MASKED_LOGIT` at padding."""

from typing import Any

import keras
from keras import ops

from qa_zoo.layers.base import (
    Linear,
    Shape,
    Tensor,
    linear,
    mask_logits,
    pool,
    serializable,
)


@serializable
class TokenLogits(keras.layers.Layer):
    """w . [x1; x2; ...] for each token, from a list of (B, T, D) that is never concatenated.

    Dong and Li add a bias, which a softmax ignores, so it is left out.
    """

    def __init__(self, initializer: str = "glorot_uniform", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.initializer = initializer

    def build(self, parts_shape: list[Shape]) -> None:
        width = sum(shape[-1] for shape in parts_shape)
        self.kernel = self.add_weight((width, 1), self.initializer, name="kernel")

    def call(self, parts: list[Tensor], context_mask: Tensor) -> Tensor:
        logits, first = 0.0, 0
        for part in parts:
            last = first + part.shape[-1]
            logits += ops.cast(linear(part, self.kernel[first:last]), "float32")
            first = last
        return mask_logits(ops.squeeze(logits, -1), context_mask)


@serializable
class PointerNetwork(keras.layers.Layer):
    """Dong and Li's section 3.5: start and end logits from context (B, T, D), question (B, Q, E).

    The paper's sums for h0 and c1 mix their indices; they are read as means of the question and of
    the context under their attention. The step between start and end is a GRU whatever `cell` is.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, context_shape: Shape, question_shape: Shape) -> None:
        def projection(name: str, units: int, shape: Shape) -> Linear:
            layer = Linear(units, use_bias=False, name=name, dtype=self.dtype_policy)
            layer.build(shape)
            return layer

        self.w_question = projection("w_question", self.units, question_shape)
        self.v_question = projection("v_question", 1, (None, None, self.units))
        self.w_context = projection("w_context", self.units, context_shape)
        self.w_state = projection("w_state", self.units, question_shape)
        self.v_context = projection("v_context", 1, (None, None, self.units))
        # One step is cheap in float32, which its bias's gradient needs: see `add_bias`.
        self.gru = keras.layers.GRUCell(question_shape[-1], name="gru", dtype="float32")
        self.gru.build((None, context_shape[-1]))

    def call(
        self, context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        keys = self.w_context(context)

        def point(state: Tensor) -> Tensor:
            return ops.squeeze(self.v_context(ops.tanh(keys + self.w_state(state))), -1)

        scores = ops.squeeze(self.v_question(ops.tanh(self.w_question(question))), -1)
        state = pool(scores, question, question_mask)  # h0, (B, 1, E)
        start = point(state)
        summary = pool(start, context, context_mask)  # c1, (B, 1, D)
        state, _ = self.gru(ops.squeeze(summary, 1), [ops.squeeze(state, 1)])  # h1
        end = point(ops.expand_dims(state, 1))
        return mask_logits(start, context_mask), mask_logits(end, context_mask)


@serializable
class NoAnswer(keras.layers.Layer):
    """Learns a no-answer logit and subtracts it from the start and end logits.

    It reads the context (B, T, D) averaged under each distribution, as in Clark and Gardner (2018).
    After the subtraction "no answer" stands at 0 in every window, so windows compare and the model
    needs no third output. It starts at zero, and so leaves a model to be fine-tuned as it was.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.autocast = False  # the logits stay in float32
        self.hidden = Linear(units, "relu", name="hidden", dtype=self.dtype_policy)
        self.score = Linear(1, kernel_initializer="zeros", name="score", dtype=self.dtype_policy)

    def build(self, context_shape: Shape) -> None:
        self.hidden.build((None, 1, 2 * context_shape[-1]))
        self.score.build((None, 1, self.units))

    def call(
        self, context: Tensor, start: Tensor, end: Tensor, context_mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        weights = ops.cast(ops.softmax(ops.stack([start, end], axis=1)), context.dtype)
        summary = ops.reshape(ops.matmul(weights, context), (-1, 1, 2 * context.shape[-1]))
        none = ops.cast(ops.squeeze(self.score(self.hidden(summary)), -1), "float32")  # (B, 1)
        return mask_logits(start - none, context_mask), mask_logits(end - none, context_mask)
