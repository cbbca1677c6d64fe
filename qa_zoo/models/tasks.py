"""A task puts a head on a backbone, and names what comes out."""

from qa_zoo import layers
from qa_zoo.config import ModelSpec
from qa_zoo.config.registry import stage
from qa_zoo.layers.base import Tensor
from qa_zoo.text.preprocessors import preprocessor_class

Tensors = dict[str, Tensor]


def read(config: ModelSpec, inputs: Tensors) -> Tensors:
    """Encode, attend, attend to self, and give each context token a start and an end logit."""
    x = stage("encoder", config.encoder)(config, inputs)
    x = stage("attention", config.attention)(config, x)
    x = stage("self_attention", config.self_attention)(config, x)
    start, end = stage("output_layer", config.output_layer)(config, x)
    if config.no_answer and not preprocessor_class(config).has_null_token:
        no_answer = layers.NoAnswer(config.hidden_size, name="no_answer")
        start, end = no_answer(x.context, start, end, x.context_mask)
    return {"start_logits": start, "end_logits": end}
