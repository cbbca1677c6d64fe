"""A step that takes a large batch in parts. test_jax.py runs this on JAX too."""

import numpy as np
import pytest
from helpers import tiny_run

from checkpoints import Made
from qa_zoo.system import framework
from qa_zoo.training.batches import Batches
from qa_zoo.training.plan import make_plan
from qa_zoo.training.session import make_step

pytestmark = pytest.mark.slow


def test_a_small_card_takes_parts_that_make_the_update_of_the_whole_batch(tmp_path, monkeypatch):
    Made(tmp_path / "base", head="rank")
    sizes = {"context_length": 30, "question_length": 20, "batch_size": 5, "dropout": 0}
    plain = {"optimizer": "sgd", "learning_rate": 1, "schedule": "constant", "warmup": 0}
    base = f"hf:{tmp_path / 'base'}"
    plan = make_plan(tiny_run(tmp_path / "run", "minilm", word_vectors=base, **sizes, **plain))
    config = plan.run.config
    batch = Batches(plan.train, config, plan.preprocessor.vocabulary)[0]
    step = make_step(config, plan.losses, 10)
    step.start_from(plan.first_weights)
    before, found = step.state(), {}
    monkeypatch.setattr(framework, "gpu", lambda: ("A card", 9.0))
    for memory in (80 * 2**30, 2**20):
        monkeypatch.setattr(step, "gpu_memory", lambda memory=memory: memory)
        vars(step).pop("_memory", None)
        step.restore(before)
        found[step.count_parts(batch)] = step(step.place(batch), 1.0), step.weights()
    (whole, moved), (in_parts, weights) = found[1], found[4]  # no part is empty
    assert [in_parts[0]["spans"], in_parts[1]] == pytest.approx([whole[0]["spans"], whole[1]], 1e-4)
    assert max(np.abs(moved[name] - before[name]).max() for name in moved) > 0.01
    for name in moved:
        np.testing.assert_allclose(weights[name], moved[name], atol=1e-5, err_msg=name)


def test_qanet_takes_a_batch_of_long_paragraphs_in_parts(tmp_path):
    plan = make_plan(tiny_run(tmp_path / "run", "qanet", model_blocks=1, attention_heads=2))
    step = make_step(plan.run.config, plan.losses, 10)
    shapes = (128, 400), (512, 400), (512, 64)
    assert [step.count_parts({"context_ids": np.ones(shape)}) for shape in shapes] == [1, 4, 1]
