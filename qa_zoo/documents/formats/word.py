"""Word's .docx: its paragraphs and tables, in order, with tracked changes accepted."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from qa_zoo.documents.blocks import Block, Document
from qa_zoo.documents.formats.tables import MOST_COLUMNS, Cell, table_blocks
from qa_zoo.errors import InputError

MAX_UNPACKED_BYTES = 2**29
MAX_XML_BYTES = 2**27

_OLD_OR_ENCRYPTED = b"\xd0\xcf\x11\xe0"
_PARAGRAPH, _TABLE, _TEXT, _PAGE = map(qn, ("w:p", "w:tbl", "w:t", "w:lastRenderedPageBreak"))
_CHARACTERS = {qn("w:tab"): " ", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_UNSEEN = {
    *map(qn, ("w:del", "w:moveFrom", "w:pPr")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",  # a second copy
}


def read(content: bytes) -> Document:
    if content.startswith(_OLD_OR_ENCRYPTED):
        raise InputError("is encrypted, or an old .doc; save it as .docx without a password")
    try:
        _check_size(content)
        return _Reader(docx.Document(io.BytesIO(content))).document()
    except InputError:
        raise
    except Exception as error:  # from zipfile, zlib, lxml and python-docx, with no common base
        raise InputError(f"is damaged, or not a Word file ({error})") from None


def _check_size(content: bytes) -> None:
    members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    markup = [member for member in members if member.filename.endswith((".xml", ".rels"))]
    for chosen, limit in ((members, MAX_UNPACKED_BYTES), (markup, MAX_XML_BYTES)):
        if sum(member.file_size for member in chosen) > limit:
            raise InputError(f"unpacks to more than the limit of {limit // 2**20} MiB")


class _Reader:
    """Word notes where its pages began. Other programs don't, and there we count paragraphs."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._paged = next(file.element.iter(_PAGE), None) is not None
        self._page, self._paragraph = 1, 0
        self._styles = {style.style_id: style for style in file.styles}
        self._notes = {
            (note.tag + "Reference", note.get(qn("w:id"))): note
            for link in file.part.rels.values()
            if link.reltype in (RELATIONSHIP_TYPE.FOOTNOTES, RELATIONSHIP_TYPE.ENDNOTES)
            for note in parse_xml(link.target_part.blob)
        }

    def document(self) -> Document:
        blocks = list(self._blocks(self._file.element.body))
        return Document(blocks, "page" if self._paged else "paragraph")

    def _blocks(self, parent: Any) -> Iterator[Block]:
        for element in parent:
            if element.tag == _TABLE:
                yield from self._table(element)
            elif element.tag == _PARAGRAPH:
                self._paragraph += 1
                asides: list[Any] = []
                block = Block.of(self._pieces(element, asides), self._level(element))
                if block.text and not element.xpath("*[@w:anchor and .//w:tab]"):
                    yield block  # a link to a bookmark, with a tab in it, is a table of contents
                yield from self._blocks(asides)
            elif element.tag not in _UNSEEN:
                yield from self._blocks(element)

    def _pieces(self, parent: Any, asides: list[Any]) -> Iterator[tuple[str, int]]:
        """A paragraph's text. Its text boxes and footnotes are put in `asides`."""
        for element in parent:
            place = self._page if self._paged else self._paragraph
            if element.tag == _TEXT:
                yield element.text or "", place
            elif element.tag in _CHARACTERS:
                yield _CHARACTERS[element.tag], place
            elif element.tag == _PAGE:
                self._page += 1
            elif element.tag in (_PARAGRAPH, _TABLE):
                asides.append(element)
            elif (key := (element.tag, element.get(qn("w:id")))) in self._notes:
                asides.append(self._notes.pop(key))
            elif element.tag not in _UNSEEN:
                yield from self._pieces(element, asides)

    def _level(self, paragraph: Any) -> int:
        style = self._styles.get(paragraph.style)
        for _ in range(5):  # a house style is often based on a built-in one
            if style is None:
                break
            if found := re.fullmatch(r"title|heading (\d)", (style.name or "").lower()):
                return 1 + int(found[1] or 0)
            style = getattr(style, "base_style", None)
        return 0

    def _table(self, table: Any) -> Iterator[Block]:
        rows: list[list[Cell]] = []
        for element in table.xpath("w:tr | w:sdt/w:sdtContent/w:tr"):
            row: list[Cell] = []
            first_page = last_page = self._page
            for source in element.xpath("w:tc | w:sdt/w:sdtContent/w:tc"):
                self._page = first_page  # each cell notes the same page break
                cell = list(self._blocks(source))
                last_page = max(last_page, self._page)
                if source.vMerge == "continue" and rows and len(row) < len(rows[-1]):
                    cell = rows[-1][len(row)]
                row += [cell] * min(max(source.grid_span, 1), MOST_COLUMNS)
            self._page = last_page
            rows.append(row)
        yield from table_blocks(rows, _heading_rows(table))


def _heading_rows(table: Any) -> int:
    """The rows that repeat on each page, or a first row that is all bold where the next is not."""
    if marked := table.xpath("w:tr[w:trPr/w:tblHeader]"):
        return len(marked)
    plain = [table.xpath(f"w:tr[{row}]//w:r[w:t and not(w:rPr/w:b)]") for row in (1, 2)]
    return int(not plain[0] and bool(plain[1]))
