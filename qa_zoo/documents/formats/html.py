"""HTML, as the text that a browser shows of it, less its menus."""

import re
from collections import Counter
from dataclasses import dataclass, field
from html.parser import HTMLParser

from qa_zoo.documents.blocks import Block, Document
from qa_zoo.documents.formats.plain import as_text
from qa_zoo.documents.formats.tables import MOST_COLUMNS, Cell, table_blocks
from qa_zoo.errors import InputError


def _tags(names: str) -> frozenset[str]:
    return frozenset(names.split())


VOID = _tags("area base br col embed hr img input link meta param source track wbr")
_UNSEEN = _tags("script style template noscript nav svg select iframe title")
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = _tags(
    "address article aside blockquote body caption center dd details div dl dt fieldset figcaption "
    "figure footer form header hr legend li main ol p pre section summary table td th tr ul"
).union(_HEADINGS)
# The open elements that a start tag closes, where their own end tags may be left out.
_CLOSES = dict.fromkeys(_BLOCKS, _tags("p")) | {
    "li": _tags("p li"),
    **dict.fromkeys(("dt", "dd"), _tags("p dt dd")),
    **dict.fromkeys(("td", "th"), _tags("p td th")),
    "tr": _tags("p td th tr"),
    "tbody": _tags("p td th tr thead"),
}
_NOT_DISPLAYED = re.compile(r"display\s*:\s*none")
_MOST_TABLE_DEPTH = 20  # tables deeper than this are read as their cells' paragraphs


def read(content: bytes) -> Document:
    parser = Parser()
    parser.add(as_text(content), 1)
    return parser.document()


@dataclass
class _Table:
    rows: list[list[Cell]] = field(default_factory=list)
    heading_rows: int = 0
    in_headings: bool = True
    cell: Cell | None = None
    above: dict[int, tuple[Cell, int]] = field(default_factory=dict)  # by column, to its last row

    def add_cell(self, is_heading: bool, columns: int, rows: int) -> None:
        if not self.rows:
            self.rows.append([])
        row, self.cell = self.rows[-1], []
        while len(self.rows) <= self.above.get(len(row), ([], 0))[1]:
            row.append(self.above[len(row)][0])
        if not is_heading and row:  # the corner of a row of headings is often a plain cell
            self.in_headings = False
            self.heading_rows = min(self.heading_rows, len(self.rows) - 1)
        elif is_heading and self.in_headings:
            self.heading_rows = len(self.rows)
        for _ in range(columns):
            if rows > 1 and len(row) < MOST_COLUMNS:
                self.above[len(row)] = (self.cell, len(self.rows) + rows - 1)
            row.append(self.cell)


class Parser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[Block] = []
        self._pieces: list[tuple[str, int]] = []
        self._title = ""
        self._tables: list[_Table] = []
        self._stack: list[tuple[str, tuple[str, ...]]] = []  # each open tag, and its states
        self._open: Counter[str] = Counter()  # of those tags and states
        self._only_links = True
        self._lines_fed = self._shift = 0

    def add(self, html: str, line: int) -> None:
        """Parse some more, which begins on that line of the file."""
        self._shift = line - self._lines_fed - 1
        self._lines_fed += html.count("\n")
        try:
            self.feed(html)
        except AssertionError as error:  # how html.parser refuses a malformed <![...
            raise InputError(f"is damaged HTML ({error})") from None

    def document(self) -> Document:
        self.feed(" ")  # not close(): as in a browser, an unfinished tag or comment is not text
        while self._stack:
            self._pop()
        self._end_block()
        return Document(self._blocks, "line", Block.of([(self._title, 0)]).text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        while self._stack and self._stack[-1][0] in _CLOSES.get(tag, ()):
            self._pop()
        if tag in _BLOCKS:
            self._end_block()
        if tag in VOID:
            self._pieces += [("\n", 0)] * (tag == "br")
            return
        attributes = {name: value or "" for name, value in attrs}
        self._stack.append((tag, _states(tag, attributes)))
        self._open.update([tag, *self._stack[-1][1]])
        if self._open["table"] > _MOST_TABLE_DEPTH:
            return
        if tag == "table":
            self._tables.append(_Table())
        elif tag == "tr" and self._tables:
            self._tables[-1].rows.append([])
        elif tag in ("td", "th") and self._tables:
            spans = (_span(attributes.get(name, "")) for name in ("colspan", "rowspan"))
            self._tables[-1].add_cell(tag == "th" or self._open["thead"] > 0, *spans)

    def handle_endtag(self, tag: str) -> None:
        while self._open[tag] and self._pop() != tag:
            pass

    def handle_data(self, data: str) -> None:
        if self._stack and self._stack[-1][0] == "title" and not self._open["svg"]:
            self._title += data
        if self._open[":unseen"] or (self._open[":link"] and data.strip() in ("¶", "#", "§")):
            return
        if not self._open[":link"] and any(map(str.isalpha, data)):
            self._only_links = False
        *lines, last = data.split("\n")
        end = "\n" if self._open["pre"] else " "
        pieces = [*(line + end for line in lines), last]
        first = self.getpos()[0] + self._shift
        self._pieces += [(piece, line) for line, piece in enumerate(pieces, first)]

    def _pop(self) -> str:
        tag, states = self._stack[-1]
        if tag in _BLOCKS:
            self._end_block()
        if tag == "table" and self._open["table"] <= _MOST_TABLE_DEPTH:
            table = self._tables.pop()
            self._destination().extend(table_blocks(table.rows, table.heading_rows))
        self._stack.pop()
        self._open.subtract([tag, *states])
        return tag

    def _end_block(self) -> None:
        if not self._pieces:
            return
        level = next((level for tag, level in _HEADINGS.items() if self._open[tag]), 0)
        block = Block.of(self._pieces, level)
        block.term = self._open["dt"] > 0 and not level
        listed = self._open["li"] or block.term
        is_contents = (
            listed and self._only_links and not level and any(map(str.isalpha, block.text))
        )
        if block.text and not is_contents:
            self._destination().append(block)
        self._pieces, self._only_links = [], True

    def _destination(self) -> list[Block]:
        cells = [table.cell for table in self._tables if table.cell is not None]
        return cells[-1] if cells else self._blocks


def _states(tag: str, attributes: dict[str, str]) -> tuple[str, ...]:
    """A list item that is only a link to a section of this site is a table of contents."""
    if (
        tag in _UNSEEN
        or attributes.get("hidden", "until-found") != "until-found"
        or attributes.get("role") in ("navigation", "search")
        or _NOT_DISPLAYED.search(attributes.get("style", ""))
    ):
        return (":unseen",)
    target = attributes.get("href", "")
    return (":link",) if tag == "a" and "#" in target and "//" not in target else ()


def _span(value: str) -> int:
    return min(max(int(value), 1), MOST_COLUMNS) if re.fullmatch("[0-9]{1,6}", value) else 1
