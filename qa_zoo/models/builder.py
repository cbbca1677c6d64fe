"""A config to a Keras model: encode, attend, attend to self, score."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import keras

from qa_zoo import layers
from qa_zoo.config import Config
from qa_zoo.data.features import SIDES, token_features
from qa_zoo.layers.base import Tensor
from qa_zoo.models import bidaf, coattention, plus
from qa_zoo.models.encoder import encode
from qa_zoo.models.stages import Reading

ATTENTIONS: dict[str, Callable[[Config, Reading], Reading]] = {
    "basic": coattention.basic_attention,
    "bidirectional": bidaf.attention_flow,
    "coattention": coattention.coattention,
}
SELF_ATTENTIONS: dict[str, Callable[[Config, Reading], Reading]] = {
    "none": lambda config, reading: reading,
    "matching": coattention.matching_self_attention,
    "residual": plus.residual_self_attention,
}
OUTPUT_LAYERS: dict[str, Callable[[Config, Reading], tuple[Tensor, Tensor]]] = {
    "dense": coattention.dense_output,
    "lstm": bidaf.lstm_output,
    "pointer": coattention.pointer_output,
    "stacked": plus.stacked_output,
}


def build_model(config: Config) -> keras.Model:
    """An untrained model, in float32 unless `config.precision` names a mixed precision.

    It takes a dict of int32 arrays padded on the right with zeros, `context_ids` and `question_ids`
    (and `*_characters`, if a feature reads them). It returns `start_logits` and `end_logits`.
    """
    inputs = {
        f"{side}_{feature}": keras.Input((None, *shape), dtype="int32", name=f"{side}_{feature}")
        for side in SIDES
        for feature, shape in token_features(config).items()
    }
    with _policy("float32" if config.precision == "auto" else config.precision):
        reading = encode(config, inputs)
        reading = ATTENTIONS[config.attention](config, reading)
        reading = SELF_ATTENTIONS[config.self_attention](config, reading)
        start, end = OUTPUT_LAYERS[config.output_layer](config, reading)
        if config.no_answer:
            no_answer = layers.NoAnswer(config.hidden_size, name="no_answer")
            start, end = no_answer(reading.context, start, end, reading.context_mask)
    return keras.Model(inputs, {"start_logits": start, "end_logits": end}, name=config.model)


@contextmanager
def _policy(name: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
