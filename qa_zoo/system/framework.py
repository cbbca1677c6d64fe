"""Starting Keras without its back end's start-up noise, and asking what it runs on."""

import ctypes
import os
import platform
import sys
from pathlib import Path

from qa_zoo.errors import InputError

_M_ARENA_MAX = -8


def start() -> str:
    """Import Keras, and return the name of its back end. Call it before any module that does."""
    if "keras" not in sys.modules:
        _limit_heaps()
        _import_quietly()
    import keras

    backend: str = keras.backend.backend()
    if backend not in ("tensorflow", "jax"):
        raise InputError(f"KERAS_BACKEND is {backend}; qa_zoo runs on tensorflow or jax")
    return backend


def _limit_heaps() -> None:
    """glibc gives each thread a heap. TensorFlow moves its loops from thread to thread, so each
    heap would grow to hold the longest batch's activations."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, max(1, cores() // 2))


def _import_quietly() -> None:
    # TensorFlow's libraries write to the file descriptor while loading, whatever the log level.
    level = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    stderr = os.dup(2)
    try:
        if level == "3":
            with Path(os.devnull).open("w") as nowhere:
                os.dup2(nowhere.fileno(), 2)
        import keras  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"Keras cannot start its back end ({error}); install it, or choose another with "
            "KERAS_BACKEND=tensorflow or KERAS_BACKEND=jax"
        ) from error
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    if level == "3" and "tensorflow" in sys.modules and sys.modules["tensorflow"]:
        sys.modules["tensorflow"].get_logger().setLevel("ERROR")


def gpu() -> tuple[str, float] | None:
    """The first GPU's name and compute capability, if the back end has one."""
    if start() == "jax":
        import jax

        device = jax.devices()[0]
        if device.platform != "gpu":
            return None
        return device.device_kind, float(getattr(device, "compute_capability", 0))
    import tensorflow as tf

    for device in tf.config.get_visible_devices("GPU"):
        details = tf.config.experimental.get_device_details(device)
        major, minor = details.get("compute_capability", (0, 0))
        return details.get("device_name", "GPU"), major + minor / 10
    return None


def hardware() -> str:
    if found := gpu():
        return found[0]
    name = _cpu_info("model name") or platform.processor() or platform.machine()
    return f"{cores()} core{'s' * (cores() > 1)} of {name}"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def best_precision() -> str:
    """What `--precision=auto` means here."""
    on_jax = start() == "jax"
    if found := gpu():
        if on_jax and found[1] >= 8:
            return "mixed_bfloat16"
        return "mixed_float16" if found[1] >= 7 else "float32"
    # Without these instructions and oneDNN, bfloat16 is emulated and slower than float32.
    native = {"avx512_bf16", "amx_bf16"} & set(_cpu_info("flags").split())
    onednn = not on_jax and os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"
    return "mixed_bfloat16" if native and onednn else "float32"


def _cpu_info(key: str) -> str:
    path = Path("/proc/cpuinfo")
    for line in path.read_text().splitlines() if path.exists() else []:
        name, _, value = line.partition(":")
        if name.strip() == key:
            return value.strip()
    return ""
