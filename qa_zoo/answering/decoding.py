"""From one passage's start and end logits to a span of tokens, with both ends included."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Span = tuple[int, int]


def decode(
    decoder: str, start: np.ndarray, end: np.ndarray, max_tokens: int, beam_size: int = 5
) -> Span:
    if decoder == "argmax":
        return argmax(start, end)
    if decoder == "constrained":
        return constrained(start, end, max_tokens)
    if decoder == "beam":
        return beam(start, end, max_tokens, beam_size)
    return joint(start, end, max_tokens)[0]


def argmax(start: np.ndarray, end: np.ndarray) -> Span:
    """Each end on its own, as in Clary. The span is invalid if it ends before it starts."""
    return int(start.argmax()), int(end.argmax())


def constrained(start: np.ndarray, end: np.ndarray, max_tokens: int) -> Span:
    """Dong and Li's second technique: the best start, then the best end soon enough after it."""
    first = int(start.argmax())
    return first, first + int(end[first : first + max_tokens].argmax())


def beam(start: np.ndarray, end: np.ndarray, max_tokens: int, size: int) -> Span:
    """Dong and Li's third: of the `size` best starts and ends, the valid pair with the highest
    sum of probabilities."""
    p_start, p_end = np.exp(start - log_total(start)), np.exp(end - log_total(end))
    ends = _best(end, size)
    valid = [(i, j) for i in _best(start, size) for j in ends if 0 <= j - i < max_tokens]
    if not valid:
        return constrained(start, end, max_tokens)
    return max(valid, key=lambda span: p_start[span[0]] + p_end[span[1]])


def joint(start: np.ndarray, end: np.ndarray, max_tokens: int, top_k: int = 1) -> list[Span]:
    """The valid spans with the highest p(start) p(end), best first; ties go to the earlier span."""
    width = min(max_tokens, len(end))
    padded = np.concatenate([end, np.full(width - 1, -np.inf, end.dtype)])
    ends = sliding_window_view(padded, width)  # ends[i, n] is the logit of ending at i + n
    # The k best spans all begin at one of the k starts whose own best span is highest.
    firsts = np.sort(_best(start + ends.max(axis=1), top_k))
    scores = (start[firsts, None] + ends[firsts]).ravel()
    chosen = (divmod(index, width) for index in _best(scores, top_k) if scores[index] != -np.inf)
    return [(int(firsts[row]), int(firsts[row]) + offset) for row, offset in chosen]


def log_total(logits: np.ndarray) -> float:
    """The log of a softmax's denominator."""
    top = float(logits.max())
    return top + float(np.log(np.exp(logits.astype(np.float64) - top).sum()))


def _best(scores: np.ndarray, count: int) -> list[int]:
    best: list[int] = np.argsort(-scores, kind="stable")[:count].tolist()
    return best
