"""A config to a Keras model: encode, attend, attend to self, score."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras

from qa_zoo import layers
from qa_zoo.config import Config
from qa_zoo.config.registry import stage
from qa_zoo.layers import native
from qa_zoo.text.features import input_shapes


def build_model(config: Config) -> keras.Model:
    """An untrained model, in float32 unless `config.precision` names a mixed precision.

    It takes a dict of int32 arrays padded on the right with zeros, which `input_shapes` names, and
    returns `start_logits` and `end_logits`.
    """
    if config.recurrence == "native":
        native.prepare(config.precision)
    inputs = {
        name: keras.Input((None, *shape), dtype="int32", name=name)
        for name, shape in input_shapes(config).items()
    }
    with _policy("float32" if config.precision == "auto" else config.precision):
        reading = stage("encoder", config.encoder)(config, inputs)
        reading = stage("attention", config.attention)(config, reading)
        reading = stage("self_attention", config.self_attention)(config, reading)
        start, end = stage("output_layer", config.output_layer)(config, reading)
        if config.no_answer and config.encoder != "transformer":  # there, [CLS] does this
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


def tf_signature(model: keras.Model) -> dict[str, Any]:
    import tensorflow as tf

    return {name: tf.TensorSpec(x.shape, tf.int32, name) for name, x in model.input.items()}
