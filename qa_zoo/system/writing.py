"""The one way in which files and folders are written: whole, or not at all."""

import gzip
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from qa_zoo.errors import InputError
from qa_zoo.system.files import user_path

UNFINISHED = ".*.partial"  # what a write leaves behind when the process is killed


def check_writable(path: Path) -> None:
    """Refuse, before any work, a file or folder that could not be made or written to."""
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not os.access(nearest, os.W_OK) or not (nearest == path or nearest.is_dir()):
        raise InputError(f"{path}: cannot be written, as {nearest} is read-only or not a folder")


@contextmanager
def _staged(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`. What is made there takes its place at the end, or is removed."""
    target = path.resolve()
    partial = target.with_name(UNFINISHED.replace("*", uuid.uuid4().hex))
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield partial
        partial.replace(target)
    finally:
        if partial.is_dir():
            shutil.rmtree(partial, ignore_errors=True)
        else:
            partial.unlink(missing_ok=True)


@contextmanager
def _naming(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error})") from error


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete and on the disk."""
    if path.exists() and not path.is_file():  # a pipe or device is written to, never replaced
        with path.open("wb") as file:
            yield file
        return
    with _staged(path) as partial, partial.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yields a folder to fill, which then becomes `path`. A model server that watches the parent
    folder therefore never loads half an export."""
    if path.is_file() or any(path.glob("*")):
        raise InputError(f"{path} exists and is not empty; choose another --output_dir")
    with _naming(path), _staged(path) as partial:
        partial.mkdir()
        yield partial


def write_bytes(path: str | Path, content: bytes) -> None:
    """Missing folders are made."""
    with _naming(path), replacing(user_path(path)) as file:
        file.write(content)


def write_text(path: str | Path, text: str) -> None:
    """UTF-8, gzipped when the name ends in .gz."""
    # A lone surrogate, as in an undecodable file name, becomes its escape, which JSON reads back.
    content = text.encode(errors="backslashreplace")
    if str(path).lower().endswith(".gz"):
        content = gzip.compress(content, compresslevel=6, mtime=0)
    write_bytes(path, content)


def write_json(path: str | Path, value: object) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False) + "\n")
