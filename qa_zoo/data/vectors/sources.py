"""Word vectors by name or from a file, parsed once and then loaded from the cache."""

import hashlib
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from qa_zoo.data import downloads
from qa_zoo.data.vectors.text_format import parse_vectors
from qa_zoo.errors import InputError
from qa_zoo.system import limits
from qa_zoo.system.files import cache_dir, naming, open_bytes, too_large, user_path
from qa_zoo.system.writing import replacing

_CACHE_VERSION = 1  # raise it when the same file would parse differently
_CACHE_FROM_BYTES = 2**20  # a smaller matrix is parsed again in no time
_ZIP_MEMBER = re.compile(r"(.+?\.zip):(.+)", re.IGNORECASE)


def read_vectors(source: str) -> tuple[list[str], np.ndarray]:
    """The words and their float32 matrix, of shape (words, dimension), in the file's order.

    `source` is a name such as `glove.6B.100d`, a text, .gz or .zip file, or `FILE.zip:MEMBER`.
    """
    source = str(source)
    if download := downloads.VECTORS.get(source):
        member = f"{source}.txt"
        cache = _cache_file(download.sha256, member)
        return _load(cache) or _parse(downloads.fetch(download), member, cache)

    named = _ZIP_MEMBER.fullmatch(source)
    path = user_path(named[1] if named else source)
    member = named[2] if named else ""
    if not path.exists():
        raise InputError(
            f"{path}: no such file; expected word vectors in a text, .gz or .zip file, or one of "
            f"{', '.join(downloads.VECTORS)}"
        )
    with naming(path):
        if not (path.is_file() or path.is_dir()):
            raise InputError("is a pipe or device; expected a file")
        if path.stat().st_size > limits.MAX_VECTOR_FILE_BYTES:
            raise too_large(limits.MAX_VECTOR_FILE_BYTES)
        with path.open("rb") as file:
            cache = _cache_file(hashlib.file_digest(file, "sha256").hexdigest(), member)
    return _load(cache) or _parse(path, member, cache)


def _parse(path: Path, member: str, cache: Path) -> tuple[list[str], np.ndarray]:
    with naming(path), _open(path, member) as stream:
        words, matrix = parse_vectors(stream)
    if matrix.nbytes >= _CACHE_FROM_BYTES:
        with suppress(OSError), replacing(cache) as file:  # a read-only cache costs only time
            np.savez(file, words=np.frombuffer("\n".join(words).encode(), np.uint8), matrix=matrix)
    return words, matrix


def _cache_file(sha256: str, member: str) -> Path:
    key = hashlib.sha256(repr((_CACHE_VERSION, sha256, member)).encode()).hexdigest()
    return cache_dir() / "vectors" / f"{key}.npz"


def _load(cache: Path) -> tuple[list[str], np.ndarray] | None:
    """The cached vectors, or None if they are absent or damaged."""
    try:
        with cache.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return arrays["words"].tobytes().decode().split("\n"), arrays["matrix"]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None


@contextmanager
def _open(path: Path, member: str) -> Iterator[IO[bytes]]:
    if path.suffix.lower() != ".zip":
        with open_bytes(path) as stream:
            yield stream
        return
    with zipfile.ZipFile(path) as archive:
        chosen = _choose(archive, member, path)
        if chosen.file_size > limits.MAX_VECTOR_FILE_BYTES:
            raise too_large(limits.MAX_VECTOR_FILE_BYTES)
        try:
            stream = archive.open(chosen.filename)
        except RuntimeError as error:  # a password, or a compression method that Python lacks
            raise InputError(f"cannot be unpacked ({error}); unpack it first") from None
        with stream:
            yield stream


def _choose(archive: zipfile.ZipFile, member: str, path: Path) -> zipfile.ZipInfo:
    """The member asked for, or the only one. Folders and macOS's hidden files don't count."""
    members = {
        info.filename: info
        for info in archive.infolist()
        if not info.is_dir() and not PurePosixPath(info.filename).name.startswith(".")
    }
    if not members:
        raise InputError("holds no files")
    first = next(iter(members))
    if member in members or (not member and len(members) == 1):
        return members[member or first]
    problem = f"has no member {member!r}" if member else "holds several files"
    listed = ", ".join(list(members)[:20]) + (", ..." if len(members) > 20 else "")
    raise InputError(f"{problem}; choose among {listed}, as in {path}:{first}")
