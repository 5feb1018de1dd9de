"""What the steps before a hidden state foretell of the steps after it.

Row t stands for the state in which step t's action was taken. Its history and its future are
independent given that state, once the policy's dependence on the last observation is divided out.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.models.hmm.windows import shared_axes
from latent_tensor.models.pomdp.learning.symbols import Symbols
from latent_tensor.models.views.three_views import whitened

LEAST_COUNT = 25  # of a window, below which its mean is mostly noise


class Axes(NamedTuple):
    """Where some codes and the futures foretell one another best.

    Attributes:
        values: (codes, axes), centred and whitened.
        futures: (n, axes), likewise. Their expectation depends on the state alone.
        n_clear: How many states they tell apart, beyond sampling noise.
    """

    values: np.ndarray
    futures: np.ndarray
    n_clear: int


class Futures:
    """Windows of up to `depth` steps from each step on, of about `n_windows` kinds.

    Attributes:
        whole: (n,), whether the episode lasts for the window. One cut short would betray the
            step's position, and so its past.
        weights: (n,), P(action) / P(action | the observation before it).
    """

    def __init__(self, symbols: Symbols, depth: int, n_windows: int) -> None:
        self.least, self._actions = max(LEAST_COUNT, len(symbols) // n_windows), symbols.actions
        depth = max(1, min(depth, int(np.median(symbols.elapsed + symbols.remaining)) // 3))
        self.whole, self.weights = symbols.remaining >= depth, _policy_weights(symbols)
        # Many levels of reward soon use up a window, so a second one goes further without them.
        seen, paid = (windows(_future(symbols, depth, x), self.least) for x in (False, True))
        self._codes, keys = pd.factorize(seen * (paid.max() + 1) + paid)
        self._words = sparse.hstack([*map(one_hot, np.divmod(keys, paid.max() + 1))], "csr")

    def axes(
        self, codes: np.ndarray, used: np.ndarray, n_axes: int, rng: np.random.Generator
    ) -> Axes:
        """By the canonical correlations of `codes`, (n,), and the futures on the rows `used`."""
        weights, n_codes = self.weights * used, int(codes.max()) + 1
        if n_axes == 0 or not used.any():
            return Axes(np.zeros((n_codes, 0)), np.zeros((len(codes), 0)), 1)
        pairs = sparse.csr_array((weights, (codes, self._codes)))
        words = one_hot(np.arange(n_codes)), self._words
        found = shared_axes(pairs, words, n_axes, rng)
        # The mean after each action is taken off, and with it the noise of the weights themselves.
        futures, actions = found.future[self._codes], one_hot(self._actions).T
        means = actions @ (weights[:, None] * futures) / np.maximum(actions @ weights, 1)[:, None]
        futures = (futures - means[self._actions]) * self.weights[:, None]
        n_clear = 1 + int((found.strengths > np.sqrt(weights @ weights / weights.sum())).sum())
        return Axes(found.past, whitened(futures, used / used.sum()), n_clear)


def windows(items: Iterable[np.ndarray], least: int) -> np.ndarray:
    """Code each row by its first item, and by further ones while `least` rows share them."""
    codes, growing = np.zeros(1, int), np.ones(1, bool)
    for depth, item in enumerate(items):
        width = int(item.max()) + 2
        cells = codes * width + item + 1
        growing = growing & (np.bincount(cells)[cells] >= (least if depth else LEAST_COUNT))
        cells = np.where(growing, cells, codes * width)
        codes = ((np.bincount(cells) > 0).cumsum() - 1)[cells]
        if not growing.any():
            break
    return codes


def past(symbols: Symbols, depth: int) -> Iterator[np.ndarray]:
    """The items of a history, latest first."""
    # Many levels of reward would use up a window before it reached the previous step.
    paid = symbols.rewards * min(symbols.n_levels, 3) // symbols.n_levels
    for lag in range(1, depth + 1):
        for codes in (symbols.observations, symbols.actions, paid):
            yield earlier(symbols, codes, lag)


def earlier(symbols: Symbols, codes: np.ndarray, lag: int = 1) -> np.ndarray:
    """The code `lag` steps before each step, plus 1; 0 before the episode began."""
    return np.where(symbols.elapsed >= lag, np.roll(codes, lag) + 1, 0)


def one_hot(codes: np.ndarray, width: int | None = None) -> sparse.csr_array:
    shape = len(codes), int(codes.max()) + 1 if width is None else width
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape)


def policy_counts(symbols: Symbols) -> np.ndarray:
    """How often each action followed each value of `earlier` observations, (O + 2, actions)."""
    shape = symbols.n_observations + 2, symbols.n_actions
    cells = earlier(symbols, symbols.observations) * shape[1] + symbols.actions
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def _policy_weights(symbols: Symbols) -> np.ndarray:
    """P(action) / P(action | the observation before it)."""
    counts = policy_counts(symbols)
    ratios = np.outer(counts.sum(axis=1), counts.sum(axis=0) / len(symbols)) / np.maximum(counts, 1)
    return ratios[earlier(symbols, symbols.observations), symbols.actions]


def _future(symbols: Symbols, depth: int, with_rewards: bool) -> Iterator[np.ndarray]:
    seen = symbols.observations
    width = 1 + (symbols.n_levels if with_rewards else symbols.n_observations)
    for lead in range(depth):
        yield np.roll(symbols.actions * width + (symbols.rewards if with_rewards else seen), -lead)
        if with_rewards:
            yield np.roll(seen, -lead)
