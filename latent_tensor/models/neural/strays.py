"""Lone values so far out that they would set a column's scale, or earn a unit of their own."""

import numpy as np

from latent_tensor.models.neural.descent import State
from latent_tensor.models.neural.problem import Problem
from latent_tensor.models.neural.regression import gram_of

_MOST_STRAYS, _SAMPLES_EACH = 5, 100  # in a column, and the samples needed for each
_GAP = 5  # times as far from the median as every other value
_LEAST_MISFIT = 2  # deviations of the target
_PROBED, _WIDE = 256, 8  # rows for the quartiles; a range of so many times theirs is looked at


def find_strays(table: np.ndarray) -> np.ndarray:
    """A mask of the rows. Long tails have no such gap, and mostly constant columns are exempt."""
    strays, most = np.zeros(len(table), bool), min(_MOST_STRAYS, len(table) // _SAMPLES_EACH)
    probe = np.sort(table[:: 1 + len(table) // _PROBED], axis=0).astype(float)
    low, middle, high = probe[len(probe) * np.arange(1, 4) // 4]
    is_wide = table.max(axis=0) / _WIDE - table.min(axis=0) / _WIDE > high - low
    for j in np.flatnonzero(is_wide & (low < middle) & (middle < high)):
        distances = abs(table[:, j] - middle[j])
        largest = np.sort(np.partition(distances, -most - 1)[-most - 1 :])
        strays |= distances > largest[:-1][largest[1:] / _GAP > largest[:-1]].min(initial=np.inf)
    return strays if strays.sum() * _SAMPLES_EACH <= len(table) else np.zeros_like(strays)


def find_misfits(problem: Problem, state: State) -> np.ndarray:
    """Strays among the errors that the output layer would make, had it not seen the sample."""
    hidden = problem.hidden(state.net.first)[0]
    errors = problem.targets - problem.predictions(state.net, hidden)
    features = np.vstack([hidden, problem.z[:1]])
    root = np.linalg.inv(np.linalg.cholesky(gram_of(problem, features, len(hidden), state.decay)))
    errors /= (1 - ((root.astype(np.float32) @ features) ** 2).sum(axis=0)).clip(1e-4)
    are_large = abs(errors).max(axis=0) > _LEAST_MISFIT
    return are_large & find_strays(errors.T) if are_large.any() else are_large
