import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import DEV, RELEASED

from qa_zoo import InputError, Reader
from qa_zoo.answering import calibration
from qa_zoo.answering.loading import open_model
from qa_zoo.answering.policy import Policy
from qa_zoo.answering.spans import Span
from qa_zoo.data.reading import read_data
from qa_zoo.storage.calibration import (
    CALIBRATION_FILE,
    Calibration,
    Logistic,
    read_calibration,
    write_calibration,
)
from qa_zoo.storage.runs import Run
from qa_zoo.training.confidence import fit_calibration

EXAMPLES = read_data(DEV).examples
QUESTION, TEXT = "When was the trust founded?", "The Harbour Trust was founded in 1902 by a pilot."


@pytest.fixture(scope="module")
def reader():
    return Reader.load("pretrained:bidaf_plus")


def test_confidence_tells_a_text_without_the_answer(reader):
    [found], [guessed] = (reader.answer(QUESTION, text) for text in (TEXT, "Bananas are yellow."))
    assert found.confidence > 0.8 and guessed.confidence < 0.05 < guessed.score
    kept = reader.answer_batch([QUESTION] * 2, [TEXT, "Bananas are yellow."], min_confidence=0.5)
    assert [[answer.text for answer in answers] for answers in kept] == [["1902"], []]


def test_confidence_does_not_shrink_with_length_as_score_does(reader):
    [alone], [among] = (reader.answer(QUESTION, [TEXT] * copies) for copies in (1, 20))
    assert among.confidence == pytest.approx(alone.confidence, abs=1e-3) and among.score < 0.01
    filler = "\n\n".join(dict.fromkeys(example.context for example in EXAMPLES))
    [long] = reader.answer(QUESTION, "\n\n".join([TEXT, filler] * 3))
    assert long.text == "1902" and long.confidence > 0.8 > 0.5 > long.score


TRUTH = Calibration(Logistic(0.5, -0.5, -3), Logistic(0.1, 1, 0.5))


def drawn_outcomes(count, seed=0):
    random, parts = np.random.default_rng(seed), (TRUTH.answerable, TRUTH.right)
    spans = [Span(0, 1, random.normal(5, 6), -random.exponential()) for _ in range(count)]
    odds = [[p.logit * span.logit + p.share * span.share + p.bias for p in parts] for span in spans]
    drawn = random.logistic(size=(count, 2)) < odds
    return [calibration.Outcome(s, a, a and b) for s, (a, b) in zip(spans, drawn, strict=True)]


def error_of(fitted):
    ours, true = (Policy(22, calibration=numbers) for numbers in (fitted, TRUTH))
    spans = [one.span for one in drawn_outcomes(300)]
    return np.mean([abs(ours.confidence(span, 0) - true.confidence(span, 0)) for span in spans])


def test_the_fit_recovers_the_chances_behind_its_data():
    found = drawn_outcomes(4000)
    assert error_of(calibration.fit(found)) < 0.015
    assert calibration.fit([one._replace(right=False) for one in found]) is None


def test_a_prior_steadies_a_small_fit_but_not_its_level_and_yields_to_a_large_one():
    too_sure = Calibration(replace(TRUTH.answerable, bias=3), replace(TRUTH.right, bias=4))
    samples = [drawn_outcomes(60, seed) for seed in range(10)]
    alone, steadied = (
        np.mean([error_of(calibration.fit(found, prior)) for found in samples])
        for prior in (None, too_sure)
    )
    assert steadied < 0.8 * alone
    mistaken = Calibration(Logistic(0.2, 0, 0), Logistic(0, 0, 0))
    assert error_of(calibration.fit(drawn_outcomes(4000), mistaken)) < 0.03 < error_of(mistaken)


def test_a_run_s_new_fit_has_the_one_that_it_inherited_as_its_prior(tmp_path):
    run = Run.open(shutil.copytree(RELEASED / "onnx", tmp_path / "run"))
    model, examples = open_model(run), read_data(RELEASED / "train.json").examples + EXAMPLES
    write_calibration(run.path, TRUTH)
    fit_calibration(run, model, examples)
    alone, steadied = (calibration.calibrate(model, examples, prior=x) for x in (None, TRUTH))
    assert read_calibration(run.path) == steadied != alone


def test_half_of_the_sample_lacks_its_answer(monkeypatch):
    sample = calibration.balanced_sample(EXAMPLES, 30)
    assert len(sample) == 60
    for own, other in zip(sample[::2], sample[1::2], strict=True):
        assert (other.question, other.answers) == (own.question, ())
        assert own.answers[0].text not in other.context
    given = [replace(example, question="Why?", answers=()) for example in EXAMPLES]
    assert {e.question for e in calibration.balanced_sample(EXAMPLES + given, 9)[1::2]} == {"Why?"}
    monkeypatch.setattr(calibration, "_MOST_CHARACTERS", 2000)
    assert 0 < sum(len(e.context) for e in calibration.balanced_sample(EXAMPLES, 30)) <= 4000


def test_a_run_is_calibrated_only_on_enough_data(tmp_path):
    model = open_model(Run.open(RELEASED / "onnx"))
    examples = read_data(RELEASED / "train.json").examples + EXAMPLES
    fitted = calibration.calibrate(model, examples)
    write_calibration(tmp_path, fitted)
    assert fitted and read_calibration(tmp_path) == fitted
    one_context = [replace(example, context=TEXT) for example in EXAMPLES]
    for few in (examples[:10], one_context, []):
        assert calibration.calibrate(model, few) is None
    write_calibration(tmp_path, None)
    assert read_calibration(tmp_path) is None


def test_a_run_without_a_calibration_falls_back_on_score_and_says_so():
    reader = Reader.load(RELEASED / "onnx")
    [answer] = reader.answer(QUESTION, TEXT)
    assert not reader.calibrated and answer.confidence == answer.score
    with pytest.warns(UserWarning, match="no calibration"):
        assert reader.answer(QUESTION, TEXT, min_confidence=1) == []


@pytest.mark.parametrize("least", [-0.1, 50, float("nan"), "0.5", None])
def test_a_bad_minimum_is_named(reader, least):
    with pytest.raises(InputError, match="min_confidence must be from 0 to 1"):
        reader.answer(QUESTION, TEXT, min_confidence=least)


@pytest.mark.parametrize("part", [5, {}, {"logit": "1", "share": 1, "bias": float("nan")}])
def test_a_damaged_calibration_is_named(tmp_path, part):
    folder = shutil.copytree(RELEASED / "onnx", tmp_path / "run")
    values = {"format_version": 1, "answerable": part, "right": part}
    (folder / CALIBRATION_FILE).write_text(json.dumps(values))
    with pytest.raises(InputError, match=f"{CALIBRATION_FILE}: is damaged"):
        Reader.load(folder)
