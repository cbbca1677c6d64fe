"""Writes questions on tables as SQuAD JSON, with each table under its names, as `ask` reads it.

    python recipes/table_rows.py tatqa.jsonl.gz wtq.jsonl.gz aitqa.jsonl.gz --output=tables.json

Each line of a source has an `id`, a `question`, its `document`, that document's `title` and
`headings`, and a `context` with one "Column: value; Column: value" line for each of the table's
rows. `answer` is the answer's range of characters. Lines where it is null are left out.
"""

import argparse
from pathlib import Path

from qa_zoo.data.examples import Example, Gold
from qa_zoo.data.formats.squad import to_squad
from qa_zoo.system.files import parse_json, read_text
from qa_zoo.system.writing import write_json


def to_example(row):
    names = [name for name in (row["title"], *row["headings"]) if name]
    lead = "".join(f"{name}\n\n" for name in names[-2:])
    start, end = row["answer"]
    gold = Gold(row["context"][start:end], len(lead) + start)
    return Example(row["id"], row["question"], lead + row["context"], (gold,), row["document"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--output", type=Path, required=True)
    arguments = parser.parse_args()
    rows = (row for source in arguments.sources for _, row in parse_json(read_text(source)))
    examples = [to_example(row) for row in rows if row["answer"]]
    write_json(arguments.output, to_squad(examples))
    print(f"{arguments.output}: {len(examples):,} questions")


if __name__ == "__main__":
    main()
