import tracemalloc

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from qa_zoo.answering import decoding


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=1, max_size=12),
    st.integers(1, 14),
    st.integers(1, 90),
)
def test_joint_is_brute_force_ties_included(pairs, max_tokens, top_k):
    start, end = np.float32(pairs).T
    spans = [(i, j) for i in range(len(pairs)) for j in range(i, len(pairs)) if j - i < max_tokens]
    spans.sort(key=lambda span: -(start[span[0]] + end[span[1]]))
    assert decoding.joint(start, end, max_tokens, top_k) == spans[:top_k]


def test_a_huge_limit_costs_no_more_memory_than_the_text():
    start, end = np.random.default_rng(0).normal(size=(2, 50_000)).astype(np.float32)
    tracemalloc.start()
    spans = decoding.joint(start, end, 10**30, top_k=200)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert start[spans[0][0]] + end[spans[0][1]] == (np.maximum.accumulate(start) + end).max()
    assert peak < 20 * start.nbytes


def test_argmax_can_be_invalid():
    assert decoding.argmax(np.float32([0, 0, 1]), np.float32([1, 0, 0])) == (2, 0)


def test_constrained_reaches_21_tokens_past_the_start_and_no_further():
    start, end = np.zeros((2, 40))
    start[5], end[[4, 26, 27]] = 1, [9, 1, 9]
    assert decoding.constrained(start, end, 22) == (5, 26)


def test_beam_takes_the_sum_where_joint_takes_the_product():
    start, end = np.log([[0.3, 0.01, 0.69], [0.35, 0.6, 0.05]])
    assert decoding.joint(start, end, 1) == [(0, 0)]  # 0.3 * 0.35 against 0.69 * 0.05
    assert decoding.beam(start, end, 1, size=3) == (2, 2)  # 0.74 against 0.65
    assert decoding.beam(start, end, 1, size=2) == (0, 0)  # the end at 2 is not in the beam


def test_beam_without_a_valid_pair_is_constrained():
    start, end = np.float32([[0, 0, 5, 0], [5, 0, 0, 1]])
    assert decoding.beam(start, end, 22, size=1) == (2, 3)
