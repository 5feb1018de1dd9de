"""Products along a middle mode whose slabs have long rows, which then lie along the lanes.

Nothing is padded: a last tile overlaps the one before it, or repeats a row.
"""

import numpy as np

from latent_tensor.kernels.lanes import LANES, add, load, pick, prefetch, store, zeros
from latent_tensor.kernels.runtime import kernel
from latent_tensor.kernels.thin import MAX_TILE

PANEL = MAX_TILE * LANES  # columns at a time
_TILE = tuple(range(0, PANEL, LANES))


@kernel
def multiply_panels(
    matrix: np.ndarray, cube: np.ndarray, out: np.ndarray, run: tuple[int, int]
) -> None:
    """out[a] = matrix @ cube[a], for a run of the panels into which all slabs are cut."""
    _, size, after = cube.shape
    last, per_slab = len(matrix) - 1, -(-after // PANEL)
    panel = np.empty((size, PANEL))
    for number in range(run[0], run[1]):
        a, b = divmod(number, per_slab)
        b = min(b * PANEL, after - PANEL)
        start = a * size * after + b
        following = start + (PANEL if b + PANEL < after else size * after - b)
        for g in range(size):
            store(panel, g * PANEL, _TILE, load(cube, start + g * after, _TILE))
        for i in range(0, last + 1, 4):
            j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            ps = qs = rs = ss = zeros(out, _TILE)
            line = i // 4 * LANES % PANEL
            for g in range(size):
                v = load(panel, g * PANEL, _TILE)
                prefetch(cube, following + g * after, line)
                ps = add(ps, pick(matrix, i * size + g) * v)
                qs = add(qs, pick(matrix, j * size + g) * v)
                rs = add(rs, pick(matrix, k * size + g) * v)
                ss = add(ss, pick(matrix, m * size + g) * v)
            for row, sums in ((i, ps), (j, qs), (k, rs), (m, ss)):
                store(out, (a * (last + 1) + row) * after + b, _TILE, sums)
