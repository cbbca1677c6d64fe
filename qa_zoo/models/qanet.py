"""QANet, in the order of section 2.2 of Yu et al. (2018), "QANet: Combining Local Convolution with
Global Self-Attention for Reading Comprehension". docs/models.md lists where it departs from it."""

from collections.abc import Callable
from dataclasses import dataclass

from qa_zoo.config import ModelSpec
from qa_zoo.config.fields import option
from qa_zoo.config.presets import Published, register_preset
from qa_zoo.config.registry import register
from qa_zoo.models.encoder import EmbeddingOptions, embed
from qa_zoo.models.lazy import Tensor, keras, layers
from qa_zoo.models.stages import Reading, WidthOptions, concatenate, dropout, output_dropout


@dataclass(frozen=True)
class BlockOptions(WidthOptions):
    """The options of QANet's encoder blocks, whose width is `hidden_size`."""

    attention_heads: int = option(8, "Heads of QANet's self-attention.", least=1)
    layer_dropout: float = option(
        0.1,
        "How often training skips the last sub-layer of a QANet encoder; earlier ones less often.",
        group="training",
        below=1,
    )


@dataclass(frozen=True)
class ModelEncoderOptions(BlockOptions):
    """The options of QANet's model encoder."""

    model_blocks: int = option(7, "Blocks in QANet's model encoder.", least=1, size="depth")


@register("encoder", "qanet", options=(BlockOptions, EmbeddingOptions))
def embedding_encoder(config: ModelSpec, inputs: dict[str, Tensor]) -> Reading:
    """Pass words and characters through two highway layers and one encoder block (layers 1 and 2).

    Both sides share the weights.

    Args:
        config: The model's settings.
        inputs: The ids and the characters of each side's tokens.

    Returns:
        A reading with `context` (B, T, h) and `question` (B, Q, h).
    """
    x = embed(config, inputs)
    steps = [
        dropout(config, "embedding"),
        layers.Highway(name="highway_0"),
        layers.Highway(name="highway_1"),
        layers.Linear(config.hidden_size, name="embedding_projection"),
        # As in Vaswani et al. (2017). Otherwise the position encoding drowns the words.
        keras.layers.Rescaling(config.hidden_size**0.5, name="embedding_scale"),
    ]
    context, question = x.context, x.question
    for step in steps:
        context, question = step(context), step(question)
    encoder = _blocks(config, "encoder", count=1, convolutions=4, kernel_size=7)
    normalize = _normalization("encoder_norm")
    return x._replace(
        context=normalize(encoder(context, x.context_mask)),
        question=normalize(encoder(question, x.question_mask)),
    )


@register("attention", "context_query", options=())
def context_query_attention(config: ModelSpec, x: Reading) -> Reading:
    """Attend from the context to the query, and back (layer 3).

    Args:
        config: The model's settings.
        x: A reading with `context` (B, T, D) and `question` (B, Q, D).

    Returns:
        The reading with [c; a; c * a; c * b] as its `context`, (B, T, 4D).
    """
    attention = layers.ContextQueryAttention(name="attention")
    attended = attention(x.context, x.question, x.context_mask, x.question_mask)
    return x._replace(context=output_dropout(config, "attention")(attended))


@register("output_layer", "qanet", options=ModelEncoderOptions)
def model_encoder_output(config: ModelSpec, x: Reading) -> tuple[Tensor, Tensor]:
    """Run the model encoder three times, and score from its outputs M0, M1 and M2 (layers 4 and 5).

    Args:
        config: The model's settings.
        x: A reading, whose `skip` and `context` are read side by side.

    Returns:
        The start logits from [M0; M1] and the end logits from [M0; M2], each (B, T).
    """
    features = dropout(config, "model")(concatenate([*x.skip, x.context], "output_features"))
    projected = layers.Linear(config.hidden_size, name="model_projection")(features)  # (B, T, h)
    # Each block adds the position encoding again, so the content must start out larger.
    scaled = keras.layers.Rescaling(4.0, name="model_scale")(projected)
    encoder = _blocks(config, "model", config.model_blocks, convolutions=2, kernel_size=5)
    m0 = encoder(scaled, x.context_mask)
    m1 = encoder(m0, x.context_mask)
    m2 = encoder(m1, x.context_mask)
    m0, m1, m2 = map(_normalization("model_norm"), (m0, m1, m2))
    start = layers.TokenLogits("zeros", name="start")([m0, m1], x.context_mask)
    end = layers.TokenLogits("zeros", name="end")([m0, m2], x.context_mask)
    return start, end


def _normalization(name: str) -> "keras.Layer":
    """Return a layer normalization without weights, for the output of a stack of blocks.

    The sum of the sub-layers grows in training, and would saturate the softmax that reads it.
    """
    return keras.layers.LayerNormalization(center=False, scale=False, name=name)


def _blocks(
    config: ModelSpec, name: str, count: int, convolutions: int, kernel_size: int
) -> Callable[[Tensor, Tensor], Tensor]:
    """Return a stack of blocks in which sub-layer l of L is skipped l / L as often as the last."""
    each, stack = convolutions + 2, []
    for index in range(count):
        places = range(index * each + 1, (index + 1) * each + 1)
        skip_rates = tuple(config.layer_dropout * place / (count * each) for place in places)
        sizes = convolutions, kernel_size, config.attention_heads
        dropouts = config.dropout, skip_rates, config.variational_dropout
        stack.append(layers.ConvolutionBlock(*sizes, *dropouts, name=f"{name}_{index}"))

    def encode(sequence: Tensor, mask: Tensor) -> Tensor:
        for block in stack:
            sequence = block(sequence, mask)
        return sequence

    return encode


register_preset(
    "qanet",
    "Characters, blocks of convolution and self-attention, and no RNN",
    paper="Yu et al.",
    published=Published(73.6, 82.7, "dev"),
    encoder="qanet",
    character_filters=200,
    hidden_size=128,
    attention="context_query",
    output_layer="qanet",
    dropout=0.1,
    batch_size=32,
    context_length=400,
    question_length=50,
    max_answer_tokens=30,
    warmup=0.01,
    average_decay=0.9999,
    max_steps=150_000,
)
