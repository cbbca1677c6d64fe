"""calibration.json: the numbers that turn a run's logits into a confidence."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path

from qa_zoo.errors import InputError
from qa_zoo.storage.stored_json import read_versioned
from qa_zoo.system.writing import write_bytes

CALIBRATION_FILE = "calibration.json"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Logistic:
    """A probability: the sigmoid of `bias` plus a span's `logit` and `share`, times these."""

    logit: float
    share: float
    bias: float


@dataclass(frozen=True)
class Calibration:
    """The chances that the text holds an answer, and that the span is right if it does."""

    answerable: Logistic
    right: Logistic


def read_calibration(folder: Path) -> Calibration | None:
    """None for a run that has none."""
    if not (path := Path(folder) / CALIBRATION_FILE).is_file():
        return None
    parts = [field.name for field in dataclasses.fields(Calibration)]
    names = [field.name for field in dataclasses.fields(Logistic)]
    values = read_versioned(path, _FORMAT_VERSION, *parts)
    rows = [[values[part].get(name) for name in names] for part in parts]
    if not all(type(x) in (int, float) and abs(x) < 1e6 for row in rows for x in row):
        raise InputError(f"{path}: is damaged: expected a number for each of {', '.join(names)}")
    return Calibration(*(Logistic(*row) for row in rows))


def write_calibration(folder: Path, calibration: Calibration | None) -> None:
    """None removes the file, which would describe earlier weights."""
    path = Path(folder) / CALIBRATION_FILE
    if calibration is None:
        path.unlink(missing_ok=True)
        return
    values = {"format_version": _FORMAT_VERSION, **dataclasses.asdict(calibration)}
    write_bytes(path, json.dumps(values, indent=1).encode() + b"\n")
