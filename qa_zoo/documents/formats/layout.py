"""Finding paragraphs, headings and tables in lines that only say where on a page they stand."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from qa_zoo.documents.blocks import Block
from qa_zoo.documents.formats.tables import Cell, table_blocks
from qa_zoo.documents.formats.wrapping import Joiner, are_fields, starts_item

_PAGE_NUMBER = re.compile(r"\b\d{1,5}\b")
_FRONT_PAGES = 50  # how far a printed page number may lag behind the page's place in the file
_SENTENCE_END = re.compile(r"[.!?:][\"'\u201d\u2019)\]]?$")
_LEAFLET = 10  # pages; anything longer has a cover
_HEADING = 150  # characters at most


@dataclass(eq=False)
class Line:
    """`cells` are its stretches of text between wide gaps, each after its left edge. Lengths are
    in points, and `y` counts up the page."""

    cells: list[tuple[float, str]]
    page: int
    right: float
    y: float
    size: float
    bold: bool

    @property
    def text(self) -> str:
        return " ".join(text for _, text in self.cells)

    @property
    def left(self) -> float:
        return self.cells[0][0]


def blocks_of(lines: list[Line]) -> list[Block]:
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[line.size] += len(line.text)
    [(body, _)] = sizes.most_common(1)
    lines = _without_running_heads(_whole_lines(lines), body)
    if not lines:
        return []
    layout = _Layout(lines, body)
    blocks: list[Block] = []
    prose: list[Line] = []
    at = 0
    while at < len(lines):
        rows, end = _table(lines, at)
        if rows:
            marked = lines[at].bold and not lines[end - 1].bold
            blocks += [*layout.paragraphs(prose), *table_blocks(rows, int(marked))]
            prose = []
        else:
            prose += lines[at:end]
        at = end
    return blocks + list(layout.paragraphs(prose))


def _whole_lines(parts: list[Line]) -> list[Line]:
    """A raised or lowered character, such as a footnote's mark, comes as a break in the line."""
    lines = parts[:1]
    for part in parts[1:]:
        line = lines[-1]
        size, gap = max(line.size, part.size), part.left - line.right
        if part.page != line.page or abs(part.y - line.y) > 0.6 * size or not -1 < gap < size:
            lines.append(part)
            continue
        left, text = line.cells[-1]
        cells = [*line.cells[:-1], (left, f"{text} {part.cells[0][1]}"), *part.cells[1:]]
        longer = max(line, part, key=lambda one: len(one.text))
        lines[-1] = replace(longer, cells=cells, right=part.right)
    return lines


def _without_running_heads(lines: list[Line], body: float) -> list[Line]:
    """A page's top and bottom lines go if they hold its number, or repeat an earlier page's."""
    edges: list[Line] = []
    pages = 0
    for _, group in itertools.groupby(lines, lambda line: line.page):
        on_page, pages = list(group), pages + 1
        top, bottom = (extreme(line.y for line in on_page) for extreme in (max, min))
        edges += [x for x in on_page if min(top - x.y, x.y - bottom) < 1 and x.size < 1.2 * body]
    marks: dict[tuple[int, int | str], list[Line]] = defaultdict(list)
    for line in edges:
        lags = {line.page - int(number) for number in _PAGE_NUMBER.findall(line.text)}
        marks[round(line.y), line.text].append(line)
        for lag in lags.intersection(range(_FRONT_PAGES)):
            marks[round(line.y), lag].append(line)
    running: set[Line] = set()
    texts = Counter(line.text for line in lines)
    for (_, mark), found in marks.items():
        if len({line.page for line in found}) >= max(2, pages / 4):
            is_only_here = isinstance(mark, str) and texts[mark] == len(found)
            running.update(found[1:] if is_only_here else found)
    return [line for line in lines if line not in running]


