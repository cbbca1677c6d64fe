"""Small extractive question answering models. The names here are the whole public Python API.

Importing the package starts no framework; Keras is imported when a model is first needed.
"""

import os

# Before anything imports ONNX Runtime, whose official builds otherwise send usage reports.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from pathlib import Path
from typing import TYPE_CHECKING

from qa_zoo.answering.reader import Answer, Reader
from qa_zoo.config import Config
from qa_zoo.errors import InputError
from qa_zoo.storage.runs import Run
from qa_zoo.system import framework

if TYPE_CHECKING:
    import keras

__all__ = ["Answer", "Config", "InputError", "Reader", "build_model", "load_model", "train"]


def build_model(config: Config) -> "keras.Model":
    """An untrained model with random word vectors. docs/models.md lists its inputs and outputs."""
    framework.start()
    from qa_zoo.models import builder

    return builder.build_model(config)


def load_model(run_dir: str | Path, *, weights: str | None = None) -> "keras.Model":
    """A run's model in float32. `weights` is "best" or "final"; the default prefers "best"."""
    run = Run.open(run_dir)
    framework.start()
    from qa_zoo.answering import engine_keras

    return engine_keras.load_model(run, weights)


def train(config: Config) -> Path:
    """Train, or resume, the run that `config` describes, and return its folder."""
    from qa_zoo.training.session import train

    return train(config)
