from absl import flags

from qa_zoo.cli import flags as shared
from qa_zoo.console import say
from qa_zoo.errors import InputError
from qa_zoo.report.results import result_row
from qa_zoo.report.tables import FORMATS, print_table
from qa_zoo.runs import Run

PATHS = "RUN..."


def define(values: shared.Flags) -> None:
    flags.DEFINE_enum("format", "text", FORMATS, "How to print the table.", values)
    shared.define_json(values)
    shared.define_weights(values)


def run(values: shared.Flags, paths: list[str]) -> None:
    if not paths:
        raise InputError("name at least one run folder: qa-zoo compare RUN...")
    runs = [Run.open(path) for path in paths]
    names = [run.path.resolve().name for run in runs]
    if len(set(names)) < len(names):
        names = paths
    rows = [result_row(name, run, values.weights) for name, run in zip(names, runs, strict=True)]
    if len({run.data.get("dev_file") for run in runs}) > 1:
        say("warning: these runs were scored on different dev data.")
    print_table(rows, "json" if values.json else values.format)