def _table(lines: list[Line], start: int) -> tuple[list[list[Cell]], int]:
    """The rows that begin at `start` with their cells under one another, and where they end."""
    head = lines[start]
    if len(head.cells) < 2 or starts_item(head.text):
        return [], start + 1
    rows, end = [[[(f" {text}", head.page)] for _, text in head.cells]], start + 1
    while end < len(lines):
        line, above = lines[end], lines[end - 1]
        columns = [_column(head, left) for left, _ in line.cells]
        in_columns = len(set(columns)) == len(columns) and line.size < 1.1 * head.size
        if not in_columns or (line.page == above.page and above.y - line.y > 3.5 * line.size):
            break
        if len(columns) > 1 and columns[0] == 0:
            rows.append([[] for _ in head.cells])
        elif columns == [0] and line.right > head.cells[1][0]:
            break  # prose again; anything else is the next line of a cell
        for column, (_, text) in zip(columns, line.cells, strict=True):
            rows[-1][column].append((f" {text}", line.page))
        end += 1
    if len(rows) < 3 - head.bold:
        return [], max(end - 1, start + 1)
    texts = [[[text for text, _ in cell] for cell in row] for row in rows]
    rows[1:] = [
        row for row, text in zip(rows, texts, strict=True) if text != texts[0]
    ]  # a new page
    return [[[Block.of(cell)] if cell else [] for cell in row] for row in rows], end


def _column(head: Line, left: float) -> int:
    """The column whose heading begins nearest."""
    return min(range(len(head.cells)), key=lambda column: abs(head.cells[column][0] - left))


class _Layout:
    """What is usual in one document: its type size, and its lines' spacing."""

    def __init__(self, lines: list[Line], body: float) -> None:
        self._body = body
        self._joiner = Joiner("\n".join(line.text for line in lines))
        steps = Counter(
            round((a.y - b.y) / body, 1)
            for a, b in itertools.pairwise(lines)
            if a.size == b.size == body and 0.9 < (a.y - b.y) / body < 2.6
        )
        self._spacing = steps.most_common(1)[0][0] if steps else 1.2
        larger = sorted({round(line.size) for line in lines if line.size > 1.1 * body})[::-1]
        if lines[-1].page > _LEAFLET:  # of what is only on the cover, the title alone is a heading
            inside = {round(line.size) for line in lines if line.page > 1}
            larger = larger[:1] + [size for size in larger[1:] if size in inside]
        self._levels = {size: level for level, size in enumerate(larger, 1)}

    def paragraphs(self, lines: list[Line]) -> Iterator[Block]:
        pieces: list[tuple[str, int]] = []
        for at, line in enumerate(lines):
            following = lines[at + 1] if at + 1 < len(lines) else None
            near = lines[max(at - 8, 0) : at + 9]
            if following and not self._parted(line, following):
                if self._wraps(line, following, near):
                    pieces.append((self._joiner.continued(line.text, following.text), line.page))
                    continue
                if not _SENTENCE_END.search(line.text):
                    pieces.append((line.text + "\n", line.page))
                    continue
            block, pieces = Block.of([*pieces, (line.text, line.page)]), []
            block.level = self._level(line, block.text)
            if block.level > len(self._levels) and block.text[0].islower():  # a bold `option`
                block.level, block.term = 0, True
            yield block

    def _parted(self, line: Line, following: Line) -> bool:
        """By a change of type, or by space. A new page or column goes on with the paragraph."""
        if abs(line.size - following.size) > 0.15 * line.size:
            return True
        if line.bold != following.bold and not following.text[0].islower():
            return True
        drop = line.y - following.y
        return line.page == following.page and drop > (self._spacing + 0.25) * line.size

    def _wraps(self, line: Line, following: Line, near: list[Line]) -> bool:
        """Whether the next line's first word would not have fitted on this one."""
        if starts_item(following.text) or are_fields(line.text, following.text):
            return False
        if following.text[0].islower() and len(line.text) > 25 and line.text[-1] != ".":
            return True
        rights = sorted(o.right for o in near if o.page == line.page and o.left <= line.right)
        margin = rights[-1 - len(rights) // 8] if rights else line.right  # one may stick out
        word = following.text.split()[0]
        is_full = line.right + (len(word) + 2) * 0.6 * line.size > margin
        is_indented = 0.8 < (following.left - line.left) / line.size < 5
        return is_full and not (is_indented and _SENTENCE_END.search(line.text))

    def _level(self, line: Line, text: str) -> int:
        if len(text) > _HEADING or not any(map(str.isalpha, text)):
            return 0
        if line.size > 1.1 * self._body:
            return self._levels.get(round(line.size), 0)
        is_heading = line.bold and line.size >= self._body and text[-1] not in ".,;"
        return len(self._levels) + 1 if is_heading else 0
