"""Splitting and merging states, on their expected counts."""

from collections.abc import Callable

import numpy as np
from scipy.special import xlogy

from latent_tensor.models.hmm.tables import Tables

_COMPARED = 128  # symbols; the rarer ones are pooled by their commonest state
_KEPT = 0.9  # of the moves between two halves, turned into stays


def split(
    counts: Tables, n_states: int, rng: np.random.Generator, unevenness: float = 0.96
) -> Tables:
    """Part states at random, the heavy ones more often, until there are `n_states`.

    Each count gives the new state a random share, from a range about ½ of width `unevenness`.
    """
    while (n := len(counts.start)) < n_states:
        masses = np.sqrt(counts.emissions.sum(axis=0))
        chosen = rng.choice(n, min(n, n_states - n), replace=False, p=masses / masses.sum())
        sizes = n, len(counts.emissions), n + len(chosen)
        into, shown, out = (0.5 + unevenness * (rng.random((x, len(chosen))) - 0.5) for x in sizes)
        counts = parted(counts, chosen, into, shown, out)
    return counts


def parted(
    counts: Tables, chosen: np.ndarray, into: np.ndarray, shown: np.ndarray, out: np.ndarray
) -> Tables:
    """Append a new state for each chosen one, with these shares of its counts.

    The halves of a lasting state last too, so that evidence for their difference can gather.

    Args:
        into: (states, chosen), of the moves from each state.
        shown: (symbols, chosen), of each symbol.
        out: (states + chosen, chosen), of the moves to each state, old and new.
    """

    def widened(table: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
        given = table[..., chosen] * shares
        table = np.concatenate([table, given], axis=-1)
        table[..., chosen] -= given
        return table

    transitions = widened(widened(counts.transitions, into).T, out).T
    new = len(counts.start) + np.arange(len(chosen))
    for one, other in (chosen, new), (new, chosen):
        transitions[one, one] += _KEPT * transitions[one, other]
        transitions[one, other] *= 1 - _KEPT
    return Tables(widened(counts.start, 0.5), transitions, widened(counts.emissions, shown))


def merge(counts: Tables, n_states: int, score: Callable[[Tables], float] | None = None) -> Tables:
    """Join the pairs that lose least until there are `n_states`, a third of the excess at a time.

    Args:
        score: Has the last word on the most promising pairs. The bound that finds them is loose
            where states overlap.
    """
    while (n := len(counts.start)) > n_states:
        pairs, n_merges = _ranked_pairs(counts), -(-(n - n_states) // 3)
        if score is not None:
            pairs = pairs[: 2 * n_merges + 3]
            scores = [score(_joined(counts, pair[None])) for pair in pairs]
            pairs = pairs[np.argsort(np.negative(scores), kind="stable")]
        counts = _joined(counts, pairs[:n_merges])
    return counts


def _joined(counts: Tables, pairs: np.ndarray) -> Tables:
    """Merge each pair that shares no state with an earlier one."""
    shares, is_free = np.eye(len(counts.start)), np.ones(len(counts.start), bool)
    for pair in pairs:
        if is_free[pair].all():
            shares[pair[1]], is_free[pair] = shares[pair[0]], False
    return counts.regrouped(shares[:, shares.any(axis=0)])


def _ranked_pairs(counts: Tables) -> np.ndarray:
    """All pairs of states, by a bound on the log-likelihood that merging them loses.

    A state is where it comes from, what it emits and where it goes. Two that agree on any two of
    these merge at no cost, so the two least divergences count.
    """
    start, transitions, emissions = counts
    sides = np.vstack([start, transitions]), transitions.T, _pooled(emissions)
    losses = np.array([divergences(side) for side in sides])
    order = np.argsort(losses.sum(axis=0) - losses.max(axis=0), kind="stable")
    return np.transpose(np.triu_indices(len(start), 1))[order]


def divergences(table: np.ndarray) -> np.ndarray:
    """The log-likelihood that each two columns of counts lose by sharing one distribution.

    The pairs come in the order of `np.triu_indices`.
    """

    def fit(columns: np.ndarray) -> np.ndarray:
        return xlogy(columns, columns / columns.sum(axis=0).clip(np.finfo(float).tiny)).sum(axis=0)

    alone = fit(table)
    later = (
        a + alone[i + 1 :] - fit(table[:, [i]] + table[:, i + 1 :]) for i, a in enumerate(alone)
    )
    return np.concatenate(list(later))


def _pooled(emissions: np.ndarray) -> np.ndarray:
    if len(emissions) <= _COMPARED:
        return emissions
    n, order = emissions.shape[1], np.argsort(-emissions.sum(axis=1), kind="stable")
    common, rare = emissions[order[:_COMPARED]], emissions[order[_COMPARED:]]
    return np.vstack([common, np.eye(n)[rare.argmax(axis=1)].T @ rare])
