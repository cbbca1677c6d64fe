"""Turning a batch into logits with ONNX Runtime, which needs neither TensorFlow nor Keras."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

from qa_zoo.errors import InputError
from qa_zoo.text.features import Batch


def onnx_engine(path: Path) -> Callable[[Batch], tuple[np.ndarray, np.ndarray]]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # it would keep a plan for every shape that it meets
    options.intra_op_num_threads = 1  # a recurrence divides poorly; batches run side by side
    try:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception as error:  # its exceptions have no base class of their own
        raise InputError(f"{path}: cannot be loaded ({' '.join(str(error).split())})") from None

    def engine(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        start, end = session.run(["start_logits", "end_logits"], batch)
        return start, end

    return engine
