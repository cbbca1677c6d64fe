"""Every setting of a model and its training. The command-line flags are generated from these."""

import dataclasses
import difflib
import math
import os
import pathlib
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from qa_zoo.config.presets import PRESETS
from qa_zoo.config.registry import STAGES, check_stage
from qa_zoo.errors import InputError


def _setting(
    default: Any,
    group: str,
    description: str,
    *,
    choices: Iterable[str] = (),
    least: float = 0,
    below: float = 2**31,
) -> Any:
    metadata = {"group": group, "description": description, "choices": tuple(choices)}
    return dataclasses.field(default=default, metadata=metadata | {"least": least, "below": below})


# A new setting also needs its neutral value in storage/first_release.json.
@dataclass(frozen=True, init=False, eq=False)
class Config:
    """A preset and what differs from it: `Config("bidaf", hidden_size=64, epochs=1)`.

    A setting's group says when it may change. `model` settings fix the weights' meaning, so
    fine-tuning inherits them. `session` settings may change when a run is resumed. `derived`
    settings are filled in by training and are not flags.

    Equal configs behave alike, whether a value was typed, came with the preset or was read from
    a run folder. With `init_from`, the settings that are not named come from that run, so there
    two configs are equal only if they name the same ones. And a run begun under an earlier
    default keeps that value on resuming, unless the setting is named.
    """

    model: str = _setting("bidaf", "model", "The preset.", choices=PRESETS)
    tokenizer: str = _setting(
        "regexp",
        "model",
        "Runs of letters or digits, or the papers' Treebank rules, which export no text signature.",
        choices=("regexp", "treebank"),
    )
    word_vectors: str = _setting(
        "glove.6B.100d",
        "model",
        "A GloVe name, a text, .gz or .zip file, hf:MODEL_ID or its folder, or none to learn them.",
    )
    embedding_size: int = _setting(
        100,
        "model",
        "Width of learned vectors, and most dimensions kept of hf: ones. A file has its own.",
        least=1,
    )
    match_features: bool = _setting(
        False, "model", "Tell each token whether it occurs on the other side, and how rare it is."
    )
    word_shape: bool = _setting(False, "model", "Embed each token's capitals, digits and length.")
    aligned_embedding: bool = _setting(
        False, "model", "Give each token the other side's most similar words, by attention."
    )
    character_filters: int = _setting(0, "model", "Filters of a character CNN; 0 for none.")
    encoder: str = _setting(
        "rnn", "model", "How both sides are read; transformer is the model in --word_vectors."
    )
    cell: str = _setting("gru", "model", "Cell of every sequence RNN.", choices=("lstm", "gru"))
    hidden_size: int = _setting(200, "model", "Units in each direction of an RNN.", least=1)
    layers: int = _setting(1, "model", "Layers of the shared encoder.", least=1)
    attention: str = _setting("basic", "model", "How the context attends to the question.")
    fuse_context: bool = _setting(
        True,
        "model",
        "RNNs after coattention and matching read the context too; Dong and Li print them without.",
    )
    modelling_layers: int = _setting(2, "model", "RNN layers after bidirectional attention.")
    self_attention: str = _setting(
        "none",
        "model",
        "How the context attends to itself; matching is Dong and Li's.",
    )
    output_layer: str = _setting("dense", "model", "How starts and ends are scored.")

    context_length: int = _setting(600, "training", "Most context tokens read at once.", least=4)
    question_length: int = _setting(30, "training", "Tokens kept of a question.", least=1)
    max_answer_tokens: int = _setting(22, "training", "Most tokens in an answer.", least=1)
    long_contexts: str = _setting(
        "window",
        "training",
        "Train on a window of an over-long context, or drop the example as the papers did.",
        choices=("window", "drop"),
    )
    distractors: float = _setting(
        0.0, "training", "Windows without the answer to train on, for each question.", below=100
    )
    short_epochs: int = _setting(0, "training", "Opening epochs that train on short windows.")
    short_steps: int = _setting(0, "training", "Opening steps that train on short windows.")
    short_length: int = _setting(64, "training", "Tokens in a short window.", least=4)
    rewrite: float = _setting(
        0.0, "training", "Share of the questions rewritten as keywords, lists and so on.", below=1
    )
    teacher: str = _setting("", "training", "Also learn from this run's probabilities.")
    teacher_weight: float = _setting(
        0.5, "training", "The teacher's share of each target; the label has the rest.", below=1
    )
    dropout: float = _setting(0.15, "training", "Dropout rate.", below=1)
    dropout_sites: str = _setting(
        "once",
        "training",
        "Drop RNNs' inputs and outputs and the attention output; only RNNs' inputs; or once "
        "before each RNN and each output head.",
        choices=("all", "inputs", "once"),
    )
    variational_dropout: bool = _setting(False, "training", "One dropout mask for all tokens.")
    optimizer: str = _setting("adam", "training", "Optimizer.", choices=("adam", "sgd", "muon"))
    learning_rate: float = _setting(0.001, "training", "Peak learning rate.")
    schedule: str = _setting(
        "constant", "training", "Learning rate after warm-up.", choices=("constant", "cosine")
    )
    warmup: float = _setting(0.0, "training", "Share of the steps spent warming up.", below=1)
    adam_beta_2: float = _setting(0.999, "training", "Decay of Adam's second moment.", below=1)
    weight_decay: float = _setting(0.0, "training", "Decoupled weight decay, as in AdamW.")
    max_gradient_norm: float = _setting(5.0, "training", "Global-norm clipping; 0 for none.")
    average_decay: float = _setting(
        0.0, "training", "Evaluate and keep a moving average of the weights; 0 for none.", below=1
    )
    batch_size: int = _setting(100, "training", "Examples a step, over all devices.", least=1)
    precision: str = _setting(
        "auto",
        "training",
        "Arithmetic in training; auto takes bfloat16 where the hardware has it.",
        choices=("auto", "float32", "mixed_float16", "mixed_bfloat16"),
    )
    seed: int = _setting(0, "training", "Seed of weights, batches and dropout.")
    eval_every_steps: int = _setting(1000, "training", "Steps between dev scores.", least=1)
    patience: int = _setting(
        0, "training", "Stop after this many dev scores without a better F1; 0 never stops."
    )
    checkpoint_every_steps: int = _setting(
        0, "training", "Steps between checkpoints, beside those at dev scores and every 4 minutes."
    )
    strict: bool = _setting(False, "training", "Refuse labels that need repair or leaving out.")

    max_steps: int = _setting(
        15_000, "budget", "Steps to train; 0, the default with --epochs, for no limit."
    )
    epochs: int = _setting(0, "budget", "Passes over the data; 0 for no limit.")

    train_file: tuple[str, ...] = _setting(
        ("squad",), "session", "Training data: a file, squad or squad2. Repeat it for several."
    )
    dev_file: str = _setting(
        "",
        "session",
        "Dev data, or none. Default: SQuAD's with SQuAD, else a tenth of the contexts held out.",
    )
    init_from: str = _setting("", "session", "Fine-tune this run folder, or pretrained.")
    run_dir: str = _setting(
        "", "session", "The run folder. Default: checkpoints/MODEL[_fine_tuned]."
    )
    max_minutes: float = _setting(0.0, "session", "Checkpoint and stop after this long; 0 never.")
    recurrence: str = _setting(
        "auto",
        "session",
        "RNN implementation; auto is tuned, but stock (cuDNN) on a TensorFlow GPU. native trains "
        "fastest on a CPU, and needs a C++ compiler.",
        choices=("auto", "tuned", "stock", "native"),
    )
    strategy: str = _setting(
        "single",
        "session",
        "tf.distribute strategy; multi_worker reads TF_CONFIG.",
        choices=("single", "mirrored", "multi_worker"),
    )

    vocabulary_size: int = _setting(400_002, "derived", "Rows of the vector table.", least=2)
    word_pieces: bool = _setting(False, "derived", "Whether the rows are word pieces.")
    no_answer: bool = _setting(False, "derived", "Whether the model learns to abstain.")
    transformer_layers: int = _setting(6, "derived", "Layers of the transformer.", least=1)
    transformer_heads: int = _setting(12, "derived", "Attention heads in each.", least=1)
    transformer_width: int = _setting(1536, "derived", "Its feed-forward width.", least=1)
    transformer_positions: int = _setting(512, "derived", "Most pieces that it reads.", least=8)

    def __init__(self, model: str | None = None, **settings: Any) -> None:
        self._fill(settings if model is None else settings | {"model": model})
        _check_stages(settings)

    def _fill(self, settings: dict[str, Any]) -> None:
        for name in settings.keys() - SETTINGS.keys():
            raise InputError(f"there is no setting {name!r}{suggestion(name, SETTINGS)}")
        preset = _preset_values(settings.get("model", "bidaf"), settings.get("epochs"))
        for name, value in (preset | settings).items():
            object.__setattr__(self, name, _checked(name, value))
        object.__setattr__(self, "_named", frozenset(settings))
        if not self.max_steps and not self.epochs:
            raise InputError("one of max_steps and epochs must be above 0")
        # A plugin's stage may read any setting.
        built_in = all(isinstance(STAGES[kind].get(getattr(self, kind)), str) for kind in STAGES)
        if built_in:
            self._check_combination(preset["modelling_layers"])

    def _check_combination(self, usual_modelling_layers: int) -> None:
        if self.modelling_layers != usual_modelling_layers and self.attention != "bidirectional":
            raise InputError("modelling_layers applies to bidirectional attention only")
        fuses = self.attention == "coattention" or self.self_attention == "matching"
        if not self.fuse_context and not fuses:
            raise InputError("fuse_context applies to coattention and matching self-attention only")
        if self.encoder == "transformer":
            if self.word_shape or self.aligned_embedding or self.character_filters:
                raise InputError("of the input features, a transformer takes match_features only")
            if self.tokenizer != "regexp":
                raise InputError("a transformer needs the regexp tokenizer")
            if self.context_length + self.question_length + 3 > self.transformer_positions:
                raise InputError(
                    "context_length and question_length must add up to at most "
                    f"{self.transformer_positions - 3} for this transformer"
                )

    def replace(self, **settings: Any) -> "Config":
        """A copy with some settings changed. A new `model` brings its own values for all the
        settings that were at the old preset's."""
        _check_stages(settings)
        copy = restore(given_settings(self) | settings)
        if not copy.init_from:  # naming a setting at its preset's value still counts
            same = {n for n in named_settings(self) if getattr(self, n) == getattr(copy, n)}
            object.__setattr__(copy, "_named", named_settings(copy) | same)
        return copy

    def _key(self) -> tuple[Any, ...]:
        return *(getattr(self, name) for name in SETTINGS), self.init_from and named_settings(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Config) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


