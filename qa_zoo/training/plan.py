"""Reading and checking a run's inputs, before anything is written or a framework starts."""

import hashlib
from dataclasses import dataclass

from qa_zoo.config import Config, given_settings
from qa_zoo.data.examples import Example
from qa_zoo.data.files import user_path
from qa_zoo.data.splits import checksum, read_splits
from qa_zoo.data.vocabulary import Vocabulary
from qa_zoo.errors import InputError
from qa_zoo.runs import TABLE, Run
from qa_zoo.tensors import Arrays
from qa_zoo.training import folder
from qa_zoo.training.inputs import fine_tuning_config, word_vectors


@dataclass
class Plan:
    run: Run
    train: list[Example]
    dev: list[Example]
    vocabulary: Vocabulary
    first_weights: Arrays  # the frozen table, and the weights of a run to fine-tune


def make_plan(config: Config) -> Plan:
    """The cheapest checks come first."""
    source = Run.open(config.init_from) if config.init_from else None
    name = f"{source.config.model}_fine_tuned" if source else config.model
    path = user_path(config.run_dir or f"checkpoints/{name}")
    if config.strategy != "multi_worker":  # there, the chief may hold the lock already
        folder.check_available(path)
    if not source:  # fine-tuning's settings depend on the data
        folder.check(Run(path, config, {}))
    train, dev = read_splits(config.train_file, config.dev_file, config.strict)
    if config.patience and not dev:
        raise InputError("--patience needs dev scores, and there is no dev data")
    data = {"train_file": checksum(train), "dev_file": checksum(dev), "init_from": ""}
    first_weights: Arrays = {}
    if source:
        config = fine_tuning_config(config, source, train)
        first_weights = source.weights()
        data["init_from"] = hashlib.sha256(source.weights_file().read_bytes()).hexdigest()
    abstains = any(e.answers == () for e in train) or bool(source and source.config.no_answer)
    config = config.replace(no_answer=abstains)
    folder.check(Run(path, config, data))

    if source:
        vocabulary = source.vocabulary()
    else:
        vocabulary, table = word_vectors(config, train)
        config = config.replace(vocabulary_size=len(vocabulary), word_pieces=vocabulary.has_pieces)
        if table is not None:
            size = given_settings(config).get("embedding_size", table.shape[1])
            if size != table.shape[1] and not vocabulary.has_pieces:
                raise InputError(
                    f"--embedding_size is {size}, but {config.word_vectors} has "
                    f"{table.shape[1]} dimensions; choose other --word_vectors"
                )
            config, first_weights = config.replace(embedding_size=table.shape[1]), {TABLE: table}
    return Plan(Run(path, config, data), train, dev, vocabulary, first_weights)
