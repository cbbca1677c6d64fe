"""Distillation (Hinton et al., 2015): a teacher's probabilities, computed once and cached."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from qa_zoo.answering.decoding import log_total
from qa_zoo.answering.loading import open_model
from qa_zoo.data.examples import Example
from qa_zoo.data.splits import checksum
from qa_zoo.errors import InputError
from qa_zoo.storage.runs import Run
from qa_zoo.storage.tensors import read_arrays, write_arrays
from qa_zoo.system.console import say
from qa_zoo.system.files import cache_dir, naming

KEPT = 12  # of each distribution's tokens, which hold nearly all of it
_CACHE_VERSION = 1


class Teacher:
    """`digest` stands for all that decides its answers."""

    def __init__(self, source: str) -> None:
        self._run = run = Run.open(source)
        run.check_task("read")
        digest = hashlib.sha256(repr(run.ensemble).encode())
        for member in run.members() or [run]:
            for path in member.trained_files():
                with naming(path):
                    digest.update(path.read_bytes())
        self.digest = digest.hexdigest()

    def soft_targets(self, examples: Sequence[Example]) -> np.ndarray:
        """(examples, start or end, `KEPT`, 2): a token's first or last character, and its
        probability. Characters suit a student of any tokenizer."""
        key = hashlib.sha256(f"{_CACHE_VERSION} {self.digest} {checksum(examples)}".encode())
        path = cache_dir() / "teachers" / f"{key.hexdigest()[:32]}.safetensors"
        with suppress(InputError, KeyError):  # not there, or damaged
            return read_arrays(path)[0]["targets"]
        say(f"The teacher reads {len(examples):,} questions, once.")
        targets = np.zeros((len(examples), 2, KEPT, 2), np.float32)
        pairs = ((example.question, example.context) for example in examples)
        for target, read in zip(targets, open_model(self._run).logits(pairs), strict=True):
            for side, logits in enumerate((read.start, read.end) if len(read.spans) else ()):
                best = np.argsort(-logits)[:KEPT]
                target[side, : len(best), 0] = read.spans[best, side] - side
                target[side, : len(best), 1] = np.exp(logits[best] - log_total(logits))
        write_arrays(path, {"targets": targets})
        return targets
