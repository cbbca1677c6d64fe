"""Reading and checking a run's inputs, before anything is written or a framework starts."""

import hashlib
from dataclasses import dataclass

from qa_zoo.config.settings import Config, check_stages
from qa_zoo.data.examples import Example
from qa_zoo.data.splits import checksum, read_splits
from qa_zoo.errors import InputError
from qa_zoo.storage.runs import Run
from qa_zoo.storage.tensors import Arrays
from qa_zoo.system.files import user_path
from qa_zoo.text.vocabulary import Vocabulary
from qa_zoo.training import folder
from qa_zoo.training.batches import SoftTargets
from qa_zoo.training.inputs import fine_tuning_config, starting_point
from qa_zoo.training.teacher import Teacher


@dataclass
class Plan:
    run: Run
    train: list[Example]
    dev: list[Example]
    vocabulary: Vocabulary
    first_weights: Arrays  # the frozen table, and the weights of a run to fine-tune
    soft_targets: SoftTargets | None = None


def make_plan(config: Config, claim_folder: bool = True) -> Plan:
    """The cheapest checks come first. Without `claim_folder`, the run folder is not looked at."""
    source = Run.open(config.init_from) if config.init_from else None
    if source:
        source.check_single("fine-tune")
    check_stages(source.config if source else config)
    teacher = Teacher(config.teacher) if config.teacher else None
    name = f"{source.config.model}_fine_tuned" if source else config.model
    path = user_path(config.run_dir or f"checkpoints/{name}")
    if claim_folder and config.strategy != "multi_worker":  # there, the chief may hold the lock
        folder.check_available(path)
    if claim_folder and not source:  # fine-tuning's settings depend on the data
        config = folder.as_begun(config, path)
        folder.check(Run(path, config, {}))
    train, dev = read_splits(config.train_file, config.dev_file, config.strict)
    if config.patience and not dev:
        raise InputError("--patience needs dev scores, and there is no dev data")
    data = {"train_file": checksum(train), "dev_file": checksum(dev), "init_from": ""}
    if teacher:
        data["teacher"] = teacher.digest
    first_weights: Arrays = {}
    if source:
        config = fine_tuning_config(config, source, train)
        first_weights = source.weights()
        data["init_from"] = hashlib.sha256(source.weights_file().read_bytes()).hexdigest()
    abstains = any(e.answers == () for e in train) or bool(source and source.config.no_answer)
    config = config.replace(no_answer=abstains)
    if claim_folder:
        folder.check(Run(path, config, data))

    if source:
        vocabulary = source.vocabulary()
    else:
        config, vocabulary, first_weights = starting_point(config, train)
    soft_targets = teacher.soft_targets if teacher else None
    return Plan(Run(path, config, data), train, dev, vocabulary, first_weights, soft_targets)
