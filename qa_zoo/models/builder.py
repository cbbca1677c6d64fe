"""A spec to a Keras model: its preprocessor's inputs, through its task."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras

from qa_zoo.config import ModelSpec
from qa_zoo.layers import native
from qa_zoo.models import tasks
from qa_zoo.text.preprocessors import input_shapes


def build_model(config: ModelSpec) -> keras.Model:
    """An untrained model, in float32 unless `config.precision` names a mixed precision.

    It takes a dict of int32 arrays padded on the right with zeros, which `input_shapes` names, and
    returns its task's outputs by name.
    """
    if config.recurrence == "native":
        native.prepare(config.precision)
    inputs = {
        name: keras.Input((None, *shape), dtype="int32", name=name)
        for name, shape in input_shapes(config).items()
    }
    with _policy("float32" if config.precision == "auto" else config.precision):
        outputs = tasks.BUILDERS[config.task](config, inputs)
    return keras.Model(inputs, outputs, name=config.model)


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
