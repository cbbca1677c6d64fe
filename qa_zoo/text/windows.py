"""Reading a long context in overlapping windows."""

from itertools import pairwise
from typing import NamedTuple


class Window(NamedTuple):
    """Tokens `start:end` are read, and the logits of `keep_start:keep_end` are kept."""

    start: int
    end: int
    keep_start: int
    keep_end: int


def stride(length: int) -> int:
    """Neighbouring windows share at least a quarter of their tokens."""
    return length - length // 4


def windows(tokens: int, length: int) -> list[Window]:
    """Full-length windows whose kept parts tile the context, meeting midway in each overlap.

    Every token thus gets one start and one end logit, and one softmax covers the whole context.
    """
    last = max(tokens - length, 0)
    starts = [*range(0, last, stride(length)), last]
    cuts = [0, *((a + length + b) // 2 for a, b in pairwise(starts)), tokens]
    return [
        Window(start, min(start + length, tokens), cuts[i], cuts[i + 1])
        for i, start in enumerate(starts)
    ]