SETTINGS: Mapping[str, dataclasses.Field[Any]] = {f.name: f for f in dataclasses.fields(Config)}


def restore(settings: Mapping[str, Any]) -> Config:
    """A config whose stages need not be registered: only building its model takes the plugin."""
    config = object.__new__(Config)
    config._fill(dict(settings))
    return config


def named_settings(config: Config) -> frozenset[str]:
    return frozenset(vars(config)["_named"])


def given_settings(config: Config) -> dict[str, Any]:
    """The settings that differ from the preset's or, with `init_from`, those that were named."""
    if config.init_from:
        return {name: getattr(config, name) for name in named_settings(config)}
    preset = _preset_values(config.model, config.epochs) | {"model": SETTINGS["model"].default}
    return {name: value for name in SETTINGS if (value := getattr(config, name)) != preset[name]}


def recipe(config: Config, without: Iterable[str] = ()) -> dict[str, Any]:
    """What makes two runs the same, their data apart. It holds no path that may move."""
    names = {*settings_in("model"), *settings_in("training"), *settings_in("budget")} - {*without}
    values = {name: getattr(config, name) for name in SETTINGS if name in names}
    if "teacher" in values:
        values["teacher"] = pathlib.Path(config.teacher).name
    return values


def differences(old: Config, new: Config, without: Iterable[str] = ()) -> list[str]:
    """How one recipe differs from another, in words."""
    before = recipe(old, without)
    pairs = ((name, before[name], value) for name, value in recipe(new).items() if name in before)
    return [f"{name} was {a} and is now {b}" for name, a, b in pairs if a != b]


