"""A plugin: qa-zoo train --plugin=docs/cosine.py --model=baseline --attention=cosine"""

import keras
from keras import ops

import qa_zoo
from qa_zoo.layers.base import attend, dot_scores, serializable
from qa_zoo.models.stages import rnn


@serializable
class CosineAttention(keras.layers.Layer):
    """Attention by cosine, with a learned sharpness: [c; a], (B, T, 2D)."""

    def build(self, context_shape):
        self.sharpness = self.add_weight((1,), keras.initializers.Constant(5), name="sharpness")

    def scores(self, context, question):
        c, q = (
            x * ops.rsqrt(ops.sum(x * x, -1, keepdims=True) + 1e-4) for x in (context, question)
        )
        return self.sharpness * dot_scores(c, q)  # (B, T, Q)

    def call(self, context, question, question_mask):
        attended = attend(self.scores(context, question), question, question_mask)
        return ops.concatenate([context, attended], axis=-1)


@qa_zoo.register("attention", "cosine")
def cosine_attention(config, x):
    blended = CosineAttention(name="attention")(x.context, x.question, x.question_mask)
    return x._replace(context=rnn(config, "fusion")(blended, x.context_mask))
