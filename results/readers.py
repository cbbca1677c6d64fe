"""Packs a finished `minilm` run, and its two ensembles with `bidaf_plus`, as shipped readers.

    python results/readers.py checkpoints/minilm_whole [--data_file=F]

The ensembles name their members and hold no weights, so the wheel has each weight once.
docs/pretrained.md lists the calibrations that must follow.
"""

import argparse
import shutil
from pathlib import Path

import qa_zoo
from qa_zoo.data.splits import read_labelled
from qa_zoo.exporting.ensembles import add_dev_score, describe
from qa_zoo.storage.runs import Ensemble, Run
from qa_zoo.storage.sources import shipped_folder

MEMBERS = ["pretrained:bidaf_plus", "pretrained:minilm"]
SHARES = [0.4, 0.6]
ENSEMBLES = {"pretrained:ensemble": None, "pretrained:cascade": 0.6}  # and their `sure_above`


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run_dir")
    parser.add_argument("--data_file", default="squad")
    arguments = parser.parse_args()
    dev = read_labelled(arguments.data_file, False)
    for name in (MEMBERS[1], *ENSEMBLES):
        shutil.rmtree(folder := shipped_folder(name), ignore_errors=True)
        if name in ENSEMBLES:
            ensemble = Ensemble(MEMBERS, SHARES, ENSEMBLES[name])
            describe(folder, ensemble, [Run.open(member) for member in MEMBERS])
        else:
            qa_zoo.export(
                arguments.run_dir, folder, format="onnx", quantize="int8", weights="final"
            )
        add_dev_score(run := Run.open(name), dev, Path(arguments.data_file).name)
        run.predictions_file().unlink()  # they are SQuAD's text
        print(f"{name}: {run.dev_score().f1:.2f} F1")


if __name__ == "__main__":
    main()