def choices(name: str) -> tuple[str, ...]:
    return tuple(STAGES.get(name) or SETTINGS[name].metadata["choices"])


def _preset_values(model: Any, epochs: Any) -> dict[str, Any]:
    values = {name: field.default for name, field in SETTINGS.items()}
    values |= PRESETS[_checked("model", model)].settings
    return values | {"max_steps": 0} if epochs else values


def check_stages(config: Config) -> None:
    """Say that a stored run's plugin is missing, without waiting for a framework to start."""
    _check_stages(vars(config))


def _check_stages(settings: Mapping[str, Any]) -> None:
    for kind in STAGES.keys() & settings.keys():
        check_stage(kind, _checked(kind, settings[kind]))


def settings_in(group: str) -> list[str]:
    return [name for name, field in SETTINGS.items() if field.metadata["group"] == group]


def suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def _checked(name: str, value: Any) -> Any:
    kind, rules = SETTINGS[name].type, SETTINGS[name].metadata
    if typing.get_origin(kind) is tuple:
        paths = value if isinstance(value, list | tuple) else [value]
        if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
            raise InputError(f"{name} must be one or more paths, not {value!r}")
        return tuple(os.fspath(path) for path in paths)
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if kind is float and type(value) is int:
        value = float(value)
    assert isinstance(kind, type)
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        raise InputError(f"{name} must be of type {kind.__name__}, not {value!r}")
    if rules["choices"] and value not in rules["choices"]:
        raise InputError(f"{name} must be one of {', '.join(rules['choices'])}, not {value!r}")
    least, below = rules["least"], rules["below"]
    if isinstance(value, int | float) and (math.isnan(value) or not least <= value < below):
        raise InputError(f"{name} must be at least {least} and below {below:,}, not {value}")
    return value
