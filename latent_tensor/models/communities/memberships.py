"""Tables of memberships (see `kernels.memberships`): making, converting and cutting them."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.memberships import SLOT, keep_largest

# A node is in each community where it has this much of its largest share. One that is equally in
# several mostly passes in all, and the odd outside link does not.
DEFAULT_CUT = 0.45


def empty_table(n_nodes: int, n_slots: int) -> np.ndarray:
    return Cpu().zeros((n_nodes, 2 * n_slots)).view(SLOT)


def largest_of_sparse(weights: sparse.csr_array, n_slots: int) -> np.ndarray:
    """The largest positive weights of each row, as shares."""
    table = empty_table(weights.shape[0], n_slots)
    indptr, indices = weights.indptr.astype(np.int64), weights.indices.astype(np.int32, copy=False)
    keep_largest(indptr, indices, weights.data.astype(np.float32, copy=False), table)
    return table


def largest_of_dense(
    device: Cpu, weights: Callable[[slice], np.ndarray], shape: tuple[int, int], n_slots: int
) -> np.ndarray:
    """The same for a matrix that is too large to hold, given by its blocks of rows."""
    table, columns = empty_table(shape[0], n_slots), np.arange(shape[1], dtype=np.int32)

    def fill(rows: slice) -> None:
        block = np.ascontiguousarray(weights(rows), np.float32)
        indptr = np.arange(len(block) + 1) * shape[1]
        keep_largest(indptr, np.tile(columns, len(block)), block.ravel(), table[rows])

    device.map_rows(fill, shape)
    return table


def to_sparse(table: np.ndarray, n_communities: int) -> sparse.csr_array:
    """(nodes, communities) shares."""
    return _select(table, table["share"] > 0, n_communities)


def to_cover(table: np.ndarray, n_communities: int, cut: float) -> sparse.csr_array:
    """The shares that reach `cut` times their node's largest."""
    chosen = table["share"] >= np.float32(cut) * table["share"][:, :1]
    return _select(table, chosen & (table["share"] > 0), n_communities)


def select_communities(table: np.ndarray, n_communities: int, chosen: np.ndarray) -> np.ndarray:
    """A table of the `chosen` communities alone, numbered in that order."""
    numbers = np.full(n_communities, -1, np.int32)
    numbers[chosen] = np.arange(len(chosen))
    shares = to_sparse(table, n_communities)
    shares.indices = numbers[shares.indices]
    shares.data *= shares.indices >= 0
    return largest_of_sparse(shares, table.shape[1])


def main_labels(table: np.ndarray) -> np.ndarray:
    """Each node's largest community, or −1 where it has none."""
    return np.where(table["share"][:, 0] > 0, table["community"][:, 0], -1).astype(np.int32)


def _select(table: np.ndarray, chosen: np.ndarray, n_communities: int) -> sparse.csr_array:
    indptr = np.concatenate([[0], np.cumsum(chosen.sum(axis=1))])
    entries = table["share"][chosen], table["community"][chosen], indptr
    return sparse.csr_array(entries, (len(table), n_communities))
