"""From a run folder to a model that answers, on the lightest engine that the folder allows."""

from qa_zoo.answering.inference import Inference, Model
from qa_zoo.storage.runs import ONNX_FILE, Run
from qa_zoo.system import framework

_MOST_THREADS = 8


def open_model(run: Run, weights: str | None = None, threads: int | None = None) -> Model:
    """`threads` bounds the cores that ONNX Runtime uses. Naming `weights` asks for Keras."""
    vocabulary = run.vocabulary()
    if (run.path / ONNX_FILE).exists() and weights is None:
        from qa_zoo.answering.engine_onnx import onnx_engine

        threads = threads or min(framework.cores(), _MOST_THREADS)
        return Inference(run.config, vocabulary, onnx_engine(run.path / ONNX_FILE), threads)
    framework.start()
    from qa_zoo.answering.engine_keras import keras_engine, load_model

    return Inference(run.config, vocabulary, keras_engine(load_model(run, weights)))
