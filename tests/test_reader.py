import json
import pickle
import shutil
import tracemalloc

import numpy as np
import pytest
from helpers import AWKWARD_TEXTS, DEV, RELEASED, ROOT

import qa_zoo
from qa_zoo import InputError, Reader
from qa_zoo.answering.inference import Inference
from qa_zoo.config import ModelSpec
from qa_zoo.data.reading import read_data
from qa_zoo.text.preprocessors import make_preprocessor
from qa_zoo.text.vocabulary import Vocabulary

EXAMPLES = read_data(DEV).examples
CASES = map(json.loads, (ROOT / "tests/cases/text.jsonl").read_text("utf-8").splitlines())
# A case with `save_as` is for `qa-zoo ask`, and letter case is for an uncased reader.
CASES = [case for case in CASES if "save_as" not in case and case["kind"] != "letter-case"]


@pytest.fixture(scope="module")
def reader():
    return Reader.load("pretrained:bidaf_plus")


def gold_finder(**settings):
    """A Reader whose model gives the word `gold` logit 5 and every other word 0."""

    def engine(batch):
        assert batch["context_ids"].shape[1] <= 50
        return dict.fromkeys(("start_logits", "end_logits"), (batch["context_ids"] == 2) * 5.0)

    reader, spec = Reader.load(RELEASED / "onnx"), ModelSpec(context_length=50, **settings)
    reader.model = Inference(make_preprocessor(spec, Vocabulary(["gold"])), engine)
    reader.policy = reader.model.policy
    return reader


@pytest.mark.parametrize("before", [0, 37, 44, 49, 50, 19_999])
def test_one_softmax_covers_all_windows(before):
    context = "dirt " * before + "gold" + " dirt" * (19_999 - before)
    [answer] = gold_finder().answer("What?", context)
    assert (answer.text, answer.start) == ("gold", 5 * before)
    assert answer.score == pytest.approx((np.exp(5) / (np.exp(5) + 19_999)) ** 2)


def test_passages_share_the_softmax_and_no_span_crosses_them():
    answers = gold_finder().answer("What?", ["dirt dirt", "dirt gold", "gold"], top_k=99)
    assert [(a.text, a.passage) for a in answers[:2]] == [("gold", 1), ("gold", 2)]
    assert answers[0].score == pytest.approx((np.exp(5) / (2 * np.exp(5) + 3)) ** 2)
    assert len(answers) == 3 + 3 + 1


def test_many_answers_from_many_passages_take_little_more_memory_than_one():
    def peak(top_k):
        tracemalloc.start()
        answers = gold_finder().answer("What?", ["dirt gold " * 10] * 300, top_k)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(answers) == top_k
        return most

    assert peak(200) < 1.5 * peak(1)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_text_as_people_write_it(reader, case):
    [answer] = reader.answer(case["question"], case["context"])
    assert answer.text in case["answers"]
    assert case["context"][answer.start : answer.end] == answer.text


def test_a_reader_pickles_as_its_folder_and_arguments(reader, tmp_path, monkeypatch):
    assert len(pickle.dumps(reader)) < 500 and bytes(ROOT) not in pickle.dumps(reader)
    monkeypatch.chdir(RELEASED)
    own = Reader.load("onnx", threads=1)
    monkeypatch.chdir(tmp_path)
    asked = EXAMPLES[0].question, EXAMPLES[0].context, 3
    for one in (reader, own):
        assert pickle.loads(pickle.dumps(one)).answer(*asked) == one.answer(*asked)


def test_only_a_model_trained_for_it_abstains():
    assert gold_finder().answer("What?", "dirt", no_answer_threshold=0)
    abstainer = gold_finder(no_answer=True)
    assert abstainer.answer("What?", "dirt", no_answer_threshold=0.4) == []
    assert abstainer.answer("What?", "dirt", no_answer_threshold=0.6)
    assert abstainer.answer("What?", "gold", no_answer_threshold=0.01)


@pytest.mark.parametrize("context", AWKWARD_TEXTS)
def test_answers_are_distinct_slices_best_first(reader, context):
    answers = reader.answer("Who ran the café?", context, top_k=6)
    assert answers and all(context[a.start : a.end] == a.text and a.text for a in answers)
    assert len({(a.start, a.end) for a in answers}) == len(answers)
    assert sorted(answers, key=lambda a: -a.score) == answers
    assert sum(a.score for a in answers) <= 1 + 1e-6
    assert reader.answer("Who ran the café?", context, top_k=5) == answers[:5]


def test_batch_form_gives_the_single_answers(reader):
    batch = reader.answer_batch([e.question for e in EXAMPLES], [e.context for e in EXAMPLES])
    for example, [found] in zip(EXAMPLES, batch, strict=True):
        [alone] = reader.answer(example.question, example.context)
        assert (found.text, found.score) == (alone.text, pytest.approx(alone.score, rel=1e-3))
    assert reader.answer_batch([], []) == []


def test_text_with_nothing_visible_has_no_answer(reader):
    assert reader.answer("Who?", "\u200b") == reader.answer("\u200b", "Ann did.") == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((" ", "Ann did."), "question is empty"),
        (("Who?", ""), "context is empty"),
        (("Who?", []), "passages is empty"),
        (("Who?", b"Ann"), "type bytes"),
        (("Who?", "Ann", 0), "top_k"),
    ],
)
def test_bad_arguments_are_named(reader, arguments, message):
    with pytest.raises(InputError, match=message):
        reader.answer(*arguments)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(RELEASED / "compact", tmp_path / "moved")


def test_a_moved_run_loads_as_a_plain_model(copy, tmp_path):
    inputs = {"context_ids": np.int32([[4, 9, 7]]), "question_ids": np.int32([[9]])}
    qa_zoo.load_model(copy).save(tmp_path / "model.keras")
    import keras  # once load_model has chosen the back end

    found = keras.saving.load_model(tmp_path / "model.keras")(inputs)
    expected = qa_zoo.load_model(RELEASED / "compact")(inputs)
    np.testing.assert_array_equal(found["end_logits"], expected["end_logits"])


def test_a_newer_format_is_refused(copy):
    settings = json.loads((copy / "run.json").read_text())
    (copy / "run.json").write_text(json.dumps(settings | {"format_version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        Reader.load(copy)


@pytest.mark.parametrize(
    "name", ["run.json", "vocabulary.json", "vectors.safetensors", "weights-best.safetensors"]
)
def test_a_damaged_file_is_named(copy, name):
    for content in ((copy / name).read_bytes()[:-9], pickle.dumps(print), b"[]"):
        (copy / name).write_bytes(content)
        with pytest.raises(InputError, match=name):
            Reader.load(copy)
