import json
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from helpers import AWKWARD_TEXTS, DEV, sample_words, tiny_run
from hypothesis import given, settings
from hypothesis import strategies as st

import qa_zoo
from qa_zoo.cli import main
from qa_zoo.data.reading import read_data
from qa_zoo.exporting.graph_text import GraphText
from qa_zoo.text.features import Corpus
from qa_zoo.text.vocabulary import Vocabulary

EXAMPLES = read_data(DEV).examples
PAIRS = [
    *((e.question, e.context) for e in EXAMPLES),
    *(("Who ran the Café?", text) for text in AWKWARD_TEXTS),
    *((text, EXAMPLES[0].context) for text in AWKWARD_TEXTS),
    (EXAMPLES[3].question * 9, " ".join(e.context for e in EXAMPLES[::5])),
    ("Why do zebras juggle?", EXAMPLES[0].context),
    ("Who?", "\u200b"),
    ("\u200b", "Ann did."),
]
SERVE = """
import json, sys
sys.modules["qa_zoo"] = None
import tensorflow as tf
questions, contexts = zip(*json.load(sys.stdin))
model = tf.saved_model.load(sys.argv[1])
out = model.signatures["serving_default"](question=questions, context=contexts)
answers = [text.decode() for text in out.pop("answer").numpy()]
print(json.dumps({"answer": answers} | {k: v.numpy().tolist() for k, v in out.items()}))
"""


def export(run_dir, folder, *flags):
    assert main(["export", f"--run_dir={run_dir}", f"--output_dir={folder}", *flags]) == 0
    return folder


@pytest.fixture(scope="module")
def exported(bidaf_run, tmp_path_factory):
    return export(bidaf_run, tmp_path_factory.mktemp("export"))


def check_against_reader(run_dir, folder):
    command = [sys.executable, "-c", SERVE, folder]
    done = subprocess.run(command, input=json.dumps(PAIRS), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    served = json.loads(done.stdout)
    expected = qa_zoo.Reader.load(run_dir).answer_batch(*zip(*PAIRS, strict=True))
    for index, answers in enumerate(expected):
        answer = answers[0] if answers else qa_zoo.Answer("", -1, -1, 0.0)
        found = [served[key][index] for key in ("answer", "start", "end", "score")]
        assert found == [answer.text, answer.start, answer.end, pytest.approx(answer.score, 1e-3)]
    return served


def test_saved_model_gives_the_readers_answers_without_qa_zoo(bidaf_run, exported):
    assert set(check_against_reader(bidaf_run, exported)) == {"answer", "start", "end", "score"}


def test_saved_model_with_pieces_and_features_abstains_as_the_reader_does(plus_run, tmp_path):
    served = check_against_reader(plus_run, export(plus_run, tmp_path / "export"))
    assert served["start"][-3] == -1 and served["no_answer_probability"][-3] > 0.5
    assert max(served["start"]) >= 0


def test_signatures_at_their_edges(bidaf_run, exported):
    model = tf.saved_model.load(str(exported))
    ids = {"context_ids": tf.constant([[4, 9, 0]]), "question_ids": tf.constant([[9]])}
    expected = qa_zoo.load_model(bidaf_run)(ids)["start_logits"]
    np.testing.assert_allclose(model.signatures["logits"](**ids)["start_logits"], expected, 1e-4)

    def serve(questions, contexts):
        texts = {"question": questions, "context": contexts}
        tensors = {name: tf.constant(value, tf.string) for name, value in texts.items()}
        return model.signatures["serving_default"](**tensors)

    assert serve([], [])["answer"].shape == (0,)
    assert serve([""], [""])["start"].numpy().tolist() == [-1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="as many items"):
        serve(["Who?"], ["Ann.", "Bo."])
    with pytest.raises(tf.errors.InvalidArgumentError, match="context is not UTF-8"):
        serve(["Who?"], [b"caf\xe9"])
    graph = (exported / "saved_model.pb").read_bytes()
    assert b"PyFunc" not in graph and b"CudnnRNN" not in graph


@pytest.mark.parametrize("kind", ["words", "cased_pieces", "folded_pieces"])
def test_graph_tokenizer_is_pythons(kind):
    entries = [*sample_words(), "A", "a", "é", "ß", "##a", "##aa", "##A", "##e", "##é", "##1", "1"]
    vocabulary = Vocabulary(list(dict.fromkeys(entries)), kind)
    config = qa_zoo.Config("bidaf_plus", word_pieces=vocabulary.has_pieces)
    tokenize = tf.function(
        GraphText(config, vocabulary).tokenize, [tf.TensorSpec([None], "string")]
    )
    texts = st.text() | st.text("aAéÉe\u0301ẞ1 .İ") | st.sampled_from(AWKWARD_TEXTS)

    @settings(derandomize=True, deadline=None, max_examples=150)
    @given(st.lists(texts, min_size=1, max_size=4))
    def check(texts):
        found, corpus = tokenize(tf.constant(texts)), Corpus(texts, config, vocabulary)
        assert found.counts.numpy().tolist() == [len(corpus[text].forms) for text in texts]
        spans = np.concatenate([corpus[text].spans for text in texts])
        np.testing.assert_array_equal(np.c_[found.starts, found.ends], spans)
        forms = np.concatenate([corpus[text].forms for text in texts])
        for name, values in found.features.items():
            np.testing.assert_array_equal(values, corpus.inputs("x", [forms])[f"x_{name}"][0])

    check()


def test_treebank_run_exports_logits_only_and_says_so(tmp_path, capsys):
    config = tiny_run(tmp_path / "run", "baseline", tokenizer="treebank", max_steps=1)
    folder = export(qa_zoo.train(config), tmp_path / "export")
    assert "only the token-level signature" in capsys.readouterr().err
    assert list(tf.saved_model.load(str(folder)).signatures) == ["logits"]


def test_compact_copy_is_smaller_and_answers_alike(plus_run, tmp_path):
    folder = export(plus_run, tmp_path / "compact", "--format=compact")
    for name in ("vectors.safetensors", "weights-best.safetensors"):
        assert (folder / name).stat().st_size < 0.6 * (plus_run / name).stat().st_size
    assert str(tmp_path.parent) not in (folder / "run.json").read_text()
    asked = [e.question for e in EXAMPLES], [e.context for e in EXAMPLES]
    ours, theirs = (
        [a.score for [a] in qa_zoo.Reader.load(run).answer_batch(*asked, no_answer_threshold=1)]
        for run in (folder, plus_run)
    )
    np.testing.assert_allclose(ours, theirs, atol=0.05)


def test_export_overwrites_nothing(bidaf_run, tmp_path, capsys):
    (tmp_path / "mine.txt").write_text("mine")
    assert main(["export", f"--run_dir={bidaf_run}", f"--output_dir={tmp_path}"]) == 2
    assert "not empty" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
