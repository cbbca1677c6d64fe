"""Looking inside a model: where each context token attends in the question."""

import keras
import numpy as np
from keras import ops

from qa_zoo.text.features import Batch


def attention_map(model: keras.Model, batch: Batch) -> np.ndarray | None:
    """Weights (T, Q) for a batch of one unpadded example, if the attention layer has `scores`."""
    layer = next((layer for layer in model.layers if layer.name == "attention"), None)
    if layer is None or not hasattr(layer, "scores"):
        return None
    context, question = keras.Model(model.input, layer.input[:2])(batch)
    return np.asarray(ops.softmax(layer.scores(context, question))[0])
