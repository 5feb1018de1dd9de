"""How well graded memberships recover true ones."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from latent_tensor.linalg.pairing import best_partners
from latent_tensor.metrics.memberships import as_memberships, on_same_nodes


class Recovery(NamedTuple):
    """The share of true communities that were found, and the average error of the weights."""

    ratio: float
    error: float


def match_memberships(truth: Any, found: Any, nodes: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """For each true community, the position of its own column of `found`, and their correlation.

    The pairing has the greatest total correlation. Where `found` has too few columns, those left
    over get position -1 and correlation 0. The arguments are those of `overlapping_nmi`, but a
    matrix may hold any weights.
    """
    truth, found = on_same_nodes(as_memberships(truth), as_memberships(found), nodes)
    return best_partners(_correlations(truth, found))


def membership_recovery(
    truth: Any, found: Any, nodes: Any = None, *, p_value: float = 0.01
) -> Recovery:
    """The recovery ratio and the average error of Huang, Niranjan, Hakeem and Anandkumar (2015).

    A true and a found community are paired when a one-sided t-test finds their weights correlated
    at `p_value`; either may have several partners. The ratio is the share of the k true
    communities with any. The error is (1/k) Σ over pairs of the mean over nodes of
    |found − true|, so it grows with spare partners, and is 0 where there are no pairs: read the
    two together. The arguments are those of `match_memberships`.
    """
    from scipy.special import stdtrit

    truth, found = on_same_nodes(as_memberships(truth), as_memberships(found), nodes)
    n_nodes, n_true = truth.shape
    if n_nodes < 3 or n_true == 0 or not 0 < p_value < 1:
        raise ValueError("The test needs 3 nodes, a true community and a p_value between 0 and 1.")
    least_t = -stdtrit(n_nodes - 2, p_value)  # t = ρ √(n − 2) / √(1 − ρ²), solved for ρ below
    paired = _correlations(truth, found) >= least_t / np.sqrt(n_nodes - 2 + least_t**2)
    distance = 0.0
    for column in np.flatnonzero(paired.any(axis=0)):
        weights = found[:, [column]].toarray().ravel()
        partners = truth[:, np.flatnonzero(paired[:, column])]
        at_members = weights[partners.indices]
        distance += partners.shape[1] * np.abs(weights).sum() - np.abs(at_members).sum()
        distance += np.abs(at_members - partners.data).sum()
    return Recovery(float(paired.any(axis=1).mean()), float(distance / n_nodes / n_true))


def _correlations(truth: sparse.csc_array, found: sparse.csc_array) -> np.ndarray:
    """Pearson's ρ of each pair of columns; 0 where either is constant."""
    n_nodes = max(1, truth.shape[0])

    def spread(weights: sparse.csc_array) -> np.ndarray:
        squares = weights.power(2).sum(axis=0)
        centred = squares - weights.sum(axis=0) ** 2 / n_nodes
        return np.sqrt(np.where(centred > 1e-9 * squares, centred, np.inf))  # else only rounding

    products = (truth.T @ found).toarray()
    products -= np.outer(truth.sum(axis=0), found.sum(axis=0) / n_nodes)
    return np.clip(products / spread(truth)[:, None] / spread(found), -1, 1)
