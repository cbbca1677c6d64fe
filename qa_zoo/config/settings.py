"""Every setting of a run, resolved. The command-line flags are generated from these."""

import dataclasses
import pathlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from qa_zoo.config.fields import setting, suggestion
from qa_zoo.config.registry import STAGES
from qa_zoo.config.spec import ModelSpec
from qa_zoo.errors import InputError


@dataclass(frozen=True)
class Settings(ModelSpec):
    """A model's spec, and how it is trained."""

    long_contexts: str = setting(
        "window",
        "training",
        "Train on a window of an over-long context, or drop the example as the papers did.",
        choices=("window", "drop"),
    )
    distractors: float = setting(
        0.0, "training", "Windows without the answer to train on, for each question.", below=100
    )
    short_epochs: int = setting(0, "training", "Opening epochs that train on short windows.")
    short_steps: int = setting(0, "training", "Opening steps that train on short windows.")
    short_length: int = setting(64, "training", "Tokens in a short window.", least=4)
    rewrite: float = setting(
        0.0, "training", "Share of the questions rewritten as keywords, lists and so on.", below=1
    )
    near_misses: float = setting(
        0.0, "training", "Unanswerable questions made by rule, for each answerable one.", below=1
    )
    train_weights: str = setting(
        "", "training", "How often an epoch has each train_file's questions, such as 1,3,0.5."
    )
    teacher: str = setting("", "training", "Also learn from this run's probabilities.")
    teacher_weight: float = setting(
        0.5, "training", "The teacher's share of each target; the label has the rest.", below=1
    )
    rank_teacher: str = setting(
        "", "training", "Give a transformer a second output, which follows this ranker's score."
    )
    held_out: float = setting(
        0.0,
        "training",
        "Share of the articles kept out, to fit the confidence on.",
        below=1,
    )
    optimizer: str = setting("adam", "training", "Optimizer.", choices=("adam", "sgd", "muon"))
    learning_rate: float = setting(0.001, "training", "Peak learning rate.")
    schedule: str = setting(
        "constant",
        "training",
        "Learning rate after warm-up.",
        choices=("constant", "cosine", "linear"),
    )
    warmup: float = setting(0.0, "training", "Share of the steps spent warming up.", below=1)
    adam_beta_2: float = setting(0.999, "training", "Decay of Adam's second moment.", below=1)
    weight_decay: float = setting(0.0, "training", "Decoupled weight decay, as in AdamW.")
    max_gradient_norm: float = setting(5.0, "training", "Global-norm clipping; 0 for none.")
    average_decay: float = setting(
        0.0, "training", "Evaluate and keep a moving average of the weights; 0 for none.", below=1
    )
    batch_size: int = setting(100, "training", "Examples a step, over all devices.", least=1)
    seed: int = setting(0, "training", "Seed of weights, batches and dropout.")
    eval_every_steps: int = setting(1000, "training", "Steps between dev scores.", least=1)
    patience: int = setting(
        0, "training", "Stop after this many dev scores without a better F1; 0 never stops."
    )
    checkpoint_every_steps: int = setting(
        0, "training", "Steps between checkpoints, beside those at dev scores and every 4 minutes."
    )
    strict: bool = setting(False, "training", "Refuse labels that need repair or leaving out.")

    max_steps: int = setting(
        15_000, "budget", "Steps to train; 0, the default with --epochs, for no limit."
    )
    epochs: int = setting(0, "budget", "Passes over the data; 0 for no limit.")

    train_file: tuple[str, ...] = setting(
        ("squad",), "session", "Training data: a file, squad or squad2. Repeat it for several."
    )
    dev_file: tuple[str, ...] = setting(
        (),
        "session",
        "Dev data, or none. Repeat it for several. Default: SQuAD's with SQuAD, else held_out or a "
        "tenth of the contexts.",
    )
    init_from: str = setting(
        "", "session", "Fine-tune this run folder, pretrained[:NAME] or hf:MODEL_ID."
    )
    run_dir: str = setting(
        "", "session", "The run folder. Default: checkpoints/MODEL[_fine_tuned]."
    )
    max_minutes: float = setting(0.0, "session", "Checkpoint and stop after this long; 0 never.")
    strategy: str = setting(
        "single",
        "session",
        "tf.distribute strategy; multi_worker reads TF_CONFIG.",
        choices=("single", "mirrored", "multi_worker"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.max_steps and not self.epochs:
            raise InputError("one of max_steps and epochs must be above 0")
        if "none" in self.dev_file and len(self.dev_file) > 1:
            raise InputError("dev_file cannot be none and also name a file")
        self.file_weights()

    @property
    def has_not_here(self) -> bool:
        """Whether training gives logit 0 to a window without the answer."""
        return self.no_answer or self.weighs_no_answer or self.distractors > 0

    def file_weights(self) -> list[float]:
        """One for each `train_file`."""
        words = (
            self.train_weights.split(",") if self.train_weights else ["1"] * len(self.train_file)
        )
        with suppress(ValueError):
            weights = [float(word) for word in words]
            if len(weights) == len(self.train_file) and all(0 < x <= 100 for x in weights):
                return weights
        raise InputError(
            "train_weights needs a number above 0 and up to 100 for each train_file "
            f"({len(self.train_file)}), with commas between, not {self.train_weights!r}"
        )


SETTINGS: Mapping[str, dataclasses.Field[Any]] = {f.name: f for f in dataclasses.fields(Settings)}
TEACHERS = ("teacher", "rank_teacher")


def check_names(names: Iterable[str]) -> None:
    for name in set(names) - SETTINGS.keys():
        raise InputError(f"there is no setting {name!r}{suggestion(name, SETTINGS)}")


def recipe(config: Settings, without: Iterable[str] = ()) -> dict[str, Any]:
    """What makes two runs the same, their data apart. It holds no path that may move."""
    names = {*settings_in("model"), *settings_in("training"), *settings_in("budget")} - {*without}
    values = {name: getattr(config, name) for name in SETTINGS if name in names}
    for name in values.keys() & TEACHERS:
        values[name] = pathlib.Path(values[name]).name
    return values


def differences(old: Settings, new: Settings, without: Iterable[str] = ()) -> list[str]:
    """How one recipe differs from another, in words."""
    before = recipe(old, without)
    pairs = ((name, before[name], value) for name, value in recipe(new).items() if name in before)
    return [f"{name} was {a} and is now {b}" for name, a, b in pairs if a != b]


def choices(name: str) -> tuple[str, ...]:
    return tuple(STAGES.get(name) or SETTINGS[name].metadata["choices"])


def settings_in(group: str) -> list[str]:
    return [name for name, field in SETTINGS.items() if field.metadata["group"] == group]
