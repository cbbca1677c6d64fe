import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from helpers import LONG_QUESTIONS, TRAIN, sample_words

from qa_zoo import Config, InputError
from qa_zoo.data.examples import Example, Gold
from qa_zoo.data.reading import read_data
from qa_zoo.data.splits import checksum, hold_out
from qa_zoo.text.tokens import token_spans
from qa_zoo.text.vocabulary import Vocabulary
from qa_zoo.training.batches import Batches
from qa_zoo.training.near_misses import near_misses
from qa_zoo.training.rewriting import rewritten

EXAMPLES = read_data(TRAIN).examples
VOCABULARY = Vocabulary(sample_words())


def make(examples=EXAMPLES, options=None, **settings):
    return Batches(
        examples, Config(batch_size=16, **settings).resolve(), VOCABULARY, **options or {}
    )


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


@pytest.mark.parametrize(
    "settings",
    [{}, {"context_length": 12}, {"short_epochs": 1}, {"short_steps": 4, "short_length": 10}],
)
def test_an_epoch_has_every_question_once_with_its_answer(settings):
    assert sorted((q, answer) for q, _, answer in rows(make(**settings))) == LABELS


def test_short_epochs_come_first():
    batches = make(short_epochs=1, short_length=10)
    longest = [max(len(context.split()) for _, context, _ in rows(batches, n)) for n in (0, 1)]
    assert longest[0] == 10 and longest[1] > 30


@pytest.mark.parametrize("short_steps", [1, 4, 10, 13])  # an epoch has ten
def test_short_steps_come_first_and_may_end_within_an_epoch(short_steps):
    batches = make(short_steps=short_steps, short_length=10)
    longest = [(batches[step]["context_ids"] > 0).sum(axis=1).max() for step in range(20)]
    assert set(longest[:short_steps]) == {10} and min(longest[short_steps:]) > 30


@pytest.mark.parametrize("step", [3, 13])
def test_a_step_may_be_a_numpy_integer(step):
    found, wanted = (make(short_epochs=1, short_length=10)[n] for n in (np.int64(step), step))
    np.testing.assert_equal(found, wanted)


def test_the_longer_of_short_steps_and_short_epochs_holds():
    both = make(short_steps=3, short_epochs=1, short_length=10)
    assert list(rows(both)) == list(rows(make(short_epochs=1, short_length=10)))


@pytest.mark.parametrize("seed", range(5))
def test_a_rewritten_answer_still_lies_at_its_offset(seed):
    # Changing the case of these letters changes their number, and so every later offset.
    context = "İzmir's Straße is long. Zoë built the mill. It opened in 1902."
    odd = Example("odd", "Who built the mill?", context, (Gold("Zoë", context.index("Zoë")),))
    examples = [*EXAMPLES, *(replace(odd, id=f"odd-{index}") for index in range(50))]
    for old, new in zip(examples, rewritten(examples, 0.9, seed), strict=True):
        assert all(new.context[gold.start :].startswith(gold.text) for gold in new.answers)
        assert (new.id, new.answers[0].text.lower()) == (old.id, old.answers[0].text.lower())
        assert new.question.strip(" ?")


def test_rewriting_changes_its_share_in_every_way_and_follows_the_seed():
    assert rewritten(EXAMPLES, 0, 0) == EXAMPLES
    assert rewritten(EXAMPLES, 0.6, 0) == rewritten(EXAMPLES, 0.6, 0) != rewritten(EXAMPLES, 0.6, 1)
    found = [new for seed in range(4) for new in rewritten(EXAMPLES, 0.6, seed)]
    pairs = zip(EXAMPLES * 4, found, strict=True)
    changed = [(old, new) for old, new in pairs if new != old]
    assert 0.5 <= len(changed) / len(found) <= 0.6
    assert any(len(new.question.split()) < len(old.question.split()) for old, new in changed)
    assert any(not new.question.endswith("?") for _, new in changed)
    assert any(new.context.isupper() for _, new in changed)
    assert any(new.context.count(".") == 1 and "\n" in new.context for _, new in changed)
    assert any(f": {new.answers[0].text}" in new.context for _, new in changed)


def test_rewriting_leaves_alone_what_has_no_answer_to_keep():
    others = [replace(EXAMPLES[0], answers=kind) for kind in (None, (Gold("sky", None),))]
    assert rewritten([*others, *EXAMPLES], 0.99, 0)[:2] == others


def test_no_form_tells_that_there_is_an_answer():
    unanswerable = [replace(e, question=f"Not {e.question}", answers=()) for e in EXAMPLES]
    found = rewritten([*unanswerable, *EXAMPLES], 0.99, 0)[: len(EXAMPLES)]
    assert all(new.answers == () for new in found)
    assert sum(old != new for old, new in zip(unanswerable, found, strict=True)) > 100
    assert any(new.context.count(": ") > 3 for new in found)


def test_rewritten_rows_point_at_their_answers():
    plain, found = list(rows(make())), list(rows(make(rewrite=0.9)))
    assert sorted(answer for *_, answer in found) == sorted(answer for *_, answer in plain)
    assert len(set(found) - set(plain)) > len(plain) / 2


