"""Products of float64 tables with rows of indicators, for latent classes.

A table is (features, classes padded to whole lanes), and every row holds feature 0. Values for the
rows are (classes, rows or more), as in `kernels.gaussians`.
"""

import numpy as np

from latent_tensor.kernels.lanes import LANES, add, load, store
from latent_tensor.kernels.runtime import kernel

_BATCH = 32  # rows that are transposed at a time


@kernel
def gather_rows(
    indptr: np.ndarray, indices: np.ndarray, table: np.ndarray, sums: np.ndarray
) -> None:
    """sums[:, i] = table[0] + Σ table[j], over the entries j of row i."""
    n_rows, width = len(indptr) - 1, table.shape[1]
    batch = np.empty((_BATCH, width))
    for first in range(0, n_rows, _BATCH):
        size = min(_BATCH, n_rows - first)
        for i in range(size):
            start, stop = np.uint64(indptr[first + i]), np.uint64(indptr[first + i + 1])
            for column in range(0, width - LANES, 2 * LANES):
                pair = column, column + LANES
                both = load(table, 0, pair)
                for entry in range(start, stop):
                    both = add(both, load(table, indices[entry] * width, pair))
                store(batch, i * width, pair, both)
            if width % (2 * LANES):
                last = load(table, 0, width - LANES)
                for entry in range(start, stop):
                    last = add(last, load(table, indices[entry] * width, width - LANES))
                store(batch, i * width, width - LANES, last)
        for k in range(len(sums)):
            target = sums[k, first:]
            for i in range(size):
                target[i] = batch[i, k]


@kernel
def scatter_rows(
    indptr: np.ndarray, indices: np.ndarray, shares: np.ndarray, table: np.ndarray
) -> None:
    """The transpose of `gather_rows`, added to `table`."""
    n_rows, width = len(indptr) - 1, table.shape[1]
    batch = np.zeros((_BATCH, width))
    for first in range(0, n_rows, _BATCH):
        size = min(_BATCH, n_rows - first)
        for k in range(len(shares)):
            source = shares[k, first:]
            for i in range(size):
                batch[i, k] = source[i]
        for i in range(size):
            start, stop = np.uint64(indptr[first + i]), np.uint64(indptr[first + i + 1])
            for column in range(0, width, LANES):
                share = load(batch, i * width, column)
                store(table, 0, column, add(load(table, 0, column), share))
                for entry in range(start, stop):
                    row = indices[entry] * width
                    store(table, row, column, add(load(table, row, column), share))
