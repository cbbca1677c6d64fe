from dataclasses import replace

import numpy as np
import pytest
from helpers import TRAIN, sample_words

from qa_zoo import Config, InputError
from qa_zoo.data.examples import Example, Gold
from qa_zoo.data.reading import read_data
from qa_zoo.data.splits import checksum, hold_out
from qa_zoo.text.tokens import token_spans
from qa_zoo.text.vocabulary import Vocabulary
from qa_zoo.training.batches import Batches

EXAMPLES = read_data(TRAIN).examples
VOCABULARY = Vocabulary(sample_words())


def make(examples=EXAMPLES, options=None, **settings):
    return Batches(examples, Config(batch_size=16, **settings), VOCABULARY, **options or {})


def rows(batches, epoch=0):
    """An epoch as (question, context, answer), in words."""

    def words(ids):
        return " ".join(VOCABULARY.entries[i - 2] for i in ids if i)

    for step in range(batches.steps_per_epoch):
        batch = batches[epoch * batches.steps_per_epoch + step]
        assert batch["weight"].sum() == pytest.approx(1)
        for row in np.flatnonzero(batch["weight"]):
            context, start, end = (batch[key][row] for key in ("context_ids", "start", "end"))
            answer = words(context[start : end + 1]) if start >= 0 else None
            yield words(batch["question_ids"][row]), words(context), answer


def spaced(text):
    return " ".join(text[a:b].lower() for a, b in token_spans(text))


LABELS = sorted((spaced(e.question), spaced(e.answers[0].text)) for e in EXAMPLES)


@pytest.mark.parametrize("settings", [{}, {"context_length": 12}, {"short_epochs": 1}])
def test_an_epoch_has_every_question_once_with_its_answer(settings):
    assert sorted((q, answer) for q, _, answer in rows(make(**settings))) == LABELS


def test_short_epochs_come_first():
    batches = make(short_epochs=1, short_length=10)
    longest = [max(len(context.split()) for _, context, _ in rows(batches, n)) for n in (0, 1)]
    assert longest[0] == 10 and longest[1] > 30


def test_a_batch_depends_on_seed_and_step_alone():
    used = make(context_length=20, distractors=0.5)
    list(rows(used))
    np.testing.assert_equal(used[31], make(context_length=20, distractors=0.5)[31])
    assert list(rows(make())) != list(rows(make(seed=1)))
    assert list(rows(make())) != list(rows(make(), epoch=1))


def test_bucketing_pads_little_and_few_shapes_are_few():
    random = np.random.default_rng(0)
    examples = [
        Example(str(i), "who", "the " * random.integers(20, 300), (Gold("the", 0),))
        for i in range(1600)
    ]
    batches, few = make(examples), make(examples, {"few_shapes": True, "replicas": 3})
    assert np.mean([(batches[step]["context_ids"] > 0).mean() for step in range(100)]) > 0.93
    shapes = {few[step]["context_ids"].shape for step in range(100)}
    assert len(shapes) <= 4 and {shape[0] for shape in shapes} == {18}


def test_distractors_never_hold_the_answer():
    long = Example("long", "who", "the " * 50 + "who " + "the " * 50, (Gold("who", 200),))
    found = list(rows(make([long], context_length=20, distractors=9)))
    assert sorted(("who" in text, answer or "") for _, text, answer in found) == (
        [(False, "")] * 9 + [(True, "who")]
    )
    one_article = [replace(e, article="all") for e in EXAMPLES]
    passages = {spaced(e.context) for e in EXAMPLES}
    others = [text for _, text, answer in rows(make(one_article, distractors=1)) if not answer]
    assert len(others) == len(EXAMPLES) and set(others) <= passages


def test_what_is_left_out_is_counted_or_refused():
    good = Example("a", "who", "the sea", (Gold(" sea", 3),))
    examples = [
        good,
        replace(good, answers=None),
        replace(good, answers=(Gold("sky", None),)),
        replace(good, context="the sea " * 9),
    ]
    settings = {"context_length": 8, "long_contexts": "drop"}
    assert make(examples, **settings).left_out_summary() == (
        "1 unlabelled, 1 with an answer that is not in the context, 1 with a context over 8 tokens"
    )
    with pytest.raises(InputError, match="--strict"):
        make(examples, **settings, strict=True)
    with pytest.raises(InputError, match="nothing to train on: 1 unlabelled"):
        make(examples[1:2])


def test_held_out_contexts_are_not_trained_on():
    train, dev = hold_out(EXAMPLES)
    assert len(train) + len(dev) == len(EXAMPLES) and len({e.context for e in dev}) == 3
    assert not {e.context for e in train} & {e.context for e in dev}


def test_checksum_follows_content():
    assert checksum(EXAMPLES) == checksum([replace(e, id=f"x{e.id}") for e in EXAMPLES])
    assert checksum(EXAMPLES) != checksum([*EXAMPLES[:-1], replace(EXAMPLES[-1], answers=())])
