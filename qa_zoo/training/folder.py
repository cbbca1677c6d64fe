"""Claiming a run folder for training, without overwriting anything that isn't this run."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import numpy as np

from qa_zoo.config import Config, Settings
from qa_zoo.config.settings import TEACHERS, differences, recipe, settings_in
from qa_zoo.errors import InputError
from qa_zoo.storage.runs import CHECKPOINT_FILE, PROGRESS_FILE, RUN_FILE, TABLE, Run
from qa_zoo.storage.tensors import Arrays
from qa_zoo.system.console import say
from qa_zoo.system.writing import check_writable, is_empty
from qa_zoo.text.vocabulary import Vocabulary
from qa_zoo.training.batches import Batches

_LOCK_FILE = ".lock"
_EACH_TIME = ("run_dir", "max_minutes", "recurrence", "strategy")  # never taken from the folder


def begun(path: Path) -> Run | None:
    """The run that has trained in this folder. One that holds no run must be empty."""
    if (path / RUN_FILE).exists():
        return run if _has_trained(run := Run.open(path)) else None
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file; --run_dir must be a folder")
    if not is_empty(path, _LOCK_FILE):
        raise InputError(f"{path} is not empty and not a run; choose another --run_dir")
    return None


def resumed_settings(config: Config, stored: Run) -> Settings:
    """What the user names, over the run's own settings. It says which of those it keeps."""
    own = dataclasses.asdict(stored.config) | {name: getattr(config, name) for name in _EACH_TIME}
    if "model" in config.given and config.model != stored.config.model:
        raise _another_run(stored, f"model was {stored.config.model} and is now {config.model}")
    check(Run(stored.path, settings := config.resolve(own), {}))
    if not settings.init_from:  # a fine-tune's defaults depend on its data
        usual = recipe(config.replace(model=settings.model).resolve(), ["embedding_size"])
        kept = [f"--{n}={own[n]}" for n in usual if recipe(settings)[n] != usual[n]]
        if kept:
            say(f"{stored.path} keeps its own {' '.join(kept)}.")
    return settings.replace(**{n: own[n] for n in (*settings_in("derived"), "embedding_size")})


def check(run: Run) -> None:
    """Refuse a folder that holds anything but an earlier part of this run."""
    if not (stored := begun(run.path)):
        return
    changes = _changed_settings(stored.config, run.config)
    changes += [
        f"the content of {n} differs" for n in run.data if stored.data.get(n) != run.data[n]
    ]
    if changes:
        raise _another_run(run, "; ".join(changes))


def _has_trained(run: Run) -> bool:
    """A run that died before its first checkpoint has nothing to lose, and may be replaced."""
    return any((run.path / name).exists() for name in (CHECKPOINT_FILE, PROGRESS_FILE))


def _changed_settings(old: Settings, new: Settings) -> list[str]:
    """The budget is left to `check_budget`, which knows how many steps an epoch has."""
    free = settings_in("budget")
    if "none" not in (old.word_vectors, new.word_vectors):
        free += ["word_vectors", "embedding_size"]  # the tables themselves are compared
    free += [name for name in TEACHERS if getattr(old, name) and getattr(new, name)]  # so are they
    return differences(old, new, free)


def check_budget(run: Run, batches: Batches) -> None:
    before, now = (batches.total_steps(r.config) for r in (Run.open(run.path), run))
    if now < before:
        cause = f"max_steps and epochs allowed {before:,} steps, and now allow only {now:,}"
        raise _another_run(run, cause)


def _another_run(run: Run, cause: str) -> InputError:
    return InputError(
        f"{run.path} holds another run: {cause}. "
        "Repeat its settings to resume it, or choose another --run_dir"
    )


def check_available(path: Path) -> None:
    """Fail early where `locked` would fail later."""
    check_writable(path)
    if (path / _LOCK_FILE).exists():
        with locked(path):
            pass


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes out. The system frees the lock of a process that is killed."""
    _check_links(path)
    lock = filelock.FileLock(path / _LOCK_FILE, blocking=False)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{path} is in use by another training process") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error})") from None
    try:
        yield
    finally:
        lock.release()


def _check_links(path: Path) -> None:
    """The lock and the logs are written in place. Every other file is replaced, link and all."""
    for entry in (path / _LOCK_FILE, path / "logs", *path.glob("logs/*")):
        if entry.is_symlink():
            raise InputError(f"{entry} is a link, which could lead out of the run; remove it")


def prepare(run: Run, vocabulary: Vocabulary, first_weights: Arrays) -> None:
    """Check the locked folder, and write a new run's fixed files."""
    check(run)
    table = None if run.config.word_vectors == "none" else first_weights[TABLE]
    if not _has_trained(run):
        run.write_settings()
        run.write_vocabulary(vocabulary)
        if table is not None:
            run.write_vectors(table)
        return
    stored = Run.open(run.path)
    same = stored.vocabulary().entries == vocabulary.entries
    if same and table is not None:
        old = stored.vectors()[TABLE]
        # Another machine's linear algebra rounds a PCA differently.
        same = np.array_equal(old, table) or (
            old.shape == table.shape and np.allclose(old, table, atol=1e-4)
        )
    if not same:
        raise _another_run(run, "its word_vectors or embedding_size differ")
