"""The start from three views of a state: the steps before, its observation, and the steps after.

After Azizzadenesheli, Lazaric and Anandkumar (2016), but with one tensor for all actions, so that
the states need no aligning afterwards, and with windows for the outer views.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from latent_tensor.models.pomdp.learning.clusters import count_states
from latent_tensor.models.pomdp.learning.likelihood import Tally
from latent_tensor.models.pomdp.learning.symbols import Symbols
from latent_tensor.models.pomdp.learning.windows import Futures, earlier, one_hot, past, windows
from latent_tensor.models.views.three_views import decompose_views

_DEPTH, _WINDOWS_PER_STATE = 2, 20
_TINY = 1e-9
_MISFIT = 4.0  # the mean square of residuals in units of their noise, which sampling keeps near 1


@dataclass(frozen=True)
class Start:
    """Counts that the moments imply, and how far their conditions held.

    Attributes:
        n_moved: How many states the steps before and the steps after tell apart.
        n_shown: How many the observations tell apart.
        seen_by_action: Whether the observations plainly depend on the action too.
    """

    tally: Tally
    n_moved: int
    n_shown: int
    seen_by_action: bool = False

    @property
    def is_sound(self) -> bool:
        n_clear = min(self.n_moved, self.n_shown)
        return n_clear == len(self.tally.first) and not self.seen_by_action


def three_view_start(symbols: Symbols, n_states: int, rng: np.random.Generator) -> Start:
    """Consistent where the conditions in `Start` hold. States that it cannot find stay empty."""
    ahead = Futures(symbols, _DEPTH, _WINDOWS_PER_STATE * n_states)
    before = windows(islice(past(symbols, _DEPTH + 1), 1, None), ahead.least)
    seen = earlier(symbols, symbols.observations)
    used = (symbols.elapsed > 0) & (symbols.remaining > 1) & np.roll(ahead.whole, -1)
    outer, middle = (ahead.axes(codes, used, n_states - 1, rng) for codes in (before, seen))
    views = [outer.values[before], middle.values[seen], outer.futures]
    if min(view.shape[1] for view in views) == 0:
        return Start(count_states(symbols, np.zeros(len(symbols), int), n_states), 1, 1)
    # Each of these is unbiased for the state, and independent of what it is multiplied with.
    from_now, from_around, up_to_now = decompose_views(views, 1.0 * used, 0, rng, 1).signed
    rows, size = np.flatnonzero(used), up_to_now.shape[1]
    emitted = one_hot(seen[rows], symbols.n_observations + 2).T @ from_around[rows]
    shown = _shares(emitted[1:-1].T)

    n_actions, visits = symbols.n_actions, up_to_now[rows].sum(axis=0)
    moves, paid = np.empty((n_actions, size, size)), np.empty((n_actions, size, symbols.n_levels))
    for action in range(n_actions):
        at = rows[symbols.actions[rows] == action]
        states = up_to_now[at] * ahead.weights[at, None]
        levels = one_hot(symbols.rewards[at], symbols.n_levels + 1)[:, :-1]
        moves[action] = _shares(states.T @ from_now[at + 1])
        paid[action] = _shares(states.T @ levels)

    futures = np.column_stack([np.ones(len(symbols)), outer.futures])
    to_states = np.linalg.pinv(up_to_now[rows].T @ futures[rows] / visits[:, None])
    begins = (symbols.elapsed == symbols.has_resets) & ahead.whole
    first = np.maximum(futures[begins].sum(axis=0) @ to_states, 0)
    if symbols.has_resets:
        moves[0] = _shares(first)
    counts = np.outer(np.bincount(symbols.actions) / len(symbols), visits)[:, :, None]
    paid = (counts * moves)[..., None] * paid[:, :, None]
    tally = Tally(first, counts * moves, counts * shown, paid)
    known = rows[symbols.observations[rows - 1] < symbols.n_observations]
    differs = len(known) > 0 and _differs_by_action(
        symbols.actions[known - 1], seen[known], futures[known] @ to_states
    )
    return Start(tally.mapped(np.eye(size, n_states)), outer.n_clear, middle.n_clear, differs)


def _shares(signed: np.ndarray) -> np.ndarray:
    counts = np.maximum(signed, _TINY)
    return counts / counts.sum(axis=-1, keepdims=True)


def _differs_by_action(actions: np.ndarray, seen: np.ndarray, states: np.ndarray) -> bool:
    """Whether each action's own table of observations departs from the pooled one, beyond noise."""
    shape = actions.max() + 1, seen.max() + 1, -1
    cells = one_hot(actions * shape[1] + seen, shape[0] * shape[1]).T
    counts, squares = (cells @ states).reshape(shape), (cells @ states**2).reshape(shape)
    pooled = _shares(counts.sum(axis=0).T).T
    residuals = counts - counts.sum(axis=1, keepdims=True) * pooled
    noise = squares * (1 - 2 * pooled) + squares.sum(axis=1, keepdims=True) * pooled**2
    return bool(np.mean((residuals**2 / (noise + 1))[:, 1:]) > _MISFIT)
