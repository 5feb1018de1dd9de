"""CPU kernels for mixed memberships, of which each node keeps its few largest.

A table of memberships is a (nodes, slots) array of `SLOT`. A row's shares fall and sum to 1, and
the slots that it does not need have a share of 0. Eight slots fill one cache line.
"""

import numpy as np

from latent_tensor.kernels.lanes import prefetch
from latent_tensor.kernels.runtime import kernel

SLOT = np.dtype([("community", np.int32), ("share", np.float32)])
_AHEAD = 8  # entries between asking for a neighbour's row and needing it


@kernel
def keep_largest(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, table: np.ndarray
) -> None:
    """Fill a zeroed table with the largest positive entries of each CSR row."""
    for node in range(len(table)):
        for entry in range(indptr[node], indptr[node + 1]):
            _insert(table, node, indices[entry], data[entry])
        _normalise(table, node)


@kernel
def update_memberships(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    own: np.ndarray,
    neighbours: np.ndarray,
    rates: np.ndarray,
    discount: float,
    table: np.ndarray,
    flows: np.ndarray,
) -> None:
    """One EM step of the block model for the rows of a CSR matrix, from `own` into a zeroed table.

    Column v·len(neighbours) + j is neighbour j in view v (out or in). Such a link joins community
    a of the node to b of the neighbour with probability ∝ own[a]·rates[v, a, b]·neighbours[j][b].
    A new share is ∝ the expected number of links less `discount`. The links of view 0 between
    each pair of communities are added to `flows`.
    """
    n_slots, n_others, n_labels = own.shape[1], len(neighbours), rates.shape[1]
    pulls, sums = np.zeros(n_labels, np.float32), np.zeros(n_labels)
    linked, counts = np.empty(n_labels, np.int32), np.empty(n_slots)
    last = indptr[-1] - 1
    for node in range(len(own)):
        n_own, entry = 0, indptr[node]
        while n_own < n_slots and own[node, n_own].share > 0:
            counts[n_own] = 0
            n_own += 1
        for view in range(len(rates) if n_own else 0):
            n_linked, first = 0, view * n_others
            while entry < indptr[node + 1] and indices[entry] < first + n_others:
                prefetch(neighbours, (indices[min(entry + _AHEAD, last)] - first) * n_slots, 0)
                other, rate, n_held = np.uint32(indices[entry] - first), np.float32(0), 0
                while n_held < n_slots and neighbours[other, n_held].share > 0:
                    b = np.uint32(neighbours[other, n_held].community)
                    if pulls[b] == 0:
                        for slot in range(n_own):
                            a = own[node, slot].community
                            pulls[b] += own[node, slot].share * rates[view, a, b]
                        linked[n_linked] = b
                        n_linked += 1
                    rate += pulls[b] * neighbours[other, n_held].share
                    n_held += 1
                scale = data[entry] / rate
                for slot in range(n_held):
                    held = neighbours[other, slot]
                    sums[np.uint32(held.community)] += scale * held.share
                entry += 1
            for b in linked[:n_linked]:
                for slot in range(n_own):
                    a = own[node, slot].community
                    flow = own[node, slot].share * rates[view, a, b] * sums[b]
                    counts[slot] += flow
                    flows[a, b] += flow * (view == 0)
                pulls[b], sums[b] = 0, 0
        cut = 0.0
        for slot in range(n_own):
            cut = max(cut, min(discount, counts[slot] / 2))
        for slot in range(n_own):
            _insert(table, node, own[node, slot].community, counts[slot] - cut)
        _normalise(table, node)


@kernel
def pair_rates(
    table: np.ndarray, rates: np.ndarray, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """θᵢᵀ·rates·θⱼ for each pair of nodes."""
    result = np.zeros(len(sources))
    for pair in range(len(sources)):
        for left in table[sources[pair]]:
            if left.share > 0:
                for right in table[targets[pair]]:
                    result[pair] += (
                        left.share * rates[left.community, right.community] * right.share
                    )
    return result


@kernel
def _insert(table: np.ndarray, node: int, community: int, value: float) -> None:
    slot = table.shape[1] - 1
    if not value > table[node, slot].share:
        return
    while slot > 0 and value > table[node, slot - 1].share:
        table[node, slot] = table[node, slot - 1]
        slot -= 1
    table[node, slot].community, table[node, slot].share = community, value


@kernel
def _normalise(table: np.ndarray, node: int) -> None:
    """A share too small to matter goes, before products of such shares underflow."""
    least, total = 1e-4 * table[node, 0].share, 0.0
    for slot in range(table.shape[1]):
        if table[node, slot].share < least:
            table[node, slot].community, table[node, slot].share = 0, 0
        total += table[node, slot].share
    for slot in range(table.shape[1] if total > 0 else 0):
        table[node, slot].share /= total
