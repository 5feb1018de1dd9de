"""A second start for large alphabets, where most symbols belong to one state.

Symbols of one state then have the same mean surroundings (Stratos, Kim, Collins and Hsu 2014), so
they can be clustered by those. That needs pair moments alone, which are far less noisy.
"""

import numpy as np
from scipy import sparse

from latent_tensor.models.hmm.counting import Chains
from latent_tensor.models.hmm.tables import Tables

_STEPS = 10
_ABSENT = 1e-3  # the count of a symbol that a subsample lacks
_LEAK = 0.05  # the share of each symbol that is spread over all states, for EM to move


def class_start(
    chains: Chains, surroundings: np.ndarray, n_states: int, rng: np.random.Generator
) -> Tables:
    """Counts of at most `n_states` states, from `Moments.surroundings`."""
    frequencies = np.pad(chains.frequencies, (0, len(surroundings) - len(chains.frequencies)))
    frequencies, weights = frequencies.clip(_ABSENT), chains.step_weights
    points = surroundings / np.linalg.norm(surroundings, axis=1, keepdims=True).clip(1e-300)
    labels = np.unique(_clustered(points, frequencies, n_states, rng), return_inverse=True)[1]
    n = labels.max() + 1
    states = np.append(labels, n)[chains.symbols]  # n stands for a gap, and for the beginning
    earlier = np.roll(states, 1)
    earlier[chains.bounds[:-1]] = n
    moves = np.bincount(earlier * (n + 1) + states, weights, (n + 1) ** 2).reshape(n + 1, -1)
    hard = Tables(moves[n, :n] + 1, moves[:n, :n] + 1 / n, np.eye(n)[labels] * frequencies[:, None])
    shares = hard.emissions.sum(axis=0) / frequencies.sum()
    return hard.regrouped((1 - _LEAK) * np.eye(n) + _LEAK * shares)


def _clustered(
    points: np.ndarray, weights: np.ndarray, n_clusters: int, rng: np.random.Generator
) -> np.ndarray:
    """k-means on the sphere, from centres that are heavy and far from those before them."""
    centres, gaps = np.empty((n_clusters, points.shape[1])), np.full(len(points), 2.0)
    for centre in centres:
        centre[:] = points[np.argmax(weights * gaps * rng.uniform(0.5, 1, len(points)))]
        gaps = np.minimum(gaps, 1 - points @ centre)
    for _ in range(_STEPS):
        labels = (points @ centres.T).argmax(axis=1)
        members = weights, labels, np.arange(len(points) + 1)
        centres = sparse.csc_array(members, (n_clusters, len(points))) @ points
        centres /= np.linalg.norm(centres, axis=1, keepdims=True).clip(1e-300)
    return labels
