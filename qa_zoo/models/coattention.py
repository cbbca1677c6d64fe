"""The stages of Dong and Li's models, in the order of the paper's section 3."""

from qa_zoo import layers
from qa_zoo.config import ModelSpec
from qa_zoo.layers.base import Tensor
from qa_zoo.models.stages import Reading, concatenate, head_dropout, output_dropout, rnn


def basic_attention(config: ModelSpec, x: Reading) -> Reading:
    """The baseline that the paper starts from."""
    blended = layers.BasicAttention(name="attention")(x.context, x.question, x.question_mask)
    return x._replace(context=output_dropout(config, "attention")(blended))  # (B, T, 4h)


def coattention(config: ModelSpec, x: Reading) -> Reading:
    """Section 3.2: u = BiRNN([c; s; a]), as in the Dynamic Coattention Network that it follows.

    The paper prints [s; a]. The RNN then knows a context token only by where it attends in the
    question, and training stalls; see docs/models.md.
    """
    attention = layers.Coattention(name="attention")
    attended = attention(x.context, x.question, x.context_mask, x.question_mask)  # (B, T, 4h)
    attended = output_dropout(config, "attention")(attended)
    if config.fuse_context:
        attended = concatenate([x.context, attended], "fusion_features")  # (B, T, 6h)
    return x._replace(context=rnn(config, "fusion")(attended, x.context_mask))  # (B, T, 2h)


def matching_self_attention(config: ModelSpec, x: Reading) -> Reading:
    """Section 3.3: u = BiRNN([v; a]), as in R-Net, which it follows.

    The paper prints BiRNN(a). Attention starts out nearly even, so every a is then about the same,
    and training stalls. The paper doesn't size W1 and W2; they have h rows here.
    """
    attention = layers.MatchingSelfAttention(config.hidden_size, name="self_attention")
    attended = output_dropout(config, "self_attention")(attention(x.context, x.context_mask))
    if config.fuse_context:
        attended = concatenate([x.context, attended], "matching_features")  # (B, T, 4h)
    return x._replace(context=rnn(config, "matching")(attended, x.context_mask))  # (B, T, 2h)


def dense_output(config: ModelSpec, x: Reading) -> tuple[Tensor, Tensor]:
    """Section 3.4, and Clary's equations 20 to 24: a ReLU layer under two linear heads."""
    features = concatenate(head_dropout(config, "output", [*x.skip, x.context]), "output_features")
    hidden = layers.Linear(config.hidden_size, "relu", name="output_hidden")(features)  # (B, T, h)
    start = layers.TokenLogits(name="start")([hidden], x.context_mask)
    end = layers.TokenLogits(name="end")([hidden], x.context_mask)
    return start, end


def pointer_output(config: ModelSpec, x: Reading) -> tuple[Tensor, Tensor]:
    """Section 3.5."""
    features = concatenate(head_dropout(config, "output", [*x.skip, x.context]), "output_features")
    pointer = layers.PointerNetwork(config.hidden_size, name="pointer")
    return pointer(features, x.question, x.context_mask, x.question_mask)
