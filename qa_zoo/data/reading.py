"""The one reader behind every command: a file in any supported format becomes examples."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from qa_zoo.data.examples import Example
from qa_zoo.data.formats import parquet
from qa_zoo.data.formats.answers import read_answers
from qa_zoo.data.formats.fields import as_text, unexpected
from qa_zoo.data.formats.squad import Record, json_records, to_squad
from qa_zoo.data.formats.tables import table_records
from qa_zoo.errors import InputError
from qa_zoo.system.files import (
    check_regular,
    decode,
    naming,
    parse_json,
    read_bytes,
    read_text,
    refuse_document,
)
from qa_zoo.system.limits import check_context, check_question
from qa_zoo.system.writing import write_json

__all__ = [
    "Dataset",
    "Finding",
    "read_data",
    "read_predictions",
    "read_text",
    "to_squad",
    "write_json",
]

_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]])')
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


@dataclass(frozen=True, slots=True)
class Finding:
    """What was wrong with one question's labels."""

    id: str
    reason: str


@dataclass(frozen=True, slots=True)
class Dataset:
    """A file's questions, all of them, in order.

    `repaired` lists those with an offset that was put right. `dropped` lists those with an answer
    that is not in the context: it stays in `examples`, with no start, for evaluation.
    """

    examples: list[Example]
    repaired: list[Finding] = field(default_factory=list)
    dropped: list[Finding] = field(default_factory=list)

    def summary(self) -> str | None:
        """One line that counts the repairs and drops, or None if there are none."""
        counts = []
        if self.repaired:
            counts.append(f"{len(self.repaired):,} repaired (answer not where the label says)")
        if self.dropped:
            counts.append(
                f"{len(self.dropped):,} dropped from training (answer not in the context)"
            )
        if not counts:
            return None
        return f"Of {len(self.examples):,} questions, {' and '.join(counts)}."


def read_data(path: str | Path, *, strict: bool = False) -> Dataset:
    """Read SQuAD, Hugging Face, MRQA, CSV or TSV data; docs/data.md describes each.

    With `strict`, a label that would be repaired or dropped is an error instead.
    """
    with naming(path):
        dataset = _collect(_records(Path(path)))
        if not dataset.examples:
            raise InputError("holds no questions")
        _check_ids(dataset.examples)
        if strict and (findings := dataset.repaired + dataset.dropped):
            raise InputError(
                f"id {findings[0].id!r}: {findings[0].reason} (--strict refuses labels that need "
                f"repairing or dropping: {len(findings):,} in all)"
            )
    return dataset


def read_predictions(path: str | Path, *, regular: bool = False) -> dict[str, str]:
    """Read predictions in the official format: one JSON object from question id to answer."""
    with naming(path):
        if regular:
            check_regular(path)
        values = parse_json(decode(read_bytes(path)))
        _, predictions = next(values, (1, None))
        if not isinstance(predictions, dict) or next(values, None):
            raise InputError('expected one JSON object of predictions, such as {"id": "answer"}')
        for id_, answer in predictions.items():
            if type(answer) not in (str, int, float):
                raise unexpected(f"the prediction for {id_!r}", answer, 'text ("" for no answer)')
        return {id_: as_text(answer, f"answer to {id_!r}") for id_, answer in predictions.items()}


def _records(path: Path) -> Iterable[Record]:
    """Choose the format by content, as names are often wrong; broken JSON is told by its name."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    content = read_bytes(path)
    if content.startswith(parquet.MAGIC):
        return parquet.parquet_records(content)
    refuse_document(content)
    if suffix in _WORKBOOKS:
        raise InputError('is a workbook; save the sheet as "CSV UTF-8"')
    if content.startswith(b"PK\x03\x04"):
        raise InputError("is a zip archive; unpack it and name the data file")
    text = decode(content)
    if not text or text.isspace():
        raise InputError("is empty")
    if _JSON_START.match(text) or suffix in (".json", ".jsonl", ".ndjson"):
        return json_records(text)
    return table_records(text)


def _collect(records: Iterable[Record]) -> Dataset:
    dataset = Dataset([])
    contexts: dict[str, str] = {}  # so that equal contexts are checked once and stored once
    untitled: dict[int | str, str] = {}
    for number, (place, fields, article) in enumerate(records, 1):
        id_ = ""
        try:
            id_ = as_text(fields.get("id"), "id")
            context = fields.get("context")
            if not isinstance(context, str) or context not in contexts:
                context = check_context(context)
            context = contexts.setdefault(context, context)
            question = check_question(fields.get("question"))
            title = as_text(fields.get("title"), "title")
            answers = read_answers(fields, context)
        except InputError as error:
            record = f"{place} (id {id_!r})" if id_ else place
            raise InputError(f"{record}: {error}") from None

        id_ = id_ or f"question-{number}"
        title = title or untitled.setdefault(article or context, f"article-{len(untitled) + 1}")
        golds = None if answers is None else tuple(answer.gold for answer in answers)
        dataset.examples.append(Example(id_, question, context, golds, title))
        for gold, problem in answers or ():
            if problem:
                _note(dataset.dropped if gold.start is None else dataset.repaired, id_, problem)
    return dataset


def _note(findings: list[Finding], id_: str, reason: str) -> None:
    """Record a question's first problem: the counts are of questions, not of answers."""
    if not findings or findings[-1].id != id_:
        findings.append(Finding(id_, reason))


def _check_ids(examples: list[Example]) -> None:
    counts = Counter(example.id for example in examples)
    if repeated := [repr(id_) for id_, count in counts.items() if count > 1]:
        more = f" and {len(repeated) - 10:,} more" if len(repeated) > 10 else ""
        raise InputError(
            f"duplicate ids {', '.join(repeated[:10])}{more}; expected one question for each id"
        )
