import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qa_zoo.answering import decoding
from qa_zoo.answering.evaluation import evaluate
from qa_zoo.answering.inference import Logits
from qa_zoo.answering.policy import Policy
from qa_zoo.answering.spans import best_spans
from qa_zoo.data.examples import Example, Gold
from qa_zoo.text.features import read_tokens


def pointing(marked):
    """A text, and logits that choose what lies between the angle quotes."""
    text = marked.replace("‹", "").replace("›", "")
    spans = read_tokens(text)[1]
    at = spans[:, 0] == marked.index("‹"), spans[:, 1] == marked.index("›") - 1
    assert all(side.any() for side in at)
    return text, Logits(spans, np.float32(at[0]) * 9, np.float32(at[1]) * 8)


def best(marked, max_tokens=22):
    text, logits = pointing(marked)
    [span] = best_spans(text, logits, max_tokens)
    return text[span.start : span.end]


@pytest.mark.parametrize(
    "unit",
    [
        *["°C", "km²", "1½", "10⁻⁵"],
        *["-12.5", "−3", "+4", "-$5", ".05", "1,234,567.8", "5:30", "1e-5", "2021-03-04", "3/4"],
        *["19th", "H2O", "O’Brien", "don't", "AT&T", "v2.10.3", "hy-\nphen", "１２．５"],
        *["max_answer_tokens", "__init__.py", "--top_k", "--dry-run", ".env", "my.example.org"],
        "https://en.example.org:8080/wiki/A_(b)?q=1&r=%20#top",
        *["www.my-site.org/a-b/", "my-site.org/a?b=c", "first.last+tag@my-mail.example.co.uk"],
        *["/usr/local/lib-x/a.so.1", "~/.config/app/", "../a/b.txt", "src/main.py"],
        *[r"C:\Program Files (x86)\My App\run.exe", r"\\server\share", "C:/data/x.csv"],
    ],
)
@pytest.mark.parametrize("around", ["Use {}.", "Use ({}), then stop.", "{}"])
def test_a_unit_is_answered_whole_whichever_token_is_chosen(unit, around):
    for a, b in read_tokens(unit)[1].tolist():
        if a < b:
            assert best(around.format(f"{unit[:a]}‹{unit[a:b]}›{unit[b:]}"), max_tokens=1) == unit


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("It ran 1990-‹95›.", "95"),
        ("From 10%-‹20%› of them.", "20%"),
        ("A ‹gold›-roofed hall.", "gold"),
        ("It is ‹Tesla›'s coil.", "Tesla"),
        ("It ended.‹Then› it began.", "Then"),
        ("It was ‹small (p = .05›) in both.", "small (p = .05)"),
        ("The (‹TCR) gene› is.", "(TCR) gene"),
        ("By ‹Ann Lee (born› in Leeds in the spring of 1950).", "Ann Lee"),
        ("It has ‹(no closer› at all.", "no closer"),
        ("She said ‹“come early›” to us.", "“come early”"),
        ("The '‹do not' sign› hung.", "'do not' sign"),
        ("Write to ‹<ann›@example.org> now.", "<ann@example.org>"),
        ("It was ‹p < 5› or so.", "p < 5"),
        ("The ‹students' union› met.", "students' union"),
        ('A ‹5" disk› or a "tape".', '5" disk'),
        ("‹a b c d e (f g h i j› k l m n o p)", "a b c d e (f g h i j"),
        ("‹Orla\n\nFinch›", "Orla"),
        ("Owner: ‹Orla\nStatus: Active›", "Orla"),
        ("It was run for many years by ‹Orla\nFinch› of the harbour.", "Orla\nFinch"),
    ],
)
def test_where_a_span_ends(marked, expected):
    assert best(marked) == expected


def test_the_papers_decoders_still_cut():
    text, logits = pointing("It fell to -‹12›.5 at night.")
    found = evaluate(
        [Example("1", "How cold?", text, (Gold("-12.5", 11),))],
        [logits],
        Policy(max_answer_tokens=22),
        decoders=["argmax", "constrained", "beam", "joint"],
    )
    assert [result.predictions["1"] for result in found.values()] == ["12", "12", "12", "-12.5"]


def random_logits(text, seed):
    spans = read_tokens(text)[1]
    return Logits(spans, *np.float32(np.random.default_rng(seed).normal(size=(2, len(spans)))))


def test_plain_words_are_ranked_as_joint_ranks_them():
    text = " ".join("abcdefghijkl")
    logits = random_logits(text, 0)
    expected = [logits.characters(*s) for s in decoding.joint(logits.start, logits.end, 4, 99)]
    assert [span[:2] for span in best_spans(text, logits, 4, 99)] == expected


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.text('aB1 .-_/()"\n', max_size=40), st.integers(0, 9), st.booleans())
def test_spans_are_distinct_in_order_and_within_a_paragraph(text, seed, overlap):
    logits = random_logits(text, seed)
    spans = best_spans(text, logits, 5, 12, overlap)
    assert bool(spans) == bool(text.strip())
    assert len({span[:2] for span in spans}) == len(spans)
    assert sorted(spans, key=lambda span: -span.logit) == spans
    assert best_spans(text, logits, 5, 3, overlap) == spans[:3]
    for answer in (text[span.start : span.end] for span in spans):
        assert answer and answer == answer.strip() and "\n\n" not in answer.replace(" ", "")
    if not overlap:
        covered = [i for span in spans for i in range(span.start, span.end)]
        assert len(covered) == len(set(covered))
