"""Packs a finished run of `minilm12` as the shipped reader.

    python results/readers.py checkpoints/minilm12

It gets its confidence from the training articles that the run held out.
"""

import argparse
import dataclasses
import shutil

import qa_zoo
from qa_zoo.answering.calibration import calibrate
from qa_zoo.answering.loading import open_model
from qa_zoo.data.splits import read_splits
from qa_zoo.storage.calibration import write_calibration
from qa_zoo.storage.runs import Run
from qa_zoo.storage.sources import shipped_folder


def pack(source):
    """It still weighs "no answer", but gives a span unless it is asked not to."""
    name = f"pretrained:{source.config.model}"
    shutil.rmtree(folder := shipped_folder(name), ignore_errors=True)
    qa_zoo.export(source.path, folder, format="onnx", quantize="int8", weights="final")
    run = Run.open(name)
    config = run.config.replace(no_answer=False, weighs_no_answer=True)
    dataclasses.replace(run, config=config).write_settings()
    return Run.open(name)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Run.open)
    source = parser.parse_args().run
    if source.config.model != "minilm12":
        parser.error("expected a run of minilm12")
    held_out, run = read_splits(source.config).held_out, pack(source)
    write_calibration(run.path, calibrate(open_model(run), held_out))
    print(run.path)


if __name__ == "__main__":
    main()
