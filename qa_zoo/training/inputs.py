"""What a run starts from: its vocabulary and vectors, or the run that it fine-tunes."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from qa_zoo.config.settings import Config, given_settings, restore, settings_in
from qa_zoo.data.examples import Example
from qa_zoo.data.vectors.checkpoints import read_checkpoint
from qa_zoo.data.vectors.pieces import names_encoder, read_pieces
from qa_zoo.data.vectors.sources import read_vectors
from qa_zoo.errors import InputError
from qa_zoo.storage.runs import TABLE, Run
from qa_zoo.storage.tensors import Arrays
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
    "short_epochs": 0,
    "average_decay": 0.0,
}
_FINE_TUNING_EPOCHS = 3
_TRANSFORMER_RATE = 0.00005  # the rate of the RNN models would wipe out its pretraining


def starting_point(config: Config, train: Sequence[Example]) -> tuple[Config, Vocabulary, Arrays]:
    """The config with the sizes that its vectors settle, the vocabulary, and the given weights."""
    sizes: dict[str, int] = {}
    weights: Arrays = {}
    if config.encoder == "transformer":
        if not names_encoder(config.word_vectors):
            raise InputError("a transformer needs --word_vectors=hf:MODEL_ID, or such a folder")
        vocabulary, table, weights, sizes, _ = read_checkpoint(config.word_vectors)
        weights[TABLE] = table
    else:
        vocabulary, found = word_vectors(config, train)
        if found is not None:
            size = given_settings(config).get("embedding_size", found.shape[1])
            if size != found.shape[1] and not vocabulary.has_pieces:
                raise InputError(
                    f"--embedding_size is {size}, but {config.word_vectors} has "
                    f"{found.shape[1]} dimensions; choose other --word_vectors"
                )
            sizes, weights = {"embedding_size": found.shape[1]}, {TABLE: found}
    derived = {"vocabulary_size": len(vocabulary), "word_pieces": vocabulary.has_pieces}
    return config.replace(**sizes, **derived), vocabulary, weights


def word_vectors(config: Config, train: Sequence[Example]) -> tuple[Vocabulary, np.ndarray | None]:
    """The vocabulary and its frozen table, which is None when the vectors are to be learned."""
    if config.word_vectors == "none":
        return _common_words(config, train), None
    if names_encoder(config.word_vectors):
        vocabulary, vectors = read_pieces(config.word_vectors, config.embedding_size)
    else:
        words, vectors = read_vectors(config.word_vectors)
        vocabulary = Vocabulary(words)
    padding = np.zeros_like(vectors[:1])
    # Pieces are centred, so their mean would be all rounding error.
    unknown = padding + 1 if vocabulary.has_pieces else vectors.mean(axis=0, keepdims=True)
    return vocabulary, np.concatenate([padding, unknown, vectors])


def _common_words(config: Config, train: Sequence[Example]) -> Vocabulary:
    """Words met only once stay unknown, so that the unknown word's vector is trained too."""
    counts: Counter[str] = Counter()
    for text in dict.fromkeys(text for e in train for text in (e.context, e.question)):
        counts.update(map(lower, read_tokens(text, config.tokenizer)[0]))
    common = counts.most_common(_MOST_LEARNED_WORDS)
    return Vocabulary([word for word, count in common if count > 1])


def fine_tuning_config(config: Config, source: Run, train: Sequence[Example]) -> Config:
    """The source's model, with defaults that suit a small data set under the user's settings."""
    given = given_settings(config)
    model = {name: getattr(source.config, name) for name in settings_in("model")}
    for name in model.keys() & given.keys():
        if given[name] != model[name]:
            raise InputError(
                f"--{name}={given[name]} conflicts with --init_from, whose {name} is {model[name]}"
            )
    defaults = _FINE_TUNING | {name: getattr(source.config, name) for name in _INHERITED}
    if source.config.encoder == "transformer":
        defaults["learning_rate"] = _TRANSFORMER_RATE
    if "max_steps" not in given:
        defaults["epochs"] = _FINE_TUNING_EPOCHS

    golds = (gold for example in train for gold in example.answers or ())
    lengths = [len(token_spans(gold.text, source.config.tokenizer)) for gold in golds]
    usual = math.ceil(np.percentile(lengths or [0], 98))
    defaults["max_answer_tokens"] = max(usual, source.config.max_answer_tokens)
    # A long document is mostly windows without the answer, so each gets one to learn from.
    window = given.get("context_length", source.config.context_length)
    is_long = {text: len(text.split()) > window for text in {example.context for example in train}}
    long_share = sum(is_long[example.context] for example in train) / len(train)
    defaults["distractors"] = max(round(long_share, 2), source.config.distractors)
    settings = defaults | given
    rows = len(train) * (1 + settings["distractors"])
    defaults["eval_every_steps"] = max(20, min(math.ceil(rows / settings["batch_size"]), 1000))
    derived = {name: getattr(source.config, name) for name in settings_in("derived")}
    return restore(defaults | given | model | derived)
