"""Reading and checking a run's inputs, before anything is written or a framework starts."""

import hashlib
from dataclasses import dataclass

from qa_zoo.config import Config, Settings
from qa_zoo.config.settings import recipe
from qa_zoo.data.downloads import VECTORS
from qa_zoo.data.examples import Example
from qa_zoo.data.splits import checksum, read_splits
from qa_zoo.errors import InputError
from qa_zoo.storage.runs import Run
from qa_zoo.storage.sources import is_name
from qa_zoo.storage.tensors import Arrays
from qa_zoo.system.files import user_path
from qa_zoo.text.preprocessors import Preprocessor, make_preprocessor
from qa_zoo.training import folder
from qa_zoo.training.batches import SoftTargets
from qa_zoo.training.inputs import fine_tuning_settings, open_source, starting_point
from qa_zoo.training.teacher import Teacher


@dataclass
class Plan:
    run: Run
    train: list[Example]
    dev: list[Example]
    preprocessor: Preprocessor
    first_weights: Arrays  # the frozen table, and the weights of a run to fine-tune
    soft_targets: SoftTargets | None = None
    source: Run | None = None  # of a fine-tune that has not begun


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
    teacher = Teacher(config.teacher) if config.teacher else None
    train, dev, data = _read_data(config, teacher)
    if source:
        data["init_from"] = _digest(source)
        settings = fine_tuning_settings(config, source, train)
        vocabulary, weights = source.vocabulary(), source.weights()
    else:
        settings, vocabulary, weights = starting_point(config, train)
    abstains = any(e.answers == () for e in train) or bool(source and source.config.no_answer)
    abstains |= settings.near_misses > 0
    run = Run(path, settings.replace(no_answer=abstains), data)
    preprocessor = make_preprocessor(run.config, vocabulary)
    soft_targets = teacher.soft_targets if teacher else None
    return Plan(run, train, dev, preprocessor, weights, soft_targets, source)


def _resumed(config: Config, begun: Run) -> Plan:
    """What the user did not name comes from the folder. So a run outlives a change of the presets,
    and of the shipped reader or hub model that it began from."""
    settings = folder.resumed_settings(config, begun)
    settings.check_stages()
    teacher = Teacher(settings.teacher) if settings.teacher else None
    train, dev, data = _read_data(settings, teacher)
    data["init_from"] = begun.data.get("init_from", "")
    if _may_differ(config, begun, "init_from"):
        data["init_from"] = config.init_from and _digest(open_source(config.init_from))
    folder.check(run := Run(begun.path, settings, data))
    resized = config.given.get("embedding_size", settings.embedding_size) != settings.embedding_size
    if not settings.init_from and (resized or _may_differ(config, begun, "word_vectors")):
        asked = Config(**{**recipe(settings), **config.given})
        _, vocabulary, weights = starting_point(asked, train)  # for `folder.prepare` to compare
    else:
        vocabulary, weights = begun.vocabulary(), begun.vectors()
    preprocessor = make_preprocessor(settings, vocabulary)
    return Plan(run, train, dev, preprocessor, weights, teacher.soft_targets if teacher else None)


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


def _read_data(
    config: Config | Settings, teacher: Teacher | None
) -> tuple[list[Example], list[Example], dict[str, str]]:
    train, dev = read_splits(config.train_file, config.dev_file, config.strict)
    if config.patience and not dev:
        raise InputError("--patience needs dev scores, and there is no dev data")
    data = {"train_file": checksum(train), "dev_file": checksum(dev), "init_from": ""}
    return train, dev, data | ({"teacher": teacher.digest} if teacher else {})
