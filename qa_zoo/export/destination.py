"""An export's folder, which appears whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qa_zoo.errors import InputError


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yields a folder to fill, which then becomes `path`. A model server that watches the parent
    folder therefore never loads half an export."""
    if path.is_file() or any(path.glob("*")):
        raise InputError(f"{path} exists and is not empty; choose another --output_dir")
    partial = path.resolve().with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.mkdir(parents=True)
        yield partial
        partial.replace(path.resolve())
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error})") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)
