"""The stages of `minilm` and of imported checkpoints, after Devlin et al. (2019), section 4.2."""

from qa_zoo import layers
from qa_zoo.config import ModelSpec
from qa_zoo.layers.base import Tensor
from qa_zoo.models.stages import Reading, head_dropout
from qa_zoo.text.features import SIDES


def backbone(config: ModelSpec, inputs: dict[str, Tensor]) -> Tensor:
    """The state of each piece, (B, L, D)."""
    ids, epsilon = inputs["piece_ids"], config.transformer_epsilon
    words = layers.WordEmbedding(
        config.vocabulary_size, config.embedding_size, trainable=False, name="embedding"
    )
    pair = layers.PairEmbedding(
        config.transformer_positions, config.match_features, epsilon, name="pair"
    )
    x = pair(words(ids), ids, inputs["question_places"])
    sizes = config.transformer_heads, config.transformer_width
    for index in range(config.transformer_layers):
        block = layers.TransformerBlock(*sizes, config.dropout, epsilon, name=f"encoder_{index}")
        x = block(x, ids)
    return x


def encode_together(config: ModelSpec, inputs: dict[str, Tensor]) -> Reading:
    """Question and context attend to each other in every layer, so no attention need follow."""
    x, places = backbone(config, inputs), [inputs[f"{side}_places"] for side in SIDES]
    tokens, mask = layers.TokenStates(name="tokens"), layers.TokenMask(name="token_mask")
    context, question = (tokens(x, side) for side in places)  # (B, N, 2D)
    return Reading(context, question, mask(places[0]), mask(places[1]), pieces=x)


def linear_output(config: ModelSpec, x: Reading) -> tuple[Tensor, Tensor]:
    """One vector scores starts and another ends. Both begin small, to spare the encoder, but not
    at zero: they would then stay alike for hundreds of steps, and every answer be one token."""
    parts = head_dropout(config, "output", [*x.skip, x.context])
    start = layers.TokenLogits("random_uniform", name="start")(parts, x.context_mask)
    end = layers.TokenLogits("random_uniform", name="end")(parts, x.context_mask)
    return start, end
