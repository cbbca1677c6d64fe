"""A table as one block a row, in which each value follows its column's heading."""

import re
from collections.abc import Iterator, Sequence

from qa_zoo.documents.blocks import Block

Cell = list[Block]
Row = Sequence[Cell]

MOST_COLUMNS = 100  # that one cell can span
_MOST_HEADING_ROWS = 4
_LABEL = 80  # characters in a column's heading
_NUMBER = re.compile(r"[\W\d]*")


def table_blocks(rows: Sequence[Row], heading_rows: int = 0) -> Iterator[Block]:
    """`heading_rows` is how many rows the file marks as headings. A merged cell is the same list
    in each place that it covers."""
    rows = [row for row in rows if any(row)]
    if any(block.level for row in rows for cell in row for block in cell):  # it lays out a page
        yield from (block for cell in _once(c for row in rows for c in row) for block in cell)
        return
    if not heading_rows and len(rows) > 1 and len(rows[0]) > 2:
        texts = [_text(cell).text for cell in rows[0]]
        heading_rows = int(not any(_NUMBER.fullmatch(text) for text in texts[1:]))
    heads = rows[:heading_rows] if heading_rows <= _MOST_HEADING_ROWS else []
    if len(heads) == len(rows) or any(_size(cell) > _LABEL for row in heads for cell in row):
        heads = []
    if heads and len(_once(heads[0])) == 1:  # a caption across the top
        yield _text(heads[0][0])
        rows, heads = rows[1:], heads[1:]
    labels = [
        " ".join(_text(cell).text for cell in _once(r[column] for r in heads if column < len(r)))
        for column in range(max(map(len, heads), default=0))
    ]
    used: set[int] = set()
    for row in rows[len(heads) :]:
        # A short cell that spans rows is read with each, and a long one with the first.
        cells = [cell for cell in _once(row) if id(cell) not in used or _size(cell) <= _LABEL]
        used.update(map(id, cells))
        label_of = {id(cell): label for cell, label in reversed([*zip(row, labels, strict=False)])}
        if len(cells) == 1:
            yield from cells[0]
        elif labels:
            named = (_labelled(label_of.get(id(cell), ""), _text(cell)) for cell in cells)
            yield Block.joined(named, "; ")
        elif len(cells) == 2:
            name, value = map(_text, cells)
            yield Block.joined([name, value], " " if name.text.endswith(":") else ": ")
        else:
            yield Block.joined(map(_text, cells), "; ")


def _once(cells: Row | Iterator[Cell]) -> list[Cell]:
    return list({id(cell): cell for cell in cells if cell}.values())


def _text(cell: Cell) -> Block:
    block = Block.joined(cell, " ")
    return Block(block.text.replace("\n", " "), block.places)


def _size(cell: Cell) -> int:
    return sum(len(block.text) for block in cell[: _LABEL + 1])


def _labelled(label: str, value: Block) -> Block:
    return Block.joined([Block.of([(label.removesuffix(":"), value.place(0))]), value], ": ")
