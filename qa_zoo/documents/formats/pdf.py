"""The lines of text in a PDF, each with its place and type, as PDFium finds them."""

import ctypes
import math
import re
import threading
from collections.abc import Iterator

import pypdfium2
from pypdfium2 import raw

from qa_zoo.documents.blocks import Document
from qa_zoo.documents.formats.layout import Line, blocks_of
from qa_zoo.errors import InputError

MAX_PAGES = 20_000
MAX_CHARACTERS = 2**25

_PDFIUM = threading.Lock()  # it is not thread-safe, even for different files
_LINE = re.compile("[^\r\n\x02\ufffe]+[\x02\ufffe]?")  # those two are its hyphens at a line's end
_WORD = re.compile(r"\S+")
_COLUMN_GAP = 1.0  # times the type size; the spaces of a justified line are narrower


def read(content: bytes) -> Document:
    with _PDFIUM:
        try:
            file = pypdfium2.PdfDocument(content)
            try:
                lines, pages = _all_lines(file), len(file)
            finally:
                file.close()
        except pypdfium2.PdfiumError as error:
            if "password" in str(error).lower() or "security" in str(error).lower():
                raise InputError("is encrypted; save a copy without a password") from None
            raise InputError("is damaged, or not a PDF") from None
    if not lines:
        raise InputError("has no text, so it is probably scanned; run it through OCR first")
    blank = pages - len({line.page for line in lines})
    warning = f"has no text on {blank} of its {pages} pages, which may be scans"
    return Document(blocks_of(lines), "page", warnings=(warning,) if blank else ())


def _all_lines(file: pypdfium2.PdfDocument) -> list[Line]:
    if len(file) > MAX_PAGES:
        raise InputError(f"has {len(file):,} pages; the limit is {MAX_PAGES:,}")
    lines: list[Line] = []
    characters = 0
    for number, page in enumerate(file, 1):
        text_page = page.get_textpage()
        if (characters := characters + text_page.count_chars()) > MAX_CHARACTERS:
            raise InputError(f"has more than the limit of {MAX_CHARACTERS:,} characters")
        lines += _lines(text_page.raw, number)
        page.close()
    return lines


def _lines(page: raw.FPDF_TEXTPAGE, number: int) -> Iterator[Line]:
    # A character at a time, as only then does an offset into the text name the same character.
    codes = (raw.FPDFText_GetUnicode(page, at) for at in range(raw.FPDFText_CountChars(page)))
    text = "".join(chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes)
    for line in _LINE.finditer(text):
        if not (words := [word.span() for word in _WORD.finditer(text, *line.span())]):
            continue
        ends = [words[0][0], words[len(words) // 2][0], words[-1][0]]
        size = sorted(_size(page, at) for at in ends)[1]
        cells: list[tuple[float, str]] = []
        right = -math.inf
        for start, end in words:
            word, left = _readable(text[start:end]), _box(page, start).left
            if left - right > _COLUMN_GAP * size:
                cells.append((left, word))
            else:
                cells[-1] = (cells[-1][0], f"{cells[-1][1]} {word}")
            right = _box(page, end - 1).right
        bold = all(_is_bold(page, at) for at in ends)
        yield Line(cells, number, right, _baseline(page, ends[1]), size, bold)


def _readable(word: str) -> str:
    if not word.isascii():  # a character beyond U+FFFF comes as its two halves
        word = word.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return word[:-1] + "-" if word[-1] in "\x02\ufffe" else word


def _box(page: raw.FPDF_TEXTPAGE, at: int) -> raw.FS_RECTF:
    raw.FPDFText_GetLooseCharBox(page, at, box := raw.FS_RECTF())
    return box


def _baseline(page: raw.FPDF_TEXTPAGE, at: int) -> float:
    raw.FPDFText_GetCharOrigin(page, at, ctypes.c_double(), y := ctypes.c_double())
    return y.value


def _size(page: raw.FPDF_TEXTPAGE, at: int) -> float:
    """In points on the page. Many files set type at size 1 and scale it."""
    raw.FPDFText_GetMatrix(page, at, matrix := raw.FS_MATRIX())
    size: float = abs(raw.FPDFText_GetFontSize(page, at)) * math.hypot(matrix.c, matrix.d)
    return max(round(size, 1), 0.1)


def _is_bold(page: raw.FPDF_TEXTPAGE, at: int) -> bool:
    name = ctypes.create_string_buffer(128)
    raw.FPDFText_GetFontInfo(page, at, name, len(name), ctypes.c_int())
    return bool(re.search(rb"bold|black|medi|demi|cmbx|sfbx", name.value.lower()))
