"""The start from three views of a state: the steps before, its observation, and the steps after.

After Azizzadenesheli, Lazaric and Anandkumar (2016), but with one tensor for all actions, so that
the states need no aligning afterwards, and with windows for the outer views.
"""

import warnings
from dataclasses import dataclass
from itertools import islice

import numpy as np

from latent_tensor.decompose import cp
from latent_tensor.models.pomdp.learning.likelihood import Tally
from latent_tensor.models.pomdp.learning.symbols import Symbols
from latent_tensor.models.pomdp.learning.windows import (
    LEAST_COUNT,
    Forecast,
    earlier,
    forecast,
    one_hot,
    past,
    windows,
)

_DEPTH, _WINDOWS_PER_STATE = 2, 20
_SWEEPS, _TOL = 300, 1e-6
_ROUNDING = 1e-9
# Sampling alone leaves a squared error of about 1 in each cell of the scaled tensor.
_MISFIT = 3.0


@dataclass(frozen=True)
class Start:
    """Counts that the moments imply, and how far their conditions held.

    Attributes:
        n_clear: How many states the histories and futures tell apart.
        n_distinct: How many of them the observations tell apart, with the same meaning.
        is_mixture: Whether the three views were independent given a state.
    """

    tally: Tally
    n_clear: int
    n_distinct: int
    is_mixture: bool


def three_view_start(symbols: Symbols, n_states: int, rng: np.random.Generator) -> Start:
    """Consistent where observations depend on the state alone, and differ from state to state."""
    n_windows = _WINDOWS_PER_STATE * n_states
    ahead = forecast(symbols, n_states - 1, _DEPTH, n_windows)
    futures = np.column_stack([ahead.whole, ahead.futures])
    tensor = _three_views(symbols, ahead, futures, n_windows)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # noise may have no best fit
        found = cp(tensor, n_states, max_iter=_SWEEPS, tol=_TOL, random_state=rng, n_jobs=1)
    corners = found.factors[2] / np.copysign(
        abs(found.factors[2][0]) + _ROUNDING, found.factors[2][0]
    )
    signed = futures @ np.linalg.pinv(corners.T, _ROUNDING)
    misfit = ((tensor - found.to_dense()) ** 2).sum() / tensor.size
    spectrum = np.linalg.svd(np.hstack(list(tensor)), compute_uv=False)
    n_distinct = int(
        (spectrum > np.sqrt(tensor.size / tensor.shape[1]) + tensor.shape[1] ** 0.5).sum()
    )
    return Start(_regress(symbols, ahead, signed), ahead.n_clear, n_distinct, misfit < _MISFIT)


def _three_views(
    symbols: Symbols, ahead: Forecast, futures: np.ndarray, n_windows: int
) -> np.ndarray:
    """(earlier windows, observations, axes), scaled so that its noise is about 1 everywhere."""
    least = max(LEAST_COUNT, len(symbols) // n_windows)
    before = windows(islice(past(symbols, _DEPTH + 1), 1, None), least)
    seen = earlier(symbols, symbols.observations)
    shape = before.max() + 1, symbols.n_observations + 2
    sums = one_hot(before * shape[1] + seen, shape[0] * shape[1]).T @ futures
    tensor = sums.reshape(*shape, -1)[:, 1:-1]
    counts = tensor[:, :, 0]
    expected = np.outer(counts.sum(axis=1) + 1, counts.sum(axis=0) + 1) / (counts.sum() + 1)
    return tensor / np.sqrt(expected)[:, :, None]


def _regress(symbols: Symbols, ahead: Forecast, signed: np.ndarray) -> Tally:
    """The tables, from `signed`, (n, S), whose expectation is the indicator of each step's state.

    Its mean after a history is the belief there, in which the next state and the reward are linear.
    """
    size, n_actions = signed.shape[1], symbols.n_actions
    counts = np.bincount(ahead.histories, ahead.whole)
    beliefs = one_hot(ahead.histories).T @ signed / np.maximum(counts, 1)[:, None]
    beliefs, known = beliefs[ahead.histories], counts[ahead.histories] > 0
    followed = np.roll(ahead.whole, -1) & (symbols.remaining > 1)
    reached = np.roll(signed, -1, axis=0) * followed[:, None]
    levels = one_hot(symbols.rewards, symbols.n_levels + 1)[:, :-1]
    moves, paid = np.empty((n_actions, size, size)), np.empty((n_actions, size, symbols.n_levels))
    for action in range(n_actions):
        rows = np.flatnonzero((symbols.actions == action) & known)
        visits = np.maximum(beliefs[rows].sum(axis=0), 0)[:, None]
        paid[action] = visits * _solve(beliefs[rows], levels[rows].T @ beliefs[rows])
        rows = rows[followed[rows]]
        moves[action] = visits * _solve(beliefs[rows], reached[rows].T @ beliefs[rows])
    width = symbols.n_observations + 1
    seen = one_hot(symbols.actions * width + symbols.observations, n_actions * width).T @ reached
    # Every action shares the pooled table, which is less noisy than its own.
    seen = np.maximum(seen.reshape(n_actions, width, size).sum(axis=0)[:-1].T, 0)
    shares = np.bincount(symbols.actions, minlength=n_actions)[:, None, None] / len(symbols)
    arrivals = moves / np.maximum(moves.sum(axis=2, keepdims=True), _ROUNDING)
    first = np.maximum(signed[symbols.offsets[:-1]].sum(axis=0), 0)
    return Tally(first, moves, shares * seen, arrivals[..., None] * paid[:, :, None])


def _solve(beliefs: np.ndarray, cross: np.ndarray) -> np.ndarray:
    """Least squares given the outcomes' products with the beliefs, clipped to distributions."""
    found = np.maximum(np.linalg.pinv(beliefs.T @ beliefs, _ROUNDING, True) @ cross.T, 0)
    return found / np.maximum(found.sum(axis=1, keepdims=True), _ROUNDING)
