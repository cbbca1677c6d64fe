"""The stages of Clary's BiDAF, in the order of the paper's section 3."""

from qa_zoo import layers
from qa_zoo.config import ModelSpec
from qa_zoo.layers.base import Tensor
from qa_zoo.models.stages import Reading, head_dropout, output_dropout, rnn


def attention_flow(config: ModelSpec, x: Reading) -> Reading:
    """Sections 3.3 and 3.4: bidirectional attention, then the modelling layer."""
    attention = layers.BidirectionalAttention(name="attention")
    g = attention(x.context, x.question, x.context_mask, x.question_mask)  # (B, T, 8h)
    m = g = output_dropout(config, "attention")(g)
    for index in range(config.modelling_layers):
        m = rnn(config, f"modelling_{index}")(m, x.context_mask)  # (B, T, 2h)
    return x._replace(context=m, skip=(g,) if config.modelling_layers else ())


def lstm_output(config: ModelSpec, x: Reading) -> tuple[Tensor, Tensor]:
    """Section 3.5: the start from [G; M], and the end from [G; M2] after one more RNN."""
    g_m = head_dropout(config, "start", [*x.skip, x.context])
    start = layers.TokenLogits(name="start")(g_m, x.context_mask)
    m2 = rnn(config, "end_rnn")(x.context, x.context_mask)  # (B, T, 2h)
    g_m2 = [*g_m[:-1], *head_dropout(config, "end", [m2])]
    end = layers.TokenLogits(name="end")(g_m2, x.context_mask)
    return start, end
