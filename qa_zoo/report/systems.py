"""What can be compared: a run folder, a result record, or any system's predictions file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from qa_zoo import metrics
from qa_zoo.answering.evaluation import evaluate_model
from qa_zoo.answering.loading import open_model
from qa_zoo.config import Config
from qa_zoo.data.examples import Example
from qa_zoo.data.reading import read_predictions
from qa_zoo.data.splits import checksum
from qa_zoo.errors import InputError
from qa_zoo.storage.records import RECORD_FILE, Record, predictions_file
from qa_zoo.storage.runs import PRETRAINED, Progress, Run
from qa_zoo.system.console import say
from qa_zoo.system.files import user_path


@dataclass
class System:
    """`articles` are its scores on the data whose checksum is `data["dev_file"]`.

    A predictions file has no `config` or `progress`, and no scores until `score` is called.
    """

    name: str
    path: Path
    stored_predictions: Path | None
    articles: metrics.Totals = field(default_factory=list)
    data: dict[str, str] = field(default_factory=dict)
    config: Config | None = None
    progress: Progress | None = None
    can_run: bool = False
    weights: str | None = None
    predictions: dict[str, str] = field(default_factory=dict)

    @classmethod
    def open(cls, source: str, weights: str | None = None) -> "System":
        path = user_path(source)
        if source != PRETRAINED and path.is_file():
            return cls(path.name.removesuffix(".gz").removesuffix(".json"), path, path)
        if (path / RECORD_FILE).exists():
            record = Record.open(path)
            stored, articles = predictions_file(path, "joint"), record.articles["joint"]
            name = path.resolve().name
            return cls(name, path, stored, articles, record.data, record.config, record.progress)
        run = Run.open(source)
        score, stored = run.dev_score(weights), run.predictions_file(weights)
        return cls(
            run.path.resolve().name,
            run.path,
            stored if score and stored.exists() else None,
            score.articles if score else [],
            dict(run.data),
            run.config,
            run.progress(),
            can_run=True,
            weights=weights,
        )

    def score(self, examples: Sequence[Example]) -> None:
        """Score it on these examples instead. A run answers them unless it has already."""
        digest = checksum(examples)
        found = read_predictions(self.stored_predictions) if self.stored_predictions else {}
        missing = sum(example.id not in found for example in examples)
        if self.can_run and (missing or self.data.get("dev_file") != digest):
            say(f"{self.name}: answering {len(examples):,} questions.")
            inference = open_model(Run.open(self.path), self.weights)
            found = evaluate_model(inference, examples)["joint"].predictions
        elif missing == len(examples):
            raise InputError(f"{self.path}: has no prediction for any question of the data")
        elif missing:
            say(
                f"warning: {self.name} has no prediction for {missing:,} of {len(examples):,} "
                "questions, which score 0."
            )
        self.predictions, self.articles = found, metrics.article_totals(examples, found)
        self.data = self.data | {"dev_file": digest}


def open_systems(sources: Sequence[str], weights: str | None) -> list[System]:
    """Each is named after its folder or file, or by its whole path where that is not enough."""
    systems = [System.open(source, weights) for source in sources]
    names = [system.name for system in systems]
    for system, source in zip(systems, sources, strict=True):
        if names.count(system.name) > 1:
            system.name = source
    return systems
