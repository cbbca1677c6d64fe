"""results/shrink.py, in small."""

import runpy

import numpy as np
import pytest
from helpers import DEV, ROOT, TRAIN

from qa_zoo import Config, Reader
from qa_zoo.data.reading import read_data
from qa_zoo.storage.runs import Run

RECIPE = runpy.run_path(str(ROOT / "results" / "shrink.py"))
PAIRS = [(e.question, e.context) for e in read_data(DEV).examples[::10]]


def test_kept_layers_are_numbered_anew_and_other_weights_stay():
    weights = {f"encoder_{n}/mix/kernel": n for n in range(12)} | {"start/kernel": -1}
    wanted = {"encoder_0/mix/kernel": 1, "encoder_1/mix/kernel": 10, "start/kernel": -1}
    assert RECIPE["kept"](weights, [1, 10]) == wanted


def start_logits(run_dir):
    return np.concatenate([read.start for read in Reader.load(run_dir).model.logits(PAIRS)])


@pytest.mark.slow
def test_one_layer_comes_closer_to_twelve_and_resumes(tmp_path):
    files = {"train_file": TRAIN, "dev_file": "none", "run_dir": tmp_path}
    rate = {"learning_rate": 0.001, "schedule": "constant", "warmup": 0}
    config = Config(init_from="pretrained", context_length=30, batch_size=4, **files, **rate)
    wanted, errors = start_logits("pretrained"), []
    for steps in (1, 20):
        run = Run.open(RECIPE["shrink"](config.replace(max_steps=steps), {0: 11}))
        errors.append(np.abs(start_logits(run.path) - wanted).mean())
    assert (run.config.transformer_layers, run.config.ranks, run.progress().step) == (1, True, 20)
    assert errors[1] < 0.7 * errors[0]
