"""What a run starts from: its vocabulary and vectors, or the run that it fine-tunes."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from qa_zoo.config import Config, Settings
from qa_zoo.config.presets import PRESETS
from qa_zoo.config.settings import settings_in
from qa_zoo.data.examples import Example
from qa_zoo.data.vectors.sources import read_vectors
from qa_zoo.errors import InputError
from qa_zoo.importing.checkpoints import read_checkpoint
from qa_zoo.importing.pieces import read_pieces
from qa_zoo.storage.runs import TABLE, Run
from qa_zoo.storage.tensors import Arrays
from qa_zoo.system.hub import local_folder, model_files, names_hub
from qa_zoo.text.features import read_tokens
from qa_zoo.text.tokens import lower, token_spans
from qa_zoo.text.vocabulary import Vocabulary

_MOST_LEARNED_WORDS = 50_000
_INHERITED = (
    "context_length",
    "question_length",
    "dropout",
    "dropout_sites",
    "variational_dropout",
)
_FINE_TUNING: dict[str, Any] = {
    "batch_size": 16,
    "optimizer": "adam",
    "learning_rate": 0.001,
    "schedule": "cosine",
    "warmup": 0.1,
    "epochs": 3,
    "max_steps": 0,
}
_TRANSFORMER_RATE = 0.00005  # the rate of the RNN models would wipe out its pretraining


def starting_point(config: Config, train: Sequence[Example]) -> tuple[Settings, Vocabulary, Arrays]:
    """The settings with the sizes that the vectors settle, the vocabulary and the first weights."""
    settings = config.resolve()
    source, on_hub = settings.word_vectors, _names_encoder(settings.word_vectors)
    if settings.is_transformer:
        if not on_hub:
            raise InputError("a transformer needs --word_vectors=hf:MODEL_ID, or such a folder")
        vocabulary, weights, found = read_checkpoint(source, for_training=True)[:3]
    elif source == "none":
        vocabulary, weights, found = _common_words(settings, train), {}, {}
    else:
        vocabulary, table, commit = _word_vectors(settings)
        size = config.given.get("embedding_size", table.shape[1])
        if size != table.shape[1] and not on_hub:
            raise InputError(
                f"--embedding_size is {size}, but {source} has {table.shape[1]} dimensions; "
                "choose other --word_vectors"
            )
        weights, found = {TABLE: table}, {"embedding_size": table.shape[1], "commit": commit}
    found |= {"vocabulary_size": len(vocabulary), "word_pieces": vocabulary.has_pieces}
    return settings.replace(**found), vocabulary, weights


def _names_encoder(source: str) -> bool:
    return names_hub(source) or local_folder(source) is not None


def _word_vectors(config: Settings) -> tuple[Vocabulary, np.ndarray, str]:
    """The vocabulary, its frozen table, and the commit of a hub model."""
    if _names_encoder(config.word_vectors):
        folder, commit = model_files(config.word_vectors)
        vocabulary, vectors = read_pieces(folder, config.embedding_size)
        unknown = np.ones_like(vectors[0])  # the mean of centred vectors is all rounding error
    else:
        words, vectors = read_vectors(config.word_vectors)
        vocabulary, unknown, commit = Vocabulary(words), vectors.mean(axis=0), ""
    return vocabulary, np.vstack([np.zeros_like(unknown), unknown, vectors]), commit


def _common_words(config: Settings, train: Sequence[Example]) -> Vocabulary:
    """Words met only once stay unknown, so that the unknown word's vector is trained too."""
    counts: Counter[str] = Counter()
    for text in dict.fromkeys(text for e in train for text in (e.context, e.question)):
        counts.update(map(lower, read_tokens(text, config.tokenizer)[0]))
    common = counts.most_common(_MOST_LEARNED_WORDS)
    return Vocabulary([word for word, count in common if count > 1])


def open_source(init_from: str) -> Run:
    source = Run.open(init_from, full_precision=True)
    source.check_task("read")
    source.check_single("fine-tune")
    source.trained_files()
    return source


def fine_tuning_settings(config: Config, source: Run, train: Sequence[Example]) -> Settings:
    """The source's model, with defaults that suit a small data set under the user's settings."""
    given = config.given
    model = {name: getattr(source.config, name) for name in settings_in("model")}
    for name in model.keys() & given.keys():
        if given[name] != model[name]:
            raise InputError(
                f"--{name}={given[name]} conflicts with --init_from, whose {name} is {model[name]}"
            )
    defaults = _FINE_TUNING | {name: getattr(source.config, name) for name in _INHERITED}
    if source.config.is_transformer:
        defaults["learning_rate"] = _TRANSFORMER_RATE

    golds = (gold for example in train for gold in example.answers or ())
    lengths = [len(token_spans(gold.text, source.config.tokenizer)) for gold in golds]
    usual = math.ceil(np.percentile(lengths or [0], 98))
    defaults["max_answer_tokens"] = max(usual, source.config.max_answer_tokens)
    # A long document is mostly windows without the answer, so each gets one to learn from.
    window = given.get("context_length", source.config.context_length)
    is_long = {text: len(text.split()) > window for text in {example.context for example in train}}
    long_share = sum(is_long[example.context] for example in train) / len(train)
    defaults["distractors"] = max(round(long_share, 2), source.config.distractors)
    settings = {**defaults, **given}
    rows = len(train) * (1 + settings["distractors"])
    defaults["eval_every_steps"] = max(20, min(math.ceil(rows / settings["batch_size"]), 1000))
    derived = {name: getattr(source.config, name) for name in settings_in("derived")}
    preset = PRESETS[source.config.model].settings
    return config.resolve({**preset, **defaults, **model, **derived})