def test_a_typo_is_one_slip_and_another_paragraph_moves_the_answer():
    changed = list(zip(EXAMPLES, rewritten(EXAMPLES, 0.99, 0), strict=True))
    for _, new in changed:
        assert all(new.context[g.start :].startswith(g.text) for g in new.answers)
    assert sum("\n\n" in new.context and old.context in new.context for old, new in changed) > 5
    words = [(old.question.split(), new.question.split()) for old, new in changed]
    slips = [set(b) - set(a) for a, b in words if len(a) == len(b) and a[0] == b[0]]
    assert sum(len(slip) == 1 for slip in slips) > 10


@pytest.mark.parametrize(
    ("question", "missed"),
    [
        ("Who led the northern mill?", r"Who led the southern mill\?"),
        ("Who led it in 1902?", r"Who led it in (?!1902)\d{4}\?"),
        ("Who led it for Ada Quill?", r"Who led it for Rome\?"),
        ("Who was paid?", None),  # no rule fits
        ("Who was elected?", r"Who was not elected\?"),
        ("Who led the first mill?", None),  # the text has the opposite too
    ],
)
def test_a_near_miss_asks_for_what_the_text_does_not_say(question, missed):
    context = "In 1902 Bo was elected to lead the northern mill, first and last, for Ada Quill."
    asked = [Example(str(n), question, context, (Gold("Bo", 8),)) for n in range(20)]
    others = [Example(f"x{n}", "Is it in Rome?", "Yes.", (Gold("Yes", 0),)) for n in range(20)]
    found = near_misses(asked + others, 0.99, 0)
    assert bool(found) == bool(missed)
    assert all(re.fullmatch(missed, e.question) and e.answers == () for e in found)


@pytest.mark.parametrize(
    ("context", "missed"),
    [("At 9 the shop opens.", ["When does the shop close?"]), ("At 9 it opens, closing at 5.", [])],
)
def test_a_near_miss_knows_a_word_by_any_ending(context, missed):
    asked = Example("1", "When does the shop open?", context, (Gold("9", 3),))
    assert [example.question for example in near_misses([asked], 0.99, 0)] == missed


@pytest.mark.parametrize(
    ("before", "after", "left"),
    [
        ("The probation period is a year. ", " Ask Jo.", "The probation period is a year. Ask Jo."),
        ("Probation period: a year\n", "\nPay: weekly", "Probation period: a year\nPay: weekly"),
        ("We are glad to have you. ", "", None),  # nothing resembles the answer's sentence
        ("The probation period is one month. ", "", None),  # the answer would still be there
        ("The probation period is a month. ", "", None),  # and so would a part of it
    ],
)
def test_a_near_miss_keeps_the_sentence_that_resembles_the_answers(before, after, left):
    context = f"{before}You then give one month of warning.{after}"
    gold = Gold("one month", context.rindex("one month"))
    asked = Example("1", "What is the notice period past probation?", context, (gold,))
    wanted = [replace(asked, id="1:near-miss", context=left, answers=())] if left else []
    assert near_misses([asked], 0.99, 0) == wanted


def test_a_title_and_a_heading_stand_before_contexts_with_and_without_an_answer():
    asked = Example("1", "Who built the mill?", "Ann did.", (Gold("Ann", 0),), "Old_Town")
    examples = [replace(asked, answers=kind) for kind in (asked.answers, ()) for _ in range(40)]
    found = {(e.context, e.answers) for e in rewritten(examples, 0.99, 0)}
    for names in ("Old Town\n\n", "Old Town\n\nBuilt mill\n\n"):
        assert {(f"{names}Ann did.", golds) for golds in ((Gold("Ann", len(names)),), ())} <= found


@pytest.mark.parametrize("answers", [(), (Gold("town", 4 * 210 + 16),)])
def test_a_model_that_abstains_gets_short_windows_with_the_questions_words(answers):
    context = "the " * 200 + "zelmarsh bridge " + "the " * 10 + "town " + "the " * 200
    example = Example("1", "who zelmarsh bridge", context, answers)
    batches = make([example], short_epochs=20, short_length=24, no_answer=True)
    found = [row for epoch in range(20) for row in rows(batches, epoch)]
    for _, window, answer in found:
        assert "zelmarsh bridge" in window and len(window.split()) == 24
        assert answer == ("town" if answers else None)
    assert len(set(found)) > 3


def test_a_files_weight_is_how_often_an_epoch_has_its_questions():
    examples = [replace(e, file=int(n >= 100)) for n, e in enumerate(EXAMPLES)]
    batches = make(examples, train_file=["a", "b"], train_weights="0.25,3")
    first, second = (Counter(rows(batches, epoch)) for epoch in (0, 1))
    assert Counter(first.values()) == {1: 25, 3: 50} and first.keys() != second.keys()
    with pytest.raises(InputError, match=r"for each train_file \(2\)"):
        make(examples, train_file=["a", "b"], train_weights="1")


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


def test_a_long_question_is_learned_as_it_is_asked():
    long, asking = (make([replace(EXAMPLES[0], question=q)])[0] for q in LONG_QUESTIONS[0])
    np.testing.assert_equal(long, asking)
