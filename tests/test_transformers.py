"""Imported checkpoints, ensembles and teachers."""

import json
import math
import shutil

import numpy as np
import pytest
import safetensors.numpy
from helpers import AWKWARD_TEXTS, DEV, TRAIN, final_weights, tiny_run

import qa_zoo
from qa_zoo import Config, InputError, Reader
from qa_zoo.answering.decoding import log_total
from qa_zoo.answering.ensemble import own_score
from qa_zoo.answering.loading import open_model
from qa_zoo.data.reading import read_data
from qa_zoo.exporting.ensembles import write_ensemble
from qa_zoo.exporting.importing import import_checkpoint
from qa_zoo.storage.runs import Run
from qa_zoo.training.batches import Batches
from qa_zoo.training.teacher import Teacher

EXAMPLES = read_data(DEV).examples
PAIRS = [(e.question, e.context) for e in EXAMPLES[::4]]
WIDTH, HEADS, POSITIONS = 16, 2, 64
LINEAR = {
    "attention.self.query": (WIDTH, WIDTH),
    "attention.self.key": (WIDTH, WIDTH),
    "attention.self.value": (WIDTH, WIDTH),
    "attention.output.dense": (WIDTH, WIDTH),
    "attention.output.LayerNorm": (WIDTH,),
    "intermediate.dense": (32, WIDTH),
    "output.dense": (WIDTH, 32),
    "output.LayerNorm": (WIDTH,),
}


@pytest.fixture(scope="module")
def bert(tmp_path_factory, encoder_folder):
    """A one-layer BertForQuestionAnswering with random weights, in Hugging Face's files."""
    folder, random = tmp_path_factory.mktemp("bert"), np.random.default_rng(0)
    pieces = [*(encoder_folder / "vocab.txt").read_text().split(), "[CLS]", "[SEP]"]
    (folder / "vocab.txt").write_text("\n".join(pieces) + "\n")
    shutil.copy(encoder_folder / "tokenizer_config.json", folder)
    described = {"model_type": "bert", "num_hidden_layers": 1, "num_attention_heads": HEADS}
    (folder / "config.json").write_text(json.dumps(described))
    rows = {"word": len(pieces), "position": POSITIONS, "token_type": 2}
    shapes = {f"bert.embeddings.{n}_embeddings.weight": (size, WIDTH) for n, size in rows.items()}
    parts = {f"bert.encoder.layer.0.{name}": shape for name, shape in LINEAR.items()}
    parts |= {"bert.embeddings.LayerNorm": (WIDTH,), "qa_outputs": (2, WIDTH)}
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    tensors = {n: random.normal(0, 0.4, shape).astype(np.float32) for n, shape in shapes.items()}
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    return folder


@pytest.fixture(scope="module")
def imported(bert, tmp_path_factory):
    import_checkpoint(f"hf:{bert}", folder := tmp_path_factory.mktemp("imported"))
    return folder


