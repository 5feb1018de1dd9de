"""Splitting and merging states, on their expected counts."""

import numpy as np
from scipy.special import xlogy

from latent_tensor.models.hmm.tables import Tables

_COMPARED = 128  # symbols; the rarer ones are pooled by their commonest state


def split(
    counts: Tables, n_states: int, rng: np.random.Generator, unevenness: float = 0.96
) -> Tables:
    """Part states at random, the heavy ones more often, until there are `n_states`.

    Each count gives the new state a random share, from a range about ½ of width `unevenness`.
    """

    def parted(table: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        given = table[..., chosen]
        given *= 0.5 + unevenness * (rng.random(given.shape) - 0.5)
        table = np.concatenate([table, given], axis=-1)
        table[..., chosen] -= given
        return table

    while (n := len(counts.start)) < n_states:
        masses = counts.emissions.sum(axis=0)
        chosen = rng.choice(n, min(n, n_states - n), replace=False, p=masses / masses.sum())
        start, transitions, emissions = (parted(each, chosen) for each in counts)
        counts = Tables(start, parted(transitions.T, chosen).T, emissions)
    return counts


def merge(counts: Tables, n_states: int) -> Tables:
    """Join the pairs that lose least until there are `n_states`.

    A state is where it comes from, what it emits and where it goes. Two that agree on any two of
    these merge at no cost, so the two least divergences bound the loss of log-likelihood.
    """
    if len(counts.start) <= n_states:
        return counts
    small, shares = counts._replace(emissions=_pooled(counts.emissions)), np.eye(len(counts.start))
    while (n := len(small.start)) > n_states:
        sides = np.vstack([small.start, small.transitions]), small.transitions.T, small.emissions
        first, second = np.triu_indices(n, 1)
        losses = np.array([_divergences(side, first, second) for side in sides])
        step, is_free = np.eye(n), np.ones(n, bool)
        n_merges = -(-(n - n_states) // 3)  # of separate pairs, before the losses are taken again
        for pair in np.argsort(losses.sum(axis=0) - losses.max(axis=0), kind="stable")[:n_merges]:
            if is_free[both := [first[pair], second[pair]]].all():
                step[both[1]], is_free[both] = step[both[0]], False
        step = step[:, step.any(axis=0)]
        small, shares = small.regrouped(step), shares @ step
    return counts.regrouped(shares)


def _divergences(table: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The log-likelihood that two columns of counts lose by sharing one distribution."""

    def fit(columns: np.ndarray) -> np.ndarray:
        return xlogy(columns, columns / columns.sum(axis=0)).sum(axis=0)

    alone = fit(table)
    return alone[first] + alone[second] - fit(table[:, first] + table[:, second])


def _pooled(emissions: np.ndarray) -> np.ndarray:
    if len(emissions) <= _COMPARED:
        return emissions
    n, order = emissions.shape[1], np.argsort(-emissions.sum(axis=1), kind="stable")
    common, rare = emissions[order[:_COMPARED]], emissions[order[_COMPARED:]]
    return np.vstack([common, np.eye(n)[rare.argmax(axis=1)].T @ rare])
