"""A task puts a head on a backbone, and names what comes out."""

from keras import ops

from qa_zoo import layers
from qa_zoo.config import ModelSpec
from qa_zoo.config.registry import stage
from qa_zoo.layers.base import Tensor
from qa_zoo.models.transformer import backbone
from qa_zoo.text.preprocessors import preprocessor_class

Tensors = dict[str, Tensor]


def read(config: ModelSpec, inputs: Tensors) -> Tensors:
    """Encode, attend, attend to self, and give each context token a start and an end logit.
    A reader that `ranks` gives the pair a score too."""
    x = stage("encoder", config.encoder)(config, inputs)
    ranked = _scored(config, x.pieces, inputs) if config.ranks else {}
    x = stage("attention", config.attention)(config, x)
    x = stage("self_attention", config.self_attention)(config, x)
    start, end = stage("output_layer", config.output_layer)(config, x)
    if config.no_answer and not preprocessor_class(config).has_null_token:
        no_answer = layers.NoAnswer(config.hidden_size, name="no_answer")
        start, end = no_answer(x.context, start, end, x.context_mask)
    return {"start_logits": start, "end_logits": end} | ranked


def rank(config: ModelSpec, inputs: Tensors) -> Tensors:
    """One logit for a pair, (B,)."""
    return _scored(config, backbone(config, inputs), inputs)


def embed(config: ModelSpec, inputs: Tensors) -> Tensors:
    """One vector for a text, (B, D)."""
    return {"vector": ops.squeeze(_pooled(config, backbone(config, inputs), inputs), 1)}


def _scored(config: ModelSpec, states: Tensor, inputs: Tensors) -> Tensors:
    hidden = layers.Linear(config.embedding_size, config.score_activation, name="score_hidden")
    score = layers.Linear(1, name="score", dtype="float32")
    return {"score": ops.reshape(score(hidden(_pooled(config, states, inputs))), (-1,))}


def _pooled(config: ModelSpec, states: Tensor, inputs: Tensors) -> Tensor:
    pooled = layers.PooledStates(config.pooling, config.unit_vectors, name="pooled")
    return pooled(states, inputs["piece_ids"])


BUILDERS = {"read": read, "rank": rank, "embed": embed}
