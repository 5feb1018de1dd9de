"""The Gram matrix of long rows, which lie along the lanes."""

import numpy as np

from latent_tensor.kernels.lanes import LANES, add, load, store, total, zeros
from latent_tensor.kernels.runtime import kernel

TILE = 4  # rows of each side at a time
STRETCH = 512  # columns at a time: a tile of them stays in the nearest cache
STRIDE = STRETCH + LANES  # no power of two, so that rows fall in different sets of the cache


@kernel
def add_gram(matrix: np.ndarray, run: tuple[int, int], panel: np.ndarray, out: np.ndarray) -> None:
    """Add A Aᵀ for a run of the matrix's columns to the tiles of `out` up to its diagonal.

    `out` and `panel`, (rows, `STRIDE`) zeros, have a whole number of tiles.
    """
    n_rows, width = matrix.shape
    four, sums = (0, STRIDE, 2 * STRIDE, 3 * STRIDE), np.empty(TILE * LANES)
    for first in range(run[0], run[1], STRETCH):
        length = min(STRETCH, run[1] - first)
        whole = length - length % LANES
        for i in range(n_rows):
            for g in range(0, whole, LANES):
                store(panel, i * STRIDE, g, load(matrix, i * width, first + g))
            for g in range(whole, whole + LANES):
                panel[i, g] = matrix[i, first + g] if g < length else 0.0
        for i in range(0, n_rows, TILE):
            for j in range(0, i + 1, TILE):
                ps = qs = rs = ss = zeros(out, four)
                for g in range(0, length, LANES):
                    p, q, r, s = load(panel, i * STRIDE + g, four)
                    v = load(panel, j * STRIDE + g, four)
                    ps, qs, rs, ss = add(ps, p * v), add(qs, q * v), add(rs, r * v), add(ss, s * v)
                for k, row in enumerate((ps, qs, rs, ss)):
                    store(sums, 0, (0, LANES, 2 * LANES, 3 * LANES), total(row))
                    for m in range(TILE):
                        out[i + k, j + m] += sums[m * LANES]
