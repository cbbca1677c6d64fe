"""The planned batches as a tf.data pipeline. This is the only file here that imports TensorFlow."""

import itertools
from typing import Any

import tensorflow as tf

from qa_zoo.data.batches import Batches


def dataset(batches: Batches, first_step: int, signature: dict[str, Any]) -> tf.data.Dataset:
    return tf.data.Dataset.from_generator(
        lambda: (batches[step] for step in itertools.count(first_step)), output_signature=signature
    ).prefetch(2)
