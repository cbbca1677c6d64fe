from absl import flags

from qa_zoo.cli import flags as shared
from qa_zoo.config.flagfiles import define_settings
from qa_zoo.report.grids import grid
from qa_zoo.report.results import format_results

PATHS = "FLAGFILE..."


def define(values: shared.Flags) -> None:
    flags.DEFINE_string("results_dir", "results", "Each record goes in a folder here.", values)
    flags.DEFINE_string("runs_dir", "checkpoints", "Each run goes in a folder here.", values)
    define_settings(values)
    del values.run_dir


def run(values: shared.Flags, paths: list[str]) -> None:
    if rows := grid(paths, **shared.given(values)):
        print(format_results(rows))
