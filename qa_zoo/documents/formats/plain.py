"""Plain text, with the structure that people type: underlines, numbers, indents and columns."""

import itertools
import re
from collections.abc import Iterator

from qa_zoo.documents.blocks import Block, Document
from qa_zoo.documents.formats.tables import Cell, table_blocks
from qa_zoo.documents.formats.wrapping import Joiner, are_fields, starts_item
from qa_zoo.errors import InputError
from qa_zoo.system.files import decode

Lines = list[tuple[str, int]]  # each with its number

_RULE = re.compile(r"[-=~*^#_+|:\s\u2500-\u257f]{3,}")
_NUMBERED = re.compile(r"(?:Chapter |Appendix )?(\d{1,2}(?:\.\d+)*|[A-Z](?:\.\d+)+)\.? [A-Z]")
# "4. Grant of License. You may...": a heading that runs into its paragraph.
_CLAUSE = re.compile(r"\d{1,2}(?:\.\d+)*\. [A-Z]\w+(?: (?:[A-Z]\w*|[a-z]{1,4})){0,7}\. (?=[A-Z])")
_HASHES = re.compile(r"(#{1,6}) +")
_TERMINAL = re.compile(r"\x1b\[[\d;]*[mK]|.\x08")  # colours, and the overstriking of `man`
_BAR = re.compile(r"[|\u2502]")
_HEADING = 80  # characters at most
_WIDEST = 200  # longer lines are whole paragraphs


def as_text(content: bytes) -> str:
    """UTF-8, with every kind of line end as a line feed, and no codes for a terminal."""
    text = decode(content)
    if "\x00" in text:
        raise InputError("is not text: it holds NUL bytes, as a program or UTF-16 does")
    return _TERMINAL.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def read(content: bytes) -> Document:
    text = as_text(content)
    lines = [(line.rstrip().expandtabs(), n) for n, line in enumerate(text.split("\n"), 1)]
    lengths = sorted(len(line) for line, _ in lines if line) or [0]
    width, joiner = lengths[len(lengths) * 9 // 10], Joiner(text)
    underlines: dict[str, int] = {}
    blocks: list[Block] = []
    for filled, group in itertools.groupby(lines, lambda line: bool(line[0])):
        if filled:
            blocks += _blocks(list(group), width, joiner, underlines)
    first = blocks[0].text.partition("\n")[0] if blocks else ""
    return Document(blocks, "line", first if len(first) <= _HEADING and first[-1:] != "." else "")


def _blocks(
    lines: Lines, width: int, joiner: Joiner, underlines: dict[str, int]
) -> Iterator[Block]:
    """The lines between two blank ones. `underlines` ranks each kind by its first use."""
    if rows := _table(lines):
        yield from table_blocks(rows, 1)
        return
    rest = [line for line in lines if not _RULE.fullmatch(line[0])]
    if not rest:
        return
    first, number = rest[0]
    after = next((line for line, n in lines if n == number + 1), "")
    level = 0
    if len(first.strip()) <= _HEADING:
        if _RULE.fullmatch(after):
            level = underlines.setdefault(after.strip()[0], len(underlines) + 1)
        elif hashes := _HASHES.match(first):
            level, first = len(hashes[1]) * (not after.startswith("#")), first[hashes.end() :]
        elif _indent(after) > _indent(first) and not _wraps(first, after, width):
            level = _heading_level(first.strip())  # as in a manual page
    if level:
        yield Block.of([(first, number)], level)
        rest = rest[1:]
    pieces = []
    for (line, number), (following, _) in itertools.pairwise([*rest, ("", 0)]):
        wraps = following and _wraps(line, following, width)
        pieces.append(((joiner.continued(line, following) if wraps else line + "\n"), number))
    block = Block.of((piece.lstrip(), number) for piece, number in pieces)
    if clause := _CLAUSE.match(block.text):
        heading = block.part(0, clause.end() - 1)
        yield Block(heading.text, heading.places, _heading_level(heading.text))
        block = block.part(clause.end(), len(block.text))
    elif block.text:
        block.level = _heading_level(block.text)
    yield block


def _heading_level(text: str) -> int:
    """For text that stands alone: numbered like "2.1 Scope", or in capitals. Else 0."""
    if text[-1] in ",;:" or len(text) > 3 * _HEADING or "\n" in text:
        return 0
    if not (numbered := _NUMBERED.match(text)):
        return int(text.isupper() and text[-1] != "." and 3 < len(text) <= _HEADING)
    depth, words = numbered[1].count("."), text.split()
    is_short = len(words) <= 12 and (text[-1] != "." or _is_title(words))
    return 2 + depth if is_short or (depth and text[-1] != ".") else 0


def _is_title(words: list[str]) -> bool:
    return not any(word.islower() and len(word) > 4 for word in words)


def _wraps(line: str, following: str, width: int) -> bool:
    if starts_item(following) or are_fields(line, following) or len(line) > _WIDEST:
        return False
    word = following.split()[0]
    was_full = len(line) + 1 + len(word) >= 0.8 * width
    return len(line) >= 25 and (was_full or (word.islower() and len(line) > width / 2))


def _table(lines: Lines) -> list[list[Cell]]:
    """Columns between bars, or set off by spaces, under a row of headings and a rule."""
    ruled = [bool(_RULE.fullmatch(line)) for line, _ in lines]
    texts = [line for line, is_rule in zip(lines, ruled, strict=True) if not is_rule]
    if len(texts) < 2 or not any(ruled[ruled.index(False) :][:4]):
        return []
    boxed = all(_BAR.search(line) for line, _ in texts)
    split = _BAR.split if boxed else re.compile(r"\s{2,}").split
    table = [[(cell, n) for cell in split(line.strip())] for line, n in texts]
    if len(table[0]) < 2 or any(len(row) != len(table[0]) for row in table):
        return []
    # Where rules part the rows, the lines between two rules are one row.
    sizes = [len(list(run)) for is_rule, run in itertools.groupby(ruled) if not is_rule]
    if len(sizes) <= 2:
        sizes = [sizes[0]] + [1] * sum(sizes[1:])
    rows, remaining = [], iter(table)
    for size in sizes:
        columns = zip(*itertools.islice(remaining, size), strict=True)
        cells = [Block.of((f"{text} ", n) for text, n in column) for column in columns]
        rows.append([[cell] if cell.text else [] for cell in cells])
    return rows


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
