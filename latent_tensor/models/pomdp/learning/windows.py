"""What the steps before a hidden state foretell of the steps after it.

Row t stands for the state in which step t's action was taken. Its history and its future are
independent given that state, once the policy's dependence on the last observation is divided out.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from latent_tensor.linalg.eigen import top_eigenpairs
from latent_tensor.linalg.operators import as_operator
from latent_tensor.models.pomdp.learning.symbols import Symbols
from latent_tensor.tensors.format import check_cells

LEAST_COUNT = 25  # of a window, below which its mean is mostly noise
_ROUNDING = 1e-10
# Windows overlap, so sampling correlates them a little more than it would independent draws.
_OVERLAP = 1.25


@dataclass(frozen=True)
class Forecast:
    """The future after each state, on the axes that histories foretell best.

    Attributes:
        futures: (n, axes), with mean 0 and covariance I; its expectation depends on the state only.
        whole: (n,), whether the episode went on for the whole window. Other futures are 0.
        histories: (n,) codes of the windows before.
        n_clear: How many states stand out from sampling noise.
    """

    futures: np.ndarray
    whole: np.ndarray
    histories: np.ndarray
    n_clear: int

    def means(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean future after each history, (histories, axes), and how many it rests on."""
        counts = np.bincount(self.histories, self.whole)
        return one_hot(self.histories).T @ self.futures / np.maximum(counts, 1)[:, None], counts


def forecast(symbols: Symbols, n_axes: int, depth: int, n_windows: int) -> Forecast:
    """Correlate windows of up to `depth` steps, of which there are about `n_windows` kinds."""
    least = max(LEAST_COUNT, len(symbols) // n_windows)
    histories = windows(past(symbols, depth + 1), least)
    depth = max(1, min(depth, int(np.median(symbols.elapsed + symbols.remaining)) // 3))
    whole = symbols.remaining >= depth
    parts = [one_hot(windows(_future(symbols, depth, paid), least)) for paid in (False, True)]
    weights = sparse.diags_array(_policy_weights(symbols) * whole)
    tests, actions = weights @ sparse.hstack(parts, "csr"), weights @ one_hot(symbols.actions)
    # A window's mean given its first action is taken off, and with it the weights' own noise.
    centres = (one_hot(symbols.actions).T @ tests).toarray()
    centres /= np.maximum(actions.sum(axis=0), _ROUNDING)[:, None]

    before = one_hot(histories).T.tocsr()
    check_cells((max(before.shape[0], tests.shape[1]), tests.shape[1]), "The windows' moment")
    scales = (tests.power(2).sum(axis=0) + 1) ** -0.5
    cross = ((before @ tests).toarray() - (before @ actions) @ centres) * scales
    cross /= np.sqrt(before @ whole + 1)[:, None]
    n_axes = max(1, min(n_axes, *cross.shape))
    pairs = top_eigenpairs(as_operator(cross.T @ cross), n_axes, np.random.default_rng(0), 8)
    noise = _OVERLAP * np.sqrt(cross.shape).sum() / np.sqrt(whole.sum())

    axes = pairs.vectors * scales[:, None]
    futures = tests @ axes - actions @ (centres @ axes)
    values, turn = np.linalg.eigh(futures.T @ futures)
    kept = values > _ROUNDING
    futures = futures @ (turn[:, kept] * np.sqrt(whole.sum() / values[kept]))
    return Forecast(futures, whole, histories, 1 + int((pairs.spectrum > noise**2).sum()))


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
