"""The run folders that stand for `hf:` models: made at first use, and kept for each commit."""

import hashlib
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import filelock

from qa_zoo.errors import InputError
from qa_zoo.system.console import say
from qa_zoo.system.files import cache_dir, naming
from qa_zoo.system.hub import PREFIX, HubModel, local_folder
from qa_zoo.system.writing import check_writable

_VERSION = 1  # raise it when the same checkpoint would convert differently


def converted_folder(source: str, full_precision: bool) -> Path:
    """In int8 for ONNX Runtime, or with `full_precision` as `qa-zoo import` leaves it."""
    form = f"{'float32' if full_precision else 'int8'}-{_VERSION}"
    if folder := local_folder(source):
        target = cache_dir() / "hub" / "folders" / _stamp(folder) / form
        _convert(source, f"{PREFIX}{folder.absolute()}", target, full_precision)
        return target
    model = HubModel.named(source)
    commit, last = model.commit(), model.last_used()
    stuck = not (model.cache / commit / form).exists() and not _can_convert(full_precision)
    if stuck and last and (model.cache / last / form).exists():
        say(f"{source} has changed, and this install cannot convert it; using commit {last[:7]}.")
        commit = last
    target = model.cache / commit / form
    if not target.exists() and _can_convert(full_precision):
        model.download(commit)  # here, where its progress can be seen
    _convert(source, f"{PREFIX}{model.model}@{commit}", target, full_precision)
    model.use(commit)
    return target


def _stamp(folder: Path) -> str:
    """It changes when any file of a user's checkpoint does."""
    with naming(folder):
        files = sorted(path for path in (*folder.glob("*"), *folder.glob("*/*")) if path.is_file())
        facts = [(path.resolve(), (s := path.stat()).st_size, s.st_ctime_ns) for path in files]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:40]


def _can_convert(full_precision: bool) -> bool:
    return all(map(find_spec, ["ml_dtypes"] if full_precision else ["tensorflow", "tf2onnx"]))


def _convert(source: str, exact: str, target: Path, full_precision: bool) -> None:
    if target.exists():
        return
    if not _can_convert(full_precision):
        raise InputError(
            f"{source} has not been converted yet, which a reader-only install cannot do. Use it "
            f"once with the complete install (`pip install .`), or copy {cache_dir() / 'hub'} "
            "from a machine that has"
        )
    check_writable(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(target.parent / ".lock"):
        if target.exists():  # another process made it meanwhile
            return
        say(f"Converting {source}, once.")
        if full_precision:
            _command("import", exact, f"--output_dir={target}")
            return
        with tempfile.TemporaryDirectory() as whole:
            _command("import", exact, f"--output_dir={whole}")
            options = "--format=onnx", "--quantize=int8"
            _command("export", f"--run_dir={whole}", *options, f"--output_dir={target}")


def _command(*arguments: str) -> None:
    """In a process of its own, so that the one that answers never holds TensorFlow, may have
    another back end, and can still fork."""
    places = os.pathsep.join([*filter(None, sys.path), str(Path(__file__).parents[2])])
    changed = {"PYTHONPATH": places, "PYTHONUTF8": "1", "KERAS_BACKEND": "tensorflow"}
    done = subprocess.run(
        [sys.executable, "-P", "-m", "qa_zoo", *arguments],
        env=os.environ | changed,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2].removeprefix("error: ")
        killed = f"converting was stopped by signal {-done.returncode}, perhaps for want of memory"
        raise InputError(last if done.returncode > 0 else killed)
