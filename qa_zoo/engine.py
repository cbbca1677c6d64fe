"""Turning a batch into logits with a Keras model, without a new trace for each new length."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from qa_zoo.data.features import Batch, bucket

Logits = tuple[np.ndarray, np.ndarray]


def keras_engine(model: keras.Model) -> Callable[[Batch], Logits]:
    """The function reads the model's weights at each call, so it follows changes to them."""
    on_jax = keras.backend.backend() == "jax"
    forward = _jax_forward(model) if on_jax else _tf_forward(model)

    def pad(array: np.ndarray) -> np.ndarray:
        """Each new shape costs memory, and on JAX a compilation. Added rows are copies."""
        rows, length = array.shape[:2]
        if on_jax:
            rows, length = (1 << (size - 1).bit_length() for size in (rows, max(length, 32)))
        else:
            length = bucket(length)
        padded = np.zeros((rows, length, *array.shape[2:]), array.dtype)
        padded[:, : array.shape[1]] = np.resize(array, (rows, *array.shape[1:]))
        return padded

    def engine(batch: Batch) -> Logits:
        rows, length = batch["context_ids"].shape[:2]
        outputs = forward({name: pad(array) for name, array in batch.items()})
        start, end = (np.asarray(outputs[f"{name}_logits"]) for name in ("start", "end"))
        return start[:rows, :length], end[:rows, :length]

    return engine


def tf_signature(model: keras.Model) -> dict[str, Any]:
    import tensorflow as tf

    return {name: tf.TensorSpec(x.shape, tf.int32, name) for name, x in model.input.items()}


def _tf_forward(model: keras.Model) -> Callable[[Batch], Any]:
    import tensorflow as tf

    function = tf.function(lambda batch: model(batch), autograph=False)
    forward: Callable[[Batch], Any] = function.get_concrete_function(tf_signature(model))
    return forward


def _jax_forward(model: keras.Model) -> Callable[[Batch], Any]:
    import jax

    compiled = jax.jit(lambda *arguments: model.stateless_call(*arguments)[0])
    return lambda batch: compiled(
        [variable.value for variable in model.trainable_variables],
        [variable.value for variable in model.non_trainable_variables],
        batch,
    )
