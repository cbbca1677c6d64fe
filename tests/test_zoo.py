"""The papers' models that ship with weights."""

import hashlib
import json

import numpy as np
import pytest
from helpers import DEV, ROOT, TRAIN, assert_follows_flagfile, finish, start

import qa_zoo
from qa_zoo import Config, InputError, Reader
from qa_zoo.config.presets import PRESETS
from qa_zoo.storage import sources
from qa_zoo.storage.records import Record
from qa_zoo.storage.runs import TABLE, VECTORS_FILE, Run

NAMES = [name for name in sources.shipped_names() if name not in sources.READERS]
ASKED = "Who designed the bridge?", "The bridge was designed by Ines Varga in 1902."


@pytest.mark.parametrize("name", NAMES)
def test_it_is_the_run_of_its_recipe_and_its_record(name):
    run, record = Run.open(f"pretrained:{name}"), Record.open(ROOT / "results" / "recipes" / name)
    assert_follows_flagfile(run.config, f"../recipes/{name}")
    assert run.data.items() <= record.data.items() and run.progress().finished
    assert run.dev_score().f1 == pytest.approx(record.metrics["joint"]["f1"], abs=0.2)
    assert run.vectors_file == Run.open("pretrained:bidaf").vectors_file


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n == "bidaf" else pytest.mark.slow) for n in NAMES]
)
def test_it_answers_the_sample_at_least_as_well_as_squad(name):
    """The sample's 150 questions are easier, and none was trained on."""
    on_squad = Run.open(f"pretrained:{name}").dev_score().f1
    assert qa_zoo.evaluate(f"pretrained:{name}", TRAIN)["f1"] > on_squad


def test_no_table_is_shipped_twice():
    tables = sources.shipped_root().rglob(VECTORS_FILE)
    digests = [hashlib.sha256(path.read_bytes()).digest() for path in tables]
    assert len(set(digests)) == len(digests) > 1


def test_models_lists_every_preset_and_says_which_have_weights(run):
    rows = {row["model"]: row for row in json.loads(run("models", "--json"))}
    assert rows.keys() >= set(NAMES)
    assert all(row["weights"] == (row["f1"] is not None) for row in rows.values())
    assert (rows["bidaf"]["parameters"], round(rows["bidaf"]["f1"])) == (1_365_800, 78)
    flags = {row["flag"] for row in json.loads(run("models", "baseline", "--json"))}
    assert "--hidden_size=200" in flags and not any("modelling_layers" in flag for flag in flags)


def test_a_preset_without_weights_says_how_to_train_it(monkeypatch):
    monkeypatch.setitem(PRESETS, "mine", PRESETS["bidaf"])
    with pytest.raises(InputError, match="train --model=mine"):
        Reader.load("pretrained:mine")


@pytest.mark.parametrize("name", ["baseline", "minilm"])
def test_a_copy_of_a_model_that_shares_its_table_has_its_own(name, tmp_path):
    shipped = Run.open(f"pretrained:{name}")
    copy = Run.open(qa_zoo.export(shipped.path, tmp_path, format="compact", quantize="int8"))
    assert shipped.vectors_from and copy.vectors_file == tmp_path / VECTORS_FILE
    assert copy.vocabulary().entries == shipped.vocabulary().entries
    np.testing.assert_allclose(copy.vectors()[TABLE], shipped.vectors()[TABLE], atol=1e-5)


def test_a_strangers_run_cannot_take_vectors_from_any_folder(tmp_path):
    copy = qa_zoo.export("pretrained:baseline", tmp_path, format="compact")
    values = json.loads((copy / "run.json").read_text())
    (copy / "run.json").write_text(json.dumps(values | {"vectors_from": "../private"}))
    with pytest.raises(InputError, match="must name a shipped reader"):
        Run.open(copy)


@pytest.mark.slow
def test_one_draws_its_attention_fine_tunes_and_exports_offline(tmp_path, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)  # which importing TensorFlow sets
    name, page = "pretrained:baseline", tmp_path / "page.html"
    flags = f"--question={ASKED[0]}", f"--context={ASKED[1]}", f"--html={page}"
    said, noise = finish(start("predict", f"--run_dir={name}", *flags, HF_HUB_OFFLINE="1"))
    assert said.startswith("Ines Varga") and "WARNING" not in noise
    assert "attention" in page.read_text().lower()
    files = {"train_file": DEV, "dev_file": "none", "run_dir": tmp_path / "tuned"}
    tuned = qa_zoo.train(Config(init_from=name, max_steps=2, **files))
    fast = qa_zoo.export(name, tmp_path / "fast", format="onnx")
    assert {Reader.load(run).answer(*ASKED)[0].text for run in (tuned, fast)} == {"Ines Varga"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["drqa", "rnet", "qanet"])
def test_a_model_from_the_field_learns_and_exports(name, encoder_folder, tmp_path):
    import tensorflow as tf

    small = {"attention_heads": 2, "model_blocks": 1, "average_decay": 0, "warmup": 0}
    small = small if name == "qanet" else {"layers": 1}
    sizes = {"hidden_size": 16, "embedding_size": 16, "character_filters": 4, "batch_size": 16}
    files = {"train_file": TRAIN, "dev_file": DEV, "word_vectors": f"hf:{encoder_folder}"}
    recipe = {
        "max_steps": 60,
        "eval_every_steps": 30,
        "learning_rate": 0.01,
        "precision": "float32",
    }
    run = qa_zoo.train(Config(name, run_dir=tmp_path / "run", **small, **sizes, **files, **recipe))
    first, last = Run.open(run).progress().curve
    assert last.loss < 0.9 * first.loss
    [wanted] = Reader.load(run).answer(*ASKED)
    [found] = Reader.load(qa_zoo.export(run, tmp_path / "fast", format="onnx")).answer(*ASKED)
    assert (found.text, found.score) == (wanted.text, pytest.approx(wanted.score, abs=1e-3))
    served = tf.saved_model.load(qa_zoo.export(run, tmp_path / "served"))
    question, context = (tf.constant([text]) for text in ASKED)
    answer = served.signatures["serving_default"](question=question, context=context)["answer"]
    assert answer.numpy()[0].decode() == wanted.text
