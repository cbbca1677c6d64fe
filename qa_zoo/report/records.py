"""The result record: what is kept of a reported run. docs/formats.md describes it."""

import dataclasses
import hashlib
import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from qa_zoo.config import Config
from qa_zoo.data.examples import Example
from qa_zoo.data.files import naming, write_json, write_text
from qa_zoo.decoding import DECODERS
from qa_zoo.errors import InputError
from qa_zoo.evaluation import evaluate_model
from qa_zoo.export.destination import new_folder
from qa_zoo.inference import Inference
from qa_zoo.metrics import Totals, article_totals, check_totals
from qa_zoo.presets import PRESETS
from qa_zoo.runs import Progress, Run, read_versioned

FORMAT_VERSION = 1
RECORD_FILE = "record.json"


@dataclass(frozen=True)
class Record:
    """`metrics` and `articles` are by decoder, and all are those of the final weights.

    `articles["first_gold"]` is for the paper's decoder, against the first gold answer alone.
    """

    path: Path
    commit: str | None
    config: Config
    data: dict[str, str]
    metrics: dict[str, dict[str, float]]
    articles: dict[str, Totals]
    progress: Progress

    @classmethod
    def open(cls, path: Path) -> "Record":
        sections = "config", "data", "metrics", "articles", "progress"
        values = read_versioned(path / RECORD_FILE, FORMAT_VERSION, *sections)
        with naming(path / RECORD_FILE):
            if not all(decoder in values[key] for decoder in DECODERS for key in sections[2:4]):
                raise InputError("is damaged: expected the scores of every decoder")
            for totals in values["articles"].values():
                check_totals(totals)
            return cls(
                path,
                values.get("commit"),
                Config(**values["config"]),
                values["data"],
                values["metrics"],
                values["articles"],
                Progress.from_values(values["progress"]),
            )

    @property
    def paper_decoder(self) -> str:
        return PRESETS[self.config.model].decoder


def predictions_file(folder: Path, decoder: str) -> Path:
    return folder / f"predictions-{decoder}.json.gz"


def write_record(run: Run, dev: Sequence[Example], path: Path) -> None:
    """Score the final weights, which no dev score chose, with every decoder."""
    results = evaluate_model(Inference.load(run.path, "final"), dev, DECODERS)
    vectors = hashlib.sha256(json.dumps(run.vocabulary().entries).encode())
    for table in run.vectors().values():
        vectors.update(table.tobytes())
    progress = run.progress()
    progress.curve = [replace(point, articles=[]) for point in progress.curve]
    paper_decoder = PRESETS[run.config.model].decoder
    articles = {decoder: article_totals(dev, r.predictions) for decoder, r in results.items()}
    articles["first_gold"] = article_totals(_first_gold(dev), results[paper_decoder].predictions)
    values = {
        "format_version": FORMAT_VERSION,
        "commit": _commit(),
        "config": dataclasses.asdict(run.portable_config()),
        "data": {**run.data, "word_vectors": vectors.hexdigest()},
        "metrics": {decoder: result.scores for decoder, result in results.items()},
        "progress": dataclasses.asdict(progress),
        "articles": articles,
    }
    with new_folder(path) as folder:
        for decoder in {paper_decoder, "joint"}:
            write_json(predictions_file(folder, decoder), results[decoder].predictions)
        write_text(folder / RECORD_FILE, _a_line_a_key(values))


def _first_gold(dev: Sequence[Example]) -> list[Example]:
    return [replace(e, answers=e.answers and e.answers[:1]) for e in dev]


def _a_line_a_key(values: dict[str, Any]) -> str:
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in values.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _commit() -> str | None:
    """The checkout's commit, marked if the package's code differs from it; None when installed."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", "-C", root, *arguments], text=True).strip()

    try:
        return git("rev-parse", "HEAD") + "-modified" * bool(git("status", "-s", "qa_zoo"))
    except (OSError, subprocess.CalledProcessError):  # no git, or no commit yet
        return None
