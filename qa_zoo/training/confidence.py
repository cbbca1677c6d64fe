"""Which calibration a run has while it trains, and when it is done."""

from qa_zoo.storage.calibration import Calibration, read_calibration, write_calibration
from qa_zoo.storage.runs import Run
from qa_zoo.system.console import say


def inherit_calibration(run: Run, source: Run | None) -> None:
    """A fine-tune starts with its source's, which fits better than none, and keeps whichever it
    has on resuming. Any other run drops one that was for weights that are about to change."""
    if source or not run.config.init_from:
        write_calibration(run.path, read_calibration(source.path) if source else None)


def keep_calibration(run: Run, fitted: Calibration | None) -> None:
    if fitted:
        write_calibration(run.path, fitted)
    elif read_calibration(run.path):
        say(
            "There is too little dev data to fit the confidence again, so the run keeps that of "
            f"{run.config.init_from}, which may be somewhat off now."
        )
