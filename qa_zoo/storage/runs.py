"""The run folder: its files and its format version. docs/formats.md describes them."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from qa_zoo.config import Config
from qa_zoo.errors import InputError
from qa_zoo.metrics import Totals, check_totals
from qa_zoo.storage.tensors import Arrays, read_arrays, write_arrays
from qa_zoo.system.files import naming, parse_json, read_text, user_path
from qa_zoo.system.writing import write_bytes
from qa_zoo.text.vocabulary import Vocabulary

FORMAT_VERSION = 1
PRETRAINED = "pretrained"

RUN_FILE = "run.json"
VOCABULARY_FILE = "vocabulary.json"
VECTORS_FILE = "vectors.safetensors"
PROGRESS_FILE = "progress.json"
CHECKPOINT_FILE = "checkpoint.safetensors"
ONNX_FILE = "model.onnx"
TABLE = "embedding/table"  # the word vectors' name among a model's weights


@dataclass(frozen=True)
class DevScore:
    """One point of the learning curve. `loss` is the mean since the point before.

    Only the best and the last point keep `articles`; see `metrics.article_totals`.
    """

    step: int
    seconds: float
    loss: float | None
    exact_match: float
    f1: float
    articles: Totals = field(default_factory=list)

    def __post_init__(self) -> None:
        check_totals(self.articles)


@dataclass
class Progress:
    """How far a run has come. `seconds` is wall time in the loop, dev scores included."""

    step: int = 0
    examples: int = 0
    seconds: float = 0.0
    finished: bool = False
    parameters: int = 0
    hardware: list[str] = field(default_factory=list)
    curve: list[DevScore] = field(default_factory=list)
    loss_sum: float = 0.0
    loss_steps: int = 0
    loss_scale: float = 2.0**15

    @property
    def best(self) -> DevScore | None:
        """Step 0, the score before fine-tuning, doesn't compete: those weights are the source's."""
        return max((p for p in self.curve if p.step), key=lambda point: point.f1, default=None)

    def add(self, score: DevScore) -> None:
        self.curve.append(score)
        kept = (score, self.best)
        self.curve = [p if p in kept else dataclasses.replace(p, articles=[]) for p in self.curve]

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=1)

    @classmethod
    def from_json(cls, text: str) -> "Progress":
        return cls.from_values(_object(text))

    @classmethod
    def from_values(cls, values: dict[str, Any]) -> "Progress":
        try:
            values = values | {"curve": [DevScore(**point) for point in values["curve"]]}
            return cls(**values)
        except (KeyError, TypeError) as error:
            raise InputError(f"is damaged ({error})") from None


@dataclass(frozen=True)
class Run:
    """A run folder. `data` has a checksum of the examples of each split."""

    path: Path
    config: Config
    data: Mapping[str, str]

    @classmethod
    def open(cls, run_dir: str | Path | None) -> "Run":
        """None and "pretrained" name the reader that comes with the package."""
        path = _pretrained() if run_dir is None or run_dir == PRETRAINED else user_path(run_dir)
        if not (path / RUN_FILE).is_file():
            cause = f"it has no {RUN_FILE}" if path.exists() else "no such folder"
            raise InputError(f"{path} is not a run folder: {cause}")
        values = read_versioned(path / RUN_FILE, FORMAT_VERSION, "config", "data")
        with naming(path / RUN_FILE):
            return cls(path, Config(**values["config"]), values["data"])

    def portable_config(self) -> Config:
        """The settings with files by name alone, for a copy that leaves this machine."""
        config, vectors = self.config, self.config.word_vectors
        on_hub = vectors.startswith("hf:") and not Path(vectors[3:]).is_absolute()
        return config.replace(
            train_file=[Path(name).name for name in config.train_file],
            dev_file=Path(config.dev_file).name,
            init_from=Path(config.init_from).name,
            word_vectors=vectors if on_hub else Path(vectors).name,
            run_dir="",
        )

    def write_settings(self) -> None:
        config = dataclasses.asdict(self.config)
        values = {"format_version": FORMAT_VERSION, "config": config, "data": self.data}
        write_bytes(self.path / RUN_FILE, json.dumps(values, indent=1).encode())

    def vocabulary(self) -> Vocabulary:
        text = read_text(self.path / VOCABULARY_FILE)
        with naming(self.path / VOCABULARY_FILE):
            values = _object(text)
            vocabulary = Vocabulary(values.get("entries", []), values.get("kind", "words"))
            if len(vocabulary) != self.config.vocabulary_size:
                raise InputError(f"does not have the size that {RUN_FILE} states")
            return vocabulary

    def write_vocabulary(self, vocabulary: Vocabulary) -> None:
        values = {"kind": vocabulary.kind, "entries": vocabulary.entries}
        write_bytes(self.path / VOCABULARY_FILE, json.dumps(values).encode())

    def vectors(self) -> Arrays:
        """The frozen table by its name; nothing for learned vectors, which are weights."""
        if self.config.word_vectors == "none":
            return {}
        return read_arrays(self.path / VECTORS_FILE)[0]

    def write_vectors(self, table: np.ndarray) -> None:
        write_arrays(self.path / VECTORS_FILE, {TABLE: table})

    def weights_file(self, which: str | None = None) -> Path:
        """By default the best weights, or the final ones of a run without dev scores."""
        if which is None:
            which = "best" if self.weights_file("best").exists() else "final"
        if which not in ("best", "final"):
            raise InputError(f"weights must be best or final, not {which!r}")
        return self.path / f"weights-{which}.safetensors"

    def predictions_file(self, which: str | None = None) -> Path:
        """The dev predictions behind `dev_score`."""
        name = self.weights_file(which).stem.replace("weights", "predictions")
        return self.path / f"{name}.json.gz"

    def weights(self, which: str | None = None) -> Arrays:
        """The trained weights and the frozen table."""
        if not (path := self.weights_file(which)).exists():
            raise InputError(f"{self.path} has no {which or 'trained'} weights")
        return read_arrays(path)[0] | self.vectors()

    def dev_score(self, which: str | None = None) -> DevScore | None:
        """What those weights scored in training. An export keeps only its own weights' score."""
        progress = self.progress()
        if self.weights_file(which) == self.weights_file("final") and self.weights_file().exists():
            return next((point for point in progress.curve if point.step == progress.step), None)
        return progress.best

    def write_progress(self, progress: Progress) -> None:
        write_bytes(self.path / PROGRESS_FILE, progress.to_json().encode())

    def progress(self) -> Progress:
        if not (path := self.path / PROGRESS_FILE).exists():
            return Progress()
        text = read_text(path)
        with naming(path):
            return Progress.from_json(text)


def read_versioned(path: Path, version: int, *sections: str) -> dict[str, Any]:
    """A stored JSON object of that format version, in which each section is an object too."""
    text = read_text(path)
    with naming(path):
        values = _object(text)
        if (found := values.get("format_version")) != version:
            raise InputError(f"has format version {found!r}, and this qa_zoo reads {version}")
        if not all(isinstance(values.get(key), dict) for key in sections):
            raise InputError(f"is damaged: expected {' and '.join(sections)}")
        return values


def _object(text: str) -> dict[str, Any]:
    _, value = next(parse_json(text), (0, None))
    if not isinstance(value, dict):
        raise InputError("is damaged: expected a JSON object")
    return value


def _pretrained() -> Path:
    """Inside the package when installed from a wheel, and under checkpoints/ in a checkout."""
    package = Path(__file__).parents[1]
    installed = package / PRETRAINED
    return installed if installed.exists() else package.parent / "checkpoints" / PRETRAINED
