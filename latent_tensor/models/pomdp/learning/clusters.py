"""The start where states look alike: histories that foretell the same future share a state."""

import numpy as np

from latent_tensor.models.pomdp.learning.likelihood import Tally
from latent_tensor.models.pomdp.learning.symbols import Symbols
from latent_tensor.models.pomdp.learning.windows import LEAST_COUNT, Futures, one_hot, past, windows

_DEPTH, _WINDOWS_PER_STATE = 4, 200
_MOST_WINDOWS = 4000  # clustering takes their square


def cluster_start(symbols: Symbols, n_states: int, rng: np.random.Generator) -> Tally:
    """Counts for `n_states` clusters of histories; some stay empty if there are too few."""
    from scipy.cluster.hierarchy import fcluster, ward  # slow to import

    ahead = Futures(symbols, _DEPTH, min(_WINDOWS_PER_STATE * n_states, _MOST_WINDOWS))
    histories = windows(past(symbols, _DEPTH + 1), ahead.least)
    futures = ahead.axes(histories, ahead.whole, n_states - 1, rng).futures * ahead.whole[:, None]
    counts = np.bincount(histories, ahead.whole)
    means = one_hot(histories).T @ futures / np.maximum(counts, 1)[:, None]
    sure = means[counts >= LEAST_COUNT]
    if len(sure) < 2 or not sure.shape[1]:
        return count_states(symbols, np.zeros(len(symbols), int), n_states)
    groups = fcluster(ward(sure), n_states, "maxclust")
    centres = np.array([sure[groups == group].mean(axis=0) for group in np.unique(groups)])
    nearest = (2 * means @ centres.T - (centres**2).sum(axis=1)).argmax(axis=1)
    return count_states(symbols, nearest[histories], n_states)


def count_states(symbols: Symbols, states: np.ndarray, size: int) -> Tally:
    """The counts if each step's action was taken in the state given."""
    rows = np.flatnonzero(symbols.remaining > 1)
    actions, before, after = symbols.actions[rows], states[rows], states[rows + 1]

    def count(codes: tuple[np.ndarray, ...], *sizes: int) -> np.ndarray:
        shape = symbols.n_actions, *sizes
        cells = np.ravel_multi_index((actions, *codes), shape)
        return np.bincount(cells, minlength=np.prod(shape)).reshape(shape).astype(float)

    paid = count((before, after, symbols.rewards[rows]), size, size, symbols.n_levels + 1)
    seen = count((after, symbols.observations[rows]), size, symbols.n_observations + 1)
    first = np.bincount(states, minlength=size) / len(states)
    return Tally(first, paid.sum(axis=3), seen[..., :-1], paid[..., :-1])
