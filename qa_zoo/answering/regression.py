"""Logistic and softmax regression with a ridge. A reader-only install has NumPy alone."""

from collections.abc import Sequence

import numpy as np

_STEPS = 30


def fit_logistic(
    x: np.ndarray,
    labels: Sequence[bool],
    counts: Sequence[float],
    prior: np.ndarray,
    ridge: np.ndarray,
) -> np.ndarray:
    """A choice between a row and a row of zeros. The last column of `x` is the bias, all ones."""
    is_bias = np.arange(x.shape[1]) == x.shape[1] - 1
    mean = x.mean(axis=0) * ~is_bias  # centred, so that the bias alone sets the level
    tables = [np.array([row - mean, 0 * row]) for row in x]
    choices = [np.array([label, not label]) for label in labels]
    weights = fit_choice(tables, choices, counts, prior + is_bias * (prior @ mean), ridge)
    weights -= is_bias * (weights @ mean)
    return weights


def fit_choice(
    tables: Sequence[np.ndarray],
    labels: Sequence[np.ndarray],
    counts: Sequence[float],
    prior: np.ndarray,
    ridge: np.ndarray,
) -> np.ndarray:
    """The weights by which a softmax over each table's rows picks a right one. Newton's method."""
    x, right, sizes = np.vstack(tables), np.concatenate(labels), [len(one) for one in labels]
    starts, each = np.cumsum([0, *sizes[:-1]]), np.repeat(counts, sizes)

    def normalized(values: np.ndarray) -> np.ndarray:
        shares: np.ndarray = values / np.repeat(np.add.reduceat(values, starts), sizes)
        return shares

    weights = prior.copy()
    for _ in range(_STEPS):
        scores = x @ weights
        scores -= np.repeat(np.maximum.reduceat(scores, starts), sizes)
        p = normalized(np.exp(np.maximum(scores, -50)))
        means = np.add.reduceat(x * p[:, None], starts)
        slope = x.T @ ((p - normalized(p * right)) * each) + ridge * (weights - prior)
        curvature = (x.T * p * each) @ x - (means.T * counts) @ means + np.diag(ridge)
        step = np.linalg.solve(curvature, slope)
        weights -= step / max(np.abs(step).max(), 1.0)
    return weights
