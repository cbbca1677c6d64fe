"""The recurrence as compiled TensorFlow operators, for `--recurrence=native`."""

import keras

from qa_zoo.errors import InputError


def prepare(precision: str) -> None:
    """Compile the operators, or say why they cannot be used, before a step is traced."""
    if keras.backend.backend() != "tensorflow":
        raise InputError("--recurrence=native needs TensorFlow; on JAX, use --recurrence=auto")
    from qa_zoo.layers import recurrence_tf
    from qa_zoo.layers.native.compiling import operators

    if recurrence_tf.PREFER_STOCK:
        raise InputError("--recurrence=native is for a CPU; on a GPU, use --recurrence=auto")
    if precision == "mixed_float16":
        raise InputError("--recurrence=native computes in float32 or mixed_bfloat16 only")
    operators()
