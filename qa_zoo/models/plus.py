"""The stages that `bidaf_plus` adds, after Clark and Gardner (2018)."""

import keras

from qa_zoo import layers
from qa_zoo.config import ModelSpec
from qa_zoo.layers.base import Tensor
from qa_zoo.models.stages import Reading, dropout, rnn


def residual_self_attention(config: ModelSpec, x: Reading) -> Reading:
    """g + project([m; z; m * z]), where m = BiRNN(g) and z is m's attention to itself."""
    g = _narrow(config, x.context)  # (B, T, 2h)
    m = rnn(config, "matching")(g, x.context_mask)
    attended = layers.OtherTokenAttention(name="self_attention")(m, x.context_mask)  # (B, T, 6h)
    update = _project(config, attended, "residual")
    return x._replace(context=keras.layers.Add(name="residual_sum")([g, update]))


def stacked_output(config: ModelSpec, x: Reading) -> tuple[Tensor, Tensor]:
    """The start from s = BiRNN(g), and the end from BiRNN(s + g)."""
    g = _narrow(config, x.context)
    s = rnn(config, "start_rnn")(g, x.context_mask)
    e = rnn(config, "end_rnn")(keras.layers.Add(name="start_sum")([s, g]), x.context_mask)
    start = layers.TokenLogits(name="start")([dropout(config, "start")(s)], x.context_mask)
    end = layers.TokenLogits(name="end")([dropout(config, "end")(e)], x.context_mask)
    return start, end


def _narrow(config: ModelSpec, sequence: Tensor) -> Tensor:
    """Bring a sequence to an RNN's width, so that the two can be added."""
    if sequence.shape[-1] == 2 * config.hidden_size:
        return sequence
    return _project(config, sequence, "narrow")


def _project(config: ModelSpec, sequence: Tensor, name: str) -> Tensor:
    sequence = dropout(config, name)(sequence)
    sequence = layers.Linear(2 * config.hidden_size, "relu", name=name)(sequence)
    return keras.layers.LayerNormalization(epsilon=1e-5, name=f"{name}_norm")(sequence)
