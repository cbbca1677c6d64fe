"""The reader that comes with the package."""

import json
import re

import pytest
from helpers import DEV, ROOT, SHARED_DEV, assert_follows_flagfile, finish, start

from qa_zoo import Config, Reader, train
from qa_zoo.data.reading import read_data
from qa_zoo.storage.runs import Run

EXAMPLES = read_data(DEV).examples


def test_the_readme_example_answers_without_a_framework():
    readme = (ROOT / "README.md").read_text()
    question, context = (
        re.search(f'--{name}="(.*?)"', readme)[1] for name in ("question", "context")
    )
    prelude = "sys.modules['tensorflow'] = sys.modules['keras'] = None"
    command = "predict", f"--question={question}", f"--context={context}", "--json"
    [answer] = json.loads(finish(start(*command, prelude=prelude))[0])
    assert f"# {answer['text']}  (score {answer['score']:.3f}, " in readme


def test_one_question_does_not_wait_for_scipy():
    prelude = "import atexit; atexit.register(lambda: print('scipy' in sys.modules))"
    command = "predict", "--question=Who built it?", "--context=Ines Varga built it."
    assert finish(start(*command, prelude=prelude))[0].splitlines()[-1] == "False"


def test_its_onnx_file_and_its_keras_weights_are_one_model():
    asked = [e.question for e in EXAMPLES], [e.context for e in EXAMPLES]
    fast, keras = (Reader.load(weights=which).answer_batch(*asked) for which in (None, "final"))
    for [ours], [theirs] in zip(fast, keras, strict=True):
        assert (ours.text, ours.score) == (theirs.text, pytest.approx(theirs.score, abs=1e-4))


def test_it_finds_an_answer_at_the_end_of_20_000_words():
    filler = " ".join(dict.fromkeys(e.context for e in EXAMPLES))
    context = f"{filler} " * (20_000 // len(filler.split()) + 1)
    context += "The lighthouse telescope was donated by Marta Quill."
    [answer] = Reader.load().answer("Who donated the lighthouse telescope?", context)
    assert answer.text == "Marta Quill"


def test_it_was_trained_from_its_flagfile():
    assert_follows_flagfile(Run.open(None).config, "bidaf_plus")


def test_it_can_be_fine_tuned(tmp_path):
    config = Config(init_from="pretrained", train_file=DEV, run_dir=tmp_path, max_steps=2)
    before, after = Run.open(train(config)).progress().curve
    assert min(before.f1, after.f1) > 60


@pytest.mark.slow
@pytest.mark.skipif(not SHARED_DEV.exists(), reason="needs SQuAD's dev set in ../shared/data")
def test_it_scores_what_its_card_says():
    scores = json.loads(finish(start("evaluate", f"--data_file={SHARED_DEV}", "--json"))[0])
    card = (ROOT / "docs" / "pretrained.md").read_text()
    stated = re.search(r"\| SQuAD 1.1 dev \| 10,570 \| (\S+) \| (\S+) \|", card).groups()
    assert [scores["exact_match"], scores["f1"]] == pytest.approx(
        list(map(float, stated)), abs=0.06
    )
