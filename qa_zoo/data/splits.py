"""Reading the examples of a run, and holding some out."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from qa_zoo.data.downloads import resolve_data
from qa_zoo.data.examples import Example
from qa_zoo.data.reading import read_data
from qa_zoo.errors import InputError
from qa_zoo.system.console import say

_HELD_OUT = 0.1
_MOST_HELD_OUT = 2000  # contexts; SQuAD's dev set has about as many


def read_examples(source: str, split: Literal["train", "dev"], strict: bool) -> list[Example]:
    """A file's or a named data set's examples. Repairs, drops and warnings go to stderr."""
    dataset = read_data(resolve_data(source, split), strict=strict)
    for line in filter(None, [dataset.summary(), *dataset.warnings]):
        say(f"{source}: {line}")
    return dataset.examples


def read_labelled(source: str, strict: bool) -> list[Example]:
    examples = read_examples(source, "dev", strict)
    if ids := [example.id for example in examples if example.answers is None]:
        raise InputError(f"{source}: {len(ids):,} questions, the first {ids[0]!r}, have no labels")
    return examples


def read_splits(
    train_files: Sequence[str], dev_file: str, strict: bool
) -> tuple[list[Example], list[Example]]:
    train: list[Example] = []
    for number, source in enumerate(train_files):
        examples = read_examples(source, "train", strict)
        if number:  # ids and article names need only be unique within their file
            examples = [
                replace(e, id=f"{number}:{e.id}", article=f"{number}:{e.article}", file=number)
                for e in examples
            ]
        train += examples
    dev_file = dev_file or next((s for s in ("squad2", "squad") if s in train_files), "")
    if not dev_file:
        return hold_out(train)
    return train, [] if dev_file == "none" else read_labelled(dev_file, strict)


def hold_out(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """Split off a tenth of the labelled contexts, the same ones whatever the run's seed."""
    contexts = list(dict.fromkeys(e.context for e in examples if e.answers is not None))
    if len(contexts) < 2:
        say("There is only one labelled context, so none is held out and there are no dev scores.")
        return examples, []
    count = min(max(1, round(len(contexts) * _HELD_OUT)), _MOST_HELD_OUT)
    held = set(random.Random(0).sample(contexts, count))
    train: list[Example] = []
    dev: list[Example] = []
    for example in examples:
        (dev if example.context in held and example.answers is not None else train).append(example)
    say(f"No --dev_file: holding out {len(dev):,} questions on {count:,} contexts.")
    return train, dev


def checksum(examples: Sequence[Example]) -> str:
    """A digest of the examples' content, which doesn't depend on a file's name or format."""
    digest, context = hashlib.sha256(), None
    for example in examples:
        if example.context != context:
            context = example.context
            digest.update(f"{len(context)}:{context}".encode())
        golds = example.answers and [(gold.text, gold.start) for gold in example.answers]
        digest.update(ascii((example.question, golds)).encode())
    return digest.hexdigest()
