"""How well two sets of overlapping communities agree."""

from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.metrics.memberships import as_cover, on_same_nodes


def overlapping_nmi(truth: Any, found: Any, nodes: Any = None) -> float:
    """Mutual information over the larger entropy (McDaid, Greene and Hurley 2011), from 0 to 1.

    Args:
        truth, found: Each is a list with every community's ids; or one label a node, in a dict,
            a Series or an array, where -1 or a missing value means no community; or a 0/1
            (nodes, communities) matrix or DataFrame. An array's rows are the nodes 0, 1, …
        nodes: The nodes that count; by default, all that either side names. Pass a graph's
            nodes to compare methods that leave different nodes out. Where the truth is known for
            only some nodes, pass those, or the others count as belonging to no true community.
    """
    truth, found = _nonempty_communities(truth, found, nodes)
    n_nodes, true_sizes, found_sizes = truth.shape[0], truth.sum(axis=0), found.sum(axis=0)
    if not (truth.nnz and found.nnz):
        return float(truth.nnz == found.nnz)

    def information(counts: np.ndarray) -> np.ndarray:
        return -counts * np.log(np.maximum(counts, 1) / n_nodes)

    true_entropies = information(true_sizes) + information(n_nodes - true_sizes)
    found_entropies = information(found_sizes) + information(n_nodes - found_sizes)
    larger_entropy = max(true_entropies.sum(), found_entropies.sum())
    if larger_entropy == 0:
        return 1.0  # every community on both sides is all of the nodes

    # A pair counts only if its agreements hold more information than its disagreements. Without
    # a common node that takes half of all nodes between the two, so few such pairs need a look.
    overlaps = sparse.csr_array(truth.T @ found)
    large_true, large_found = (4 * sizes >= n_nodes for sizes in (true_sizes, found_sizes))
    candidates = overlaps + _outer(large_true, found_sizes) + _outer(true_sizes, large_found)
    i, j = candidates.nonzero()
    both = overlaps[i, j] if len(i) else np.zeros(0)
    only_true, only_found = true_sizes[i] - both, found_sizes[j] - both
    agreeing = information(both) + information(n_nodes - both - only_true - only_found)
    disagreeing = information(only_true) + information(only_found)
    mutual = true_entropies[i] + found_entropies[j] - agreeing - disagreeing
    by_truth, by_found = _best(mutual * (agreeing >= disagreeing), i, j, overlaps.shape)
    return float(min(1, (by_truth.sum() + by_found.sum()) / 2 / larger_entropy))


def best_match_f1(truth: Any, found: Any, nodes: Any = None) -> float:
    """The mean F1 of a community with its best match; each side's mean counts for half.

    The arguments are those of `overlapping_nmi`.
    """
    truth, found = _nonempty_communities(truth, found, nodes)
    if not (truth.nnz and found.nnz):
        return float(truth.nnz == found.nnz)
    overlaps = sparse.coo_array(truth.T @ found)
    i, j = overlaps.coords
    scores = 2 * overlaps.data / (truth.sum(axis=0)[i] + found.sum(axis=0)[j])
    by_truth, by_found = _best(scores, i, j, overlaps.shape)
    return float((by_truth.mean() + by_found.mean()) / 2)


def _nonempty_communities(truth: Any, found: Any, nodes: Any) -> list[sparse.csc_array]:
    covers = on_same_nodes(as_cover(truth), as_cover(found), nodes)
    if nodes is not None and not (covers[0].nnz or covers[1].nnz):
        raise ValueError("None of `nodes` is in a community on either side: nothing to score.")
    return [cover[:, np.flatnonzero(np.diff(cover.indptr))] for cover in covers]


def _outer(column: np.ndarray, row: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(column[:, None]) @ sparse.csr_array(row[None, :])


def _best(
    scores: np.ndarray, i: np.ndarray, j: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The largest score, from 0 up, of each row i and of each column j."""
    by_row, by_column = np.zeros(shape[0]), np.zeros(shape[1])
    np.maximum.at(by_row, i, scores)
    np.maximum.at(by_column, j, scores)
    return by_row, by_column
