"""The readers that come with the package. "pretrained" always names the released one."""

import json
import re
from dataclasses import replace

import pytest
from helpers import DEV, ROOT, SHARED_DEV, TRAIN, assert_follows_flagfile, finish, start

from qa_zoo import Config, Reader, evaluate, export, metrics, train
from qa_zoo.config.flagfiles import read_config
from qa_zoo.config.settings import SETTINGS, differences
from qa_zoo.data.examples import Gold
from qa_zoo.data.formats.squad import to_squad
from qa_zoo.data.reading import read_data
from qa_zoo.storage.runs import Run
from qa_zoo.storage.sources import READERS

EXAMPLES = read_data(DEV).examples
CARD = (ROOT / "docs" / "pretrained.md").read_text()
ASKED = [e.question for e in EXAMPLES], [e.context for e in EXAMPLES]


def test_the_readme_example_answers_without_a_framework():
    readme = (ROOT / "README.md").read_text()
    question, context = (
        re.search(f'--{name}="(.*?)"', readme)[1] for name in ("question", "context")
    )
    prelude = "sys.modules['tensorflow'] = sys.modules['keras'] = None"
    command = "predict", f"--question={question}", f"--context={context}"
    [line] = finish(start(*command, prelude=prelude))[0].splitlines()
    assert f"# {line}".split() in [text.split() for text in readme.splitlines()]


def test_one_question_does_not_wait_for_scipy():
    prelude = "import atexit; atexit.register(lambda: print('scipy' in sys.modules))"
    command = "predict", "--question=Who built it?", "--context=Ines Varga built it."
    assert finish(start(*command, prelude=prelude))[0].splitlines()[-1] == "False"


@pytest.mark.slow
def test_its_onnx_file_and_its_keras_weights_are_one_model():
    readers = (Reader.load("pretrained", weights=which) for which in (None, "final"))
    fast, keras = (reader.answer_batch(*ASKED) for reader in readers)
    for [ours], [theirs] in zip(fast, keras, strict=True):
        assert (ours.text, ours.score) == (theirs.text, pytest.approx(theirs.score, abs=1e-4))


@pytest.mark.parametrize("name", ["pretrained", pytest.param(None, marks=pytest.mark.slow)])
def test_it_finds_an_answer_at_the_end_of_20_000_words(name):
    filler = " ".join(dict.fromkeys(e.context for e in EXAMPLES))
    context = f"{filler} " * (20_000 // len(filler.split()) + 1)
    context += "The lighthouse telescope was donated by Marta Quill."
    [answer] = Reader.load(name).answer("Who donated the lighthouse telescope?", context)
    assert answer.text == "Marta Quill"


def test_it_was_trained_from_its_flagfile():
    assert_follows_flagfile(Run.open("pretrained").config, "bidaf_plus")
    stored, wanted = (
        Run.open("pretrained:minilm").config,
        read_config(ROOT / "flags" / "minilm_whole.flags"),
    )
    assert not differences(stored, wanted, SETTINGS.keys() - wanted.given.keys())


@pytest.mark.parametrize("name", READERS)
def test_each_reader_is_listed_calibrated_and_as_good_as_its_card_says(name, run):
    source = f"pretrained:{name}"
    assert source in run("models") and Reader.load(source).calibrated
    score = Run.open(source).dev_score()
    stated = re.search(rf"^\| `{source}` \| (\S+) \| (\S+) \|", CARD, re.M).groups()
    # The progress of bidaf_plus is the first release's, from before answers were whole spans.
    assert [score.exact_match, score.f1] == pytest.approx(
        list(map(float, stated)), abs=0.4 if name == "bidaf_plus" else 0.06
    )


@pytest.mark.parametrize(
    ("name", "exact_match", "f1"),
    [
        ("ensemble", 88.7, 97.4),
        ("cascade", 89.3, 97.8),
        ("minilm", 86.7, 96.9),
        ("bidaf_plus", 85.3, 97.2),
    ],
)
def test_each_reader_keeps_its_score_on_the_sample(name, exact_match, f1):
    """None was trained on these 150 questions. int8 may round two of them otherwise elsewhere."""
    scores = evaluate(f"pretrained:{name}", TRAIN)
    assert [scores["exact_match"], scores["f1"]] == pytest.approx([exact_match, f1], abs=1.5)


def test_the_default_is_the_ensemble_but_export_keeps_the_released_reader(tmp_path):
    members = Run.open(None).members()
    assert [member.path for member in members] == [
        Run.open(name).path for name in ("pretrained", "pretrained:minilm")
    ]
    assert Run.open(export(None, tmp_path, format="compact")).config.model == "bidaf_plus"


@pytest.mark.parametrize("case", [str.upper, str.lower, str.title])
def test_the_default_reads_any_letter_case(case):
    context = (
        "The Harbour Trust runs three ferries. Tickets cost four pounds. The office is in Leith."
    )
    [answer] = Reader.load().answer("What do tickets cost?", case(context))
    assert answer.text.lower() == "four pounds"


def test_the_default_doubts_a_text_that_does_not_say():
    reader, asked = Reader.load(), ("When was the trust founded?", "Bananas are yellow.")
    assert reader.answer(*asked) and not reader.answer(*asked, min_confidence=0.2)


@pytest.mark.slow
def test_fine_tuning_teaches_it_something_new_and_keeps_what_it_knew(tmp_path):
    """Only training can tell it that the password is a passage's first two words."""
    files = {}
    for name, path in (("train_file", TRAIN), ("dev_file", DEV)):
        usual = read_data(path).examples[::5]
        asked = [replace(e, id=f"new-{e.id}", question="What is the password?") for e in usual]
        examples = [replace(e, answers=(Gold(" ".join(e.context.split()[:2]), 0),)) for e in asked]
        files[name] = tmp_path / f"{name}.json"
        files[name].write_text(json.dumps(to_squad(examples + usual * (path == TRAIN))))
    config = Config(init_from="pretrained", run_dir=tmp_path / "run", epochs=6, **files)
    before, *_, after = Run.open(train(config)).progress().curve
    assert before.exact_match < 30 and after.exact_match > 70
    found = Reader.load(config.run_dir, weights="final").answer_batch(*ASKED)
    predictions = {e.id: answer.text for e, [answer] in zip(EXAMPLES, found, strict=True)}
    assert metrics.score(EXAMPLES, predictions)["f1"] > 60


@pytest.mark.slow
@pytest.mark.skipif(not SHARED_DEV.exists(), reason="needs SQuAD's dev set in ../shared/data")
def test_it_scores_what_its_card_says():
    command = "evaluate", "--run_dir=pretrained", f"--data_file={SHARED_DEV}", "--json"
    scores = json.loads(finish(start(*command))[0])
    stated = re.search(r"\| `pretrained:bidaf_plus` \| (\S+) \| (\S+) \|", CARD).groups()
    assert [scores["exact_match"], scores["f1"]] == pytest.approx(
        list(map(float, stated)), abs=0.06
    )
