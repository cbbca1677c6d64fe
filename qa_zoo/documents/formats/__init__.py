"""One module a file format, each with `read(content) -> Document`, imported when first needed."""

import importlib
import re
from pathlib import Path

from qa_zoo.documents.blocks import Document
from qa_zoo.errors import InputError
from qa_zoo.system.files import open_bytes
from qa_zoo.system.packages import what_to_install

VERSION = 1  # in the key of an index; raise it with any change to how files are read and cut

MAX_TEXT_BYTES = 2**25  # of plain text, Markdown or HTML: about 40,000 passages
MAX_BINARY_BYTES = 2**29  # of PDF or Word, where most is pictures

_OTHER = "other"
_FORMATS = {
    **dict.fromkeys(("", "txt", "text", "rst", "adoc"), "plain"),
    **dict.fromkeys(("md", "markdown", "mdx"), "markdown"),
    **dict.fromkeys(("html", "htm", "xhtml"), "html"),
    **dict.fromkeys(("doc", "odt", "rtf", "epub", "ppt", "pptx", "xls", "xlsx"), _OTHER),
    "pdf": "pdf",
    "docx": "word",
}
_LIBRARIES = {"pdf": "pypdfium2", "word": "docx"}
_TEXT_NAME = re.compile(
    r"(README|LICEN[CS]E|COPYING|NOTICE|NEWS|CHANGELOG)\b.*|.*[-\s_v]\d+(\.\d+)+"  # Apache-2.0
)


def format_of(name: str) -> str | None:
    """By the file's name, less a last ".gz". None for what is no document, such as a picture."""
    name = re.sub(r"\.gz$", "", name, flags=re.IGNORECASE)
    suffix = name.rpartition(".")[2].lower() if "." in name else ""
    return _FORMATS.get(suffix) or ("plain" if _TEXT_NAME.fullmatch(name) else None)


def read_document(path: Path) -> Document:
    """A file of no known format is read as plain text. An error does not name the file."""
    name = format_of(path.name) or "plain"
    if name == _OTHER:
        raise InputError("is in a format that is not read; save it as PDF, .docx or text")
    limit = MAX_BINARY_BYTES if name in _LIBRARIES else MAX_TEXT_BYTES
    with open_bytes(path) as stream:
        stream.seek(limit)
        if stream.read(1):
            raise InputError(f"is larger than the limit of {limit // 2**20} MiB")
        stream.seek(0)
        content = stream.read()
    if not content:
        raise InputError("is empty")
    if content.startswith(b"%PDF-"):
        name = "pdf"
    try:
        module = importlib.import_module(f"{__name__}.{name}")
    except ModuleNotFoundError as error:
        raise InputError(what_to_install(error) or str(error)) from None
    document: Document = module.read(content)
    return document
