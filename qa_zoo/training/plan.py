"""Reading and checking a run's inputs, before anything is written or a framework starts."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from qa_zoo.config import Config, Settings
from qa_zoo.config.settings import TEACHERS, recipe
from qa_zoo.data.downloads import VECTORS
from qa_zoo.data.examples import Example
from qa_zoo.data.splits import checksum, read_splits
from qa_zoo.errors import InputError
from qa_zoo.storage.runs import Run
from qa_zoo.storage.sources import is_name
from qa_zoo.storage.tensors import Arrays
from qa_zoo.system.console import say
from qa_zoo.system.files import user_path
from qa_zoo.text.preprocessors import Preprocessor, make_preprocessor
from qa_zoo.text.vocabulary import Vocabulary
from qa_zoo.training import folder
from qa_zoo.training.batches import RankTargets, SoftTargets
from qa_zoo.training.inputs import fine_tuning_settings, open_source, starting_point
from qa_zoo.training.teacher import SCORE_HEAD, RankTeacher, Teacher

if TYPE_CHECKING:
    from qa_zoo.training.step import Step


@dataclass
class Plan:
    run: Run
    train: list[Example]
    dev: list[Example]
    preprocessor: Preprocessor
    first_weights: Arrays  # the frozen table, and the weights of a run to fine-tune
    soft_targets: SoftTargets | None = None
    rank_targets: RankTargets | None = None
    held_out: list[Example] = field(default_factory=list)
    source: Run | None = None  # of a fine-tune that has not begun
    make_step: "Callable[..., Step] | None" = None  # for a recipe with a loss of its own

    @property
    def calibrating(self) -> list[Example]:
        return self.held_out or self.dev


class _Inputs:
    """A run's teachers and examples, and the checksum of each."""

    def __init__(self, config: Config | Settings) -> None:
        self.teacher = Teacher(config.teacher) if config.teacher else None
        self.ranker = RankTeacher(config.rank_teacher) if config.rank_teacher else None
        self.train, self.dev, self.held_out = read_splits(config)
        if config.patience and not self.dev:
            raise InputError("--patience needs dev scores, and there is no dev data")
        self.data = {"train_file": checksum(self.train), "dev_file": checksum(self.dev)}
        teachers = zip(TEACHERS, (self.teacher, self.ranker), strict=True)
        self.data |= {"init_from": ""} | {name: x.digest for name, x in teachers if x}

    def plan(
        self, run: Run, vocabulary: Vocabulary, weights: Arrays, source: Run | None = None
    ) -> Plan:
        return Plan(
            run,
            self.train,
            self.dev,
            make_preprocessor(run.config, vocabulary),
            weights,
            self.teacher.soft_targets if self.teacher else None,
            self.ranker.score if self.ranker else None,
            self.held_out,
            source,
        )


def make_plan(config: Config, claim_folder: bool = True) -> Plan:
    """The cheapest checks come first. Without `claim_folder`, the run folder is not looked at."""
    path = user_path(config.run_dir or _default_folder(config))
    if claim_folder:
        if config.strategy != "multi_worker":  # there, the chief may hold the lock
            folder.check_available(path)
        if begun := folder.begun(path):
            return _resumed(config, begun)
    source = open_source(config.init_from) if config.init_from else None
    (source.config if source else config.resolve()).check_stages()
    if source and source.config.ranks:
        config = _taught_by_source(config)
    inputs = _Inputs(config)
    train, data = inputs.train, inputs.data
    if source:
        data["init_from"] = _digest(source)
        settings = fine_tuning_settings(config, source, train)
        vocabulary, weights = source.vocabulary(), source.weights()
    else:
        settings, vocabulary, weights = starting_point(config, train)
    abstains = any(e.answers == () for e in train) or bool(source and source.config.no_answer)
    abstains |= settings.near_misses > 0
    settings = settings.replace(no_answer=abstains, ranks=bool(inputs.ranker))
    if inputs.ranker:
        weights = inputs.ranker.first_head(settings, vocabulary) | weights
    else:
        weights = {name: x for name, x in weights.items() if not name.startswith(SCORE_HEAD)}
    return inputs.plan(Run(path, settings, data), vocabulary, weights, source)


def _taught_by_source(config: Config) -> Config:
    """Without a teacher, a source's ranking score would go astray as its encoder moves."""
    return Config(**{"rank_teacher": config.init_from, **config.given})


def _resumed(config: Config, begun: Run) -> Plan:
    """What the user did not name comes from the folder. So a run outlives a change of the presets,
    and of the shipped readers or hub models that it began from or learns from."""
    if config.init_from and begun.config.rank_teacher == begun.config.init_from != "":
        config = _taught_by_source(config)  # which may have moved
    settings = folder.resumed_settings(config, begun)
    settings.check_stages()
    inputs = _Inputs(settings)
    train, data = inputs.train, inputs.data
    data["init_from"] = begun.data.get("init_from", "")
    if _may_differ(config, begun, "init_from"):
        data["init_from"] = config.init_from and _digest(open_source(config.init_from))
    for setting in TEACHERS:
        name, digest = getattr(settings, setting), begun.data.get(setting)
        if is_name(name) and name == getattr(begun.config, setting) and data[setting] != digest:
            say(f"{name} has changed since this run began, and teaches the rest as it is now.")
            data[setting] = begun.data[setting]
    folder.check(run := Run(begun.path, settings, data))
    resized = config.given.get("embedding_size", settings.embedding_size) != settings.embedding_size
    if not settings.init_from and (resized or _may_differ(config, begun, "word_vectors")):
        asked = Config(**{**recipe(settings), **config.given})
        _, vocabulary, weights = starting_point(asked, train)  # for `folder.prepare` to compare
    else:
        vocabulary, weights = begun.vocabulary(), begun.vectors()
    return inputs.plan(run, vocabulary, weights)


def _may_differ(config: Config, begun: Run, setting: str) -> bool:
    """A source that is named anew, or that lies on this disk, is compared by its content."""
    if (source := config.given.get(setting)) is None:
        return False
    same = source == getattr(begun.config, setting)
    return not (same and (is_name(source) or source in ("", "none", *VECTORS)))


def _default_folder(config: Config) -> str:
    if config.init_from:
        return f"checkpoints/{open_source(config.init_from).config.model}_fine_tuned"
    return f"checkpoints/{config.model}"


def _digest(source: Run) -> str:
    with source.weights_file().open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
