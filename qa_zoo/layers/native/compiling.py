"""Compiles recurrence.cc for this CPU and this TensorFlow, once, and loads it."""

import functools
import hashlib
import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf

from qa_zoo.errors import InputError
from qa_zoo.system.console import say
from qa_zoo.system.files import cache_dir
from qa_zoo.system.writing import write_bytes

_SOURCES = [Path(__file__).with_name(name) for name in ("recurrence.cc", "loops.h", "product.h")]
# Hidden symbols keep our copy of Eigen, built for this CPU, apart from TensorFlow's.
_FLAGS = "-O3 -march=native -fopenmp-simd -DNDEBUG -w -shared -fPIC -fvisibility=hidden"


@functools.cache
def operators() -> Any:
    # The compiler's macros name its version and this CPU's instructions, so machines that share a
    # cache never load each other's library.
    macros = _compile("-march=native", "-dM", "-E", "-x", "c++", os.devnull)
    flags = [*_FLAGS.split(), *tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags()]
    if "__AVX512F__" in macros:
        flags.append("-mprefer-vector-width=512")
    key = [tf.__version__, macros, flags, *(source.read_text("utf-8") for source in _SOURCES)]
    library = cache_dir() / "native" / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.so"
    if not library.exists():
        say("Compiling the native recurrence, which takes about a minute, once.")
        with tempfile.TemporaryDirectory() as folder:
            _compile(str(_SOURCES[0]), "-o", f"{folder}/library", *flags)
            write_bytes(library, Path(folder, "library").read_bytes())
    return tf.load_op_library(str(library))


def _compile(*arguments: str) -> str:
    compiler = os.environ.get("CXX") or "c++"
    try:
        done = subprocess.run(
            [*shlex.split(compiler), *arguments], capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        cause = error.strerror
    else:
        if not done.returncode:
            return done.stdout
        errors = (line for line in done.stderr.splitlines() if "error" in line)
        cause = next(errors, f"exit status {done.returncode}")
    raise InputError(
        f"--recurrence=native needs a C++17 compiler, and {compiler} failed ({cause}); "
        "name another in CXX, or use --recurrence=auto"
    )
