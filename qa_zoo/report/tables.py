"""Rows of values as a table. In every format, a cell's text stays text."""

import csv
import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from qa_zoo.console import one_line

FORMATS = ("text", "markdown", "csv", "json")

Rows = Sequence[Mapping[str, Any]]

_HEADINGS = {
    "exact_match": "EM",
    "f1": "F1",
    "paper_exact_match": "paper EM",
    "paper_f1": "paper F1",
    "paper_split": "paper split",
    "training_examples": "examples",
    "training_minutes": "minutes",
    "invalid_spans": "invalid spans (%)",
}
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$!@:]|(?<![^\W_])_|_(?![^\W_])")


def print_table(rows: Rows, form: str = "text") -> None:
    """CSV and JSON keep the keys and full precision; text and Markdown are for reading."""
    if form == "json":
        print(json.dumps(rows, ensure_ascii=False, indent=1))
    elif form == "csv":
        writer = csv.DictWriter(sys.stdout, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows({key: _inert(value) for key, value in row.items()} for row in rows)
    else:
        print(_aligned(rows, markdown=form == "markdown"))


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe makes it text."""
    if isinstance(value, str):
        value = one_line(value)
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return value


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
    return one_line(str(value))


def _aligned(rows: Rows, markdown: bool) -> str:
    columns = []
    for key in rows[0]:
        cells = [_cell(_HEADINGS.get(key, key)), *(_cell(row[key]) for row in rows)]
        if markdown:
            cells = [_MARKDOWN_SYNTAX.sub(r"\\\g<0>", cell) for cell in cells]
        right = any(type(row[key]) is int or isinstance(row[key], float) for row in rows)
        width = max(3, *map(cell_len, cells))
        cells.insert(1, "-" * (width - 1) + (":" if markdown and right else "-"))
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        columns.append([g + c if right else c + g for c, g in zip(cells, gaps, strict=True)])
    lines = zip(*columns, strict=True)
    if markdown:
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n".join("  ".join(line).rstrip() for line in lines)
