"""One file's passages or, whatever goes wrong, why there are none."""

import time
from pathlib import Path

from qa_zoo.documents import formats, sensitive
from qa_zoo.documents.passages import cut
from qa_zoo.documents.tables import Parsed
from qa_zoo.errors import InputError
from qa_zoo.system.files import naming

_REST = 10  # a failure that took long is not tried again for this many times as long


def parse(path: Path, is_named: bool) -> Parsed:
    """`is_named` says that the user gave this very file, and not a folder that holds it."""
    began = time.monotonic()
    try:
        with naming(""):
            if not is_named and sensitive.begins_as_a_private_key(path):
                raise InputError("is a private key (to read it, give its own path)")
            document = formats.read_document(path)
            passages = list(cut(document))
    except Exception as error:  # whatever one odd file does to a parser, the others are read
        took = time.monotonic() - began
        retry_at = time.time() + _REST * took if took > 1 else 0
        return Parsed(problem=_cause(error), retry_at=retry_at if _may_pass(error) else None)
    return Parsed(passages, document.warnings) if passages else Parsed(problem="has no text")


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error).removeprefix(": ").encode(errors="replace").decode()
    if isinstance(error, MemoryError):
        return "needs more memory than was free"
    return f"cannot be parsed ({error!a})"


def _may_pass(error: BaseException | None) -> bool:
    """Whether the machine is at fault and not the file, however the error was reworded."""
    while error:
        if isinstance(error, MemoryError | ImportError) or getattr(error, "errno", None):
            return True
        error = error.__context__
    return False
