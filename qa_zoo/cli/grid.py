from pathlib import Path

from absl import flags

from qa_zoo.cli import flags as shared
from qa_zoo.cli import train as train_command
from qa_zoo.config.settings import SETTINGS, Config, given_settings, settings_in
from qa_zoo.data.splits import read_splits
from qa_zoo.errors import InputError
from qa_zoo.report.results import result_rows
from qa_zoo.report.systems import open_systems
from qa_zoo.report.tables import print_table
from qa_zoo.storage.records import Record, write_record
from qa_zoo.storage.runs import Run
from qa_zoo.system.console import say
from qa_zoo.system.files import user_path
from qa_zoo.system.writing import check_writable
from qa_zoo.training.session import train

PATHS = "FLAGFILE..."


def define(values: shared.Flags) -> None:
    flags.DEFINE_string("results_dir", "results", "Each record goes in a folder here.", values)
    flags.DEFINE_string("runs_dir", "checkpoints", "Each run goes in a folder here.", values)
    train_command.define(values)
    del values.run_dir


def run(values: shared.Flags, paths: list[str]) -> None:
    """Training flags given here override every flagfile's."""
    names = [Path(path).stem for path in paths]
    if not paths or len(set(names)) < len(names):
        raise InputError("name flagfiles, each with a name of its own: qa-zoo grid FLAGFILE...")
    overrides = {n: values[n].value for n in values if n in SETTINGS and values[n].present}
    results_dir = user_path(values.results_dir)
    check_writable(results_dir)
    waiting = {}
    for name, path in zip(names, paths, strict=True):
        own, stray = shared.parse(train_command.define, [f"--flagfile={path}"])
        if stray:
            raise InputError(f"{path}: unexpected argument {stray[0]!r}")
        run_dir = user_path(values.runs_dir) / name
        config = train_command.to_config(own).replace(**overrides, run_dir=run_dir)
        if config.dev_file == "none":
            raise InputError(f"{path}: a record needs dev data")
        if not _is_recorded(config, results_dir / name):
            waiting[name] = config

    for number, (name, config) in enumerate(waiting.items(), 1):
        say(f"{name} ({number} of {len(waiting)} to do)")
        trained = Run.open(train(config))
        if not trained.progress().finished:
            return
        _, dev = read_splits(config.train_file, config.dev_file, config.strict)
        write_record(trained, dev, results_dir / name)
    print_table(result_rows(open_systems([str(results_dir / name) for name in names], None)))


def _is_recorded(config: Config, folder: Path) -> bool:
    """A record of other settings is never replaced or passed off as this one."""
    if not any(folder.glob("*")):
        return False
    recorded, wanted = Record.open(folder).config, Run(folder, config, {}).portable_config()
    names = {*settings_in("model"), *settings_in("training"), *settings_in("budget")}
    if config.word_vectors != "none":
        names.remove("embedding_size")  # the vectors have their own
    if config.init_from:  # fine-tuning takes the rest from its source and its data
        names &= given_settings(config).keys()
    for name in sorted(names):
        if (old := getattr(recorded, name)) != (new := getattr(wanted, name)):
            raise InputError(
                f"{folder} records another run: {name} was {old} and is now {new}. "
                "Remove it, or choose another --results_dir"
            )
    return True
