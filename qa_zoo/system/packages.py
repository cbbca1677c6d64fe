"""What to install when a command needs a package that is absent, as in a reader-only install."""

import platform

# By import name. Those without an extra come with the complete install.
_PACKAGES = {
    "absl": ("absl-py", ""),
    "docx": ("python-docx", "documents"),
    "huggingface_hub": ("huggingface-hub", "hf"),
    "jax": ("jax", "jax"),
    "markdown_it": ("markdown-it-py", ""),
    "ml_dtypes": ("ml-dtypes", ""),
    "onnx": ("tf2onnx", "onnx"),
    "pyarrow": ("pyarrow", "parquet"),
    "pypdfium2": ("pypdfium2", "documents"),
    "starlette": ("starlette uvicorn", "serve"),
    "tf2onnx": ("tf2onnx", "onnx"),
    "uvicorn": ("starlette uvicorn", "serve"),
}
_SMALL = ("filelock", "jinja2", "matplotlib", "nltk", "numpy", "onnxruntime", "platformdirs")
_PACKAGES |= {name: (name, "") for name in (*_SMALL, "requests", "rich", "safetensors")}
_FRAMEWORK = ("keras", "tensorboard", "tensorflow")


def what_to_install(error: ModuleNotFoundError) -> str | None:
    """One line for the user, or None if the module is none of ours: then it is a bug to show."""
    name = (error.name or "").partition(".")[0]
    if name in _FRAMEWORK and (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
        return "this needs TensorFlow, which has no build for Intel Macs"
    if name in _FRAMEWORK:
        return (
            f"this needs {name}, which a reader-only install leaves out; for the complete install, "
            "run `pip install .` in qa_zoo's source folder"
        )
    if name not in _PACKAGES:
        return None
    package, extra = _PACKAGES[name]
    return f"this needs {f'the {extra} extra' if extra else package}: pip install {package}"
