"""Turning a batch into logits with a Keras model, without a new trace for each new length."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from qa_zoo.data.features import Batch

Logits = tuple[np.ndarray, np.ndarray]


def keras_engine(model: keras.Model) -> Callable[[Batch], Logits]:
    """The function reads the model's weights at each call, so it follows changes to them."""
    forward = _jax_forward(model) if keras.backend.backend() == "jax" else _tf_forward(model)

    def engine(batch: Batch) -> Logits:
        rows, length = batch["context_ids"].shape[:2]
        outputs = forward(batch)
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

    def pad(array: np.ndarray) -> np.ndarray:
        """JAX compiles each shape, so sizes go up to a power of two. Added rows repeat a real one."""
        rows, length = (1 << (size - 1).bit_length() for size in array.shape[:2])
        padded = np.zeros((rows, max(length, 32), *array.shape[2:]), array.dtype)
        padded[:, : array.shape[1]] = np.resize(array, (rows, *array.shape[1:]))
        return padded

    return lambda batch: compiled(
        [variable.value for variable in model.trainable_variables],
        [variable.value for variable in model.non_trainable_variables],
        {name: pad(array) for name, array in batch.items()},
    )
