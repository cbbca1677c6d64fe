"""Distillation (Hinton et al., 2015): a reader's probabilities, and a ranker's scores."""

import functools
import hashlib
import operator
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from qa_zoo.answering.decoding import log_total
from qa_zoo.answering.inference import Engine, Model
from qa_zoo.answering.loading import open_engine, open_model
from qa_zoo.config import Settings
from qa_zoo.data.examples import Example
from qa_zoo.data.splits import checksum
from qa_zoo.errors import InputError
from qa_zoo.storage.runs import Run
from qa_zoo.storage.tensors import Arrays, read_arrays, write_arrays
from qa_zoo.system.console import say
from qa_zoo.system.files import cache_dir
from qa_zoo.text.features import Batch
from qa_zoo.text.preprocessors import input_shapes
from qa_zoo.text.vocabulary import Vocabulary

KEPT = 12  # of each distribution's tokens, which hold nearly all of it
SCORE_HEAD = ("score_hidden/", "score/")  # how the names of its weights begin
_PART = 4000  # questions
_CACHE_VERSION = 2


class Teacher:
    """`digest` stands for all that decides its answers."""

    def __init__(self, source: str) -> None:
        self._run = run = Run.open(source)
        run.check_task("read")
        self.digest = run.digest()

    def soft_targets(self, examples: Sequence[Example]) -> np.ndarray:
        """(examples, start or end, `KEPT` + 1, 2): a token's first or last character, and its
        probability. Characters suit a student of any tokenizer. The last entry is "no answer",
        which has probability 0 with a teacher that knows of none.

        Each part is cached as it is done, so a pass that was stopped goes on from there.
        """
        parts, model = [], None
        for first in range(0, len(examples), _PART):
            part = examples[first : first + _PART]
            key = hashlib.sha256(f"{_CACHE_VERSION} {self.digest} {checksum(part)}".encode())
            path = cache_dir() / "teachers" / f"{key.hexdigest()[:32]}.safetensors"
            with suppress(InputError, KeyError):  # not there, or damaged
                parts.append(read_arrays(path)[0]["targets"])
                continue
            say(f"The teacher reads questions {first + 1:,} on, of {len(examples):,}, once.")
            model = model or open_model(self._run)
            parts.append(_targets(model, part))
            write_arrays(path, {"targets": parts[-1]})
        return np.concatenate(parts)


class RankTeacher:
    """A ranker, or a reader that ranks. It scores the very pieces that its student is given, since
    windows and distractors are drawn anew in each epoch."""

    def __init__(self, source: str) -> None:
        self._source, self._run = source, Run.open(source)
        self._run.check_single("learn ranking from")
        if not self._run.config.ranks:
            self._run.check_task("rank")
        self.digest = self._run.digest()

    def first_head(self, student: Settings, vocabulary: Vocabulary) -> Arrays:
        """Its own head, if that fits the student. Checks that they have the same pieces."""
        if self._run.vocabulary().entries != vocabulary.entries:
            raise InputError(f"--rank_teacher: {self._source} has other word pieces than the model")
        shape = operator.attrgetter("embedding_size", "score_activation")
        if shape(self._run.config) != shape(student):
            return {}
        return {name: x for name, x in self._run.weights().items() if name.startswith(SCORE_HEAD)}

    def score(self, pair: Batch) -> float:
        inputs = {name: pair[name] for name in input_shapes(self._run.config)}
        return float(self._engine(inputs)["score"][0])

    @functools.cached_property
    def _engine(self) -> Engine:
        return open_engine(self._run, None, 1)[0]


def _targets(model: Model, examples: Sequence[Example]) -> np.ndarray:
    targets = np.zeros((len(examples), 2, KEPT + 1, 2), np.float32)
    none = 0.0 if model.policy.can_abstain else -np.inf
    pairs = ((example.question, example.context) for example in examples)
    for target, read in zip(targets, model.logits(pairs), strict=True):
        for side, logits in enumerate((read.start, read.end) if len(read.spans) else ()):
            best, total = np.argsort(-logits)[:KEPT], log_total(np.append(logits, none))
            target[side, : len(best), 0] = read.spans[best, side] - side
            target[side, : len(best), 1] = np.exp(logits[best] - total)
            target[side, -1, 1] = np.exp(none - total)
    return targets