def bert_logits(folder, question, context):
    """Devlin et al.'s model, straight from the checkpoint's tensors. Takes lists of pieces."""
    t = safetensors.numpy.load_file(folder / "model.safetensors")
    pieces = (folder / "vocab.txt").read_text().split()
    ids = [pieces.index(p) for p in ["[CLS]", *question, "[SEP]", *context, "[SEP]"]]

    def dense(x, name):
        return x @ t[f"{name}.weight"].T + t[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return x * t[f"{name}.LayerNorm.weight"] + t[f"{name}.LayerNorm.bias"]

    places, block = np.arange(len(ids)), "bert.encoder.layer.0"
    rows = {"word": ids, "position": places, "token_type": (places > len(question) + 1) * 1}
    x = sum(t[f"bert.embeddings.{name}_embeddings.weight"][at] for name, at in rows.items())
    x = norm(x, "bert.embeddings")
    q, k, v = (
        dense(x, f"{block}.attention.self.{name}").reshape(len(ids), HEADS, -1).swapaxes(0, 1)
        for name in ("query", "key", "value")
    )
    weights = np.exp(q @ k.swapaxes(1, 2) / math.sqrt(WIDTH / HEADS))
    mixed = (weights / weights.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(len(ids), -1)
    x = norm(x + dense(mixed, f"{block}.attention.output.dense"), f"{block}.attention.output")
    wide = dense(x, f"{block}.intermediate.dense")
    wide *= (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
    logits = dense(norm(x + dense(wide, f"{block}.output.dense"), f"{block}.output"), "qa_outputs")
    return logits[len(question) + 2 : -1] - logits[0]


def logits_of(run_dir, pairs=PAIRS):
    return list(open_model(Run.open(run_dir)).logits(pairs))


def test_an_import_gives_berts_logits_against_its_no_answer(bert, imported):
    [ours] = logits_of(imported, [("What was the?", "The zq 7x of")])
    context = ["the", "z", "##q", "7", "##x", "of"]
    theirs = bert_logits(bert, ["what", "was", "the", "?"], context)
    np.testing.assert_allclose(ours.start, theirs[[0, 1, 3, 4, 5], 0], atol=1e-4)
    np.testing.assert_allclose(ours.end, theirs[[0, 2, 4, 4, 5], 1], atol=1e-4)


def test_no_text_overflows_the_positions(imported):
    texts = [*AWKWARD_TEXTS, "zqzqzqzqzqzqzqzqzq " * 200]
    for read in logits_of(imported, [(text, text) for text in texts]):
        assert len(read.start) and np.isfinite([read.start, read.end]).all()


@pytest.mark.parametrize(
    ("described", "cause"),
    [({"model_type": "roberta"}, "architecture is roberta"), ({"hidden_act": "relu"}, "relu")],
)
def test_another_architecture_is_refused_by_name(bert, tmp_path, described, cause):
    path = shutil.copytree(bert, tmp_path / "other") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | described))
    with pytest.raises(InputError, match=cause):
        import_checkpoint(str(path.parent), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_an_import_abstains_only_if_told_to(bert, imported, run, tmp_path):
    run("import", f"hf:{bert}", "--abstain", f"--output_dir={tmp_path}")
    assert Reader.load(tmp_path).answer(*PAIRS[0], no_answer_threshold=0) == []
    assert Reader.load(imported).answer(*PAIRS[0], no_answer_threshold=0)


@pytest.mark.parametrize(("quantize", "error"), [(None, 1e-4), ("int8", 0.25)])
def test_its_onnx_export_reads_the_one_weights_file(imported, tmp_path, quantize, error):
    qa_zoo.export(imported, tmp_path, format="onnx", quantize=quantize)
    together = logits_of(tmp_path)
    for ours, theirs in zip(together, logits_of(imported), strict=True):
        np.testing.assert_allclose(ours.start, theirs.start, atol=error)
    assert np.array_equal(logits_of(tmp_path, PAIRS[:1])[0].end, together[0].end)
    assert final_weights(tmp_path).keys() == final_weights(imported).keys()
    assert b"weights-final.safetensors" in (tmp_path / "model.onnx").read_bytes()


@pytest.mark.slow
def test_the_preset_learns_from_a_checkpoint(bert, tmp_path):
    sizes = {"context_length": 40, "question_length": 16, "max_steps": 150, "learning_rate": 0.01}
    config = Config("minilm", word_vectors=f"hf:{bert}", train_file=TRAIN, dev_file=DEV, **sizes)
    run_dir = qa_zoo.train(config.replace(run_dir=tmp_path, eval_every_steps=50))
    first, *_, last = Run.open(run_dir).progress().curve
    assert last.loss < 0.8 * first.loss


def test_an_ensemble_is_the_mean_of_log_probabilities(imported, run, tmp_path):
    copy = shutil.copytree(imported, tmp_path / "copy")
    made = tmp_path / "made"
    run(
        "ensemble", "pretrained", copy, "--shares=3,1", f"--output_dir={made}", f"--data_file={DEV}"
    )
    shutil.rmtree(copy)
    moved = made.rename(tmp_path / "moved")
    assert Run.open(moved).ensemble.shares == [0.25, 0.75]  # the cheapest first
    for ours, a, b in zip(*map(logits_of, (moved, "pretrained", imported)), strict=True):
        mean = 0.75 * (a.start - log_total(a.start)) + 0.25 * (b.start - log_total(b.start))
        ours = ours.start - log_total(ours.start)
        np.testing.assert_allclose(ours, mean - log_total(mean), atol=1e-4)

    [row] = qa_zoo.compare([moved])
    assert row["model"] == "ensemble"
    assert row["f1"] == pytest.approx(qa_zoo.evaluate(moved, DEV)["f1"], abs=0.01)
    compact = Run.open(qa_zoo.export(moved, tmp_path / "compact", format="compact"))
    assert [member.config.model for member in compact.members()] == ["minilm", "bidaf_plus"]
    assert json.loads((moved / "run.json").read_text())["format_version"] == 2
    with pytest.raises(InputError, match=r"is an ensemble.*fine-tune.*member-1"):
        qa_zoo.train(Config(init_from=moved, train_file=DEV, run_dir=tmp_path / "tuned"))


def test_the_cheapest_member_answers_alone_when_sure(imported, tmp_path):
    alone = logits_of(imported)
    scores = [own_score(read, 22) for read in alone]
    sure_above = float(np.median(scores))
    write_ensemble(["pretrained", str(imported)], tmp_path, sure_above=sure_above)
    same = [
        np.allclose(a.start, b.start, atol=1e-4)
        for a, b in zip(alone, logits_of(tmp_path), strict=True)
    ]
    assert same == [score > sure_above for score in scores] and any(same) and not all(same)


@pytest.mark.parametrize(
    ("runs", "shares", "cause"),
    [(1, [], "two or more"), (2, [1], "--shares"), (2, [1, 0], "--shares")],
)
def test_a_bad_ensemble_is_refused(tmp_path, runs, shares, cause):
    with pytest.raises(InputError, match=cause):
        write_ensemble(["pretrained"] * runs, tmp_path, shares)


def test_soft_targets_follow_their_window_and_are_cached(bidaf_run, capsys):
    run, teacher = Run.open(bidaf_run), Teacher("pretrained")
    config = run.config.replace(teacher="pretrained", context_length=12, distractors=0.5)
    batches = Batches(EXAMPLES, config, run.vocabulary(), soft_targets=teacher.soft_targets)
    assert "The teacher reads" in capsys.readouterr().err
    every = [batches[step] for step in range(batches.steps_per_epoch)]
    for side in ("start", "end"):
        rows = [row for b in every for row in zip(b[side], b[f"{side}_targets"], strict=True)]
        assert all(t.sum() == pytest.approx(float(label >= 0), abs=1e-5) for label, t in rows)
        at_label = np.array([t[label] for label, t in rows if label >= 0])
        assert at_label.min() >= 0.5 - 1e-6 and 0.8 < at_label.mean() < 0.99
        assert np.mean([(t > 0).sum() for label, t in rows if label >= 0]) > 3
    teacher.soft_targets(EXAMPLES)
    assert not capsys.readouterr().err


@pytest.mark.slow
def test_a_teacher_changes_what_is_learnt(tmp_path):
    runs = [
        qa_zoo.train(tiny_run(tmp_path / str(share), "baseline", max_steps=3, **teacher))
        for share, teacher in enumerate(
            [{}, {"teacher": "pretrained", "teacher_weight": 0}, {"teacher": "pretrained"}]
        )
    ]
    alone, ignored, taught = (final_weights(run)["start/kernel"] for run in runs)
    np.testing.assert_allclose(alone, ignored, atol=1e-6)
    assert np.abs(alone - taught).max() > 1e-4
