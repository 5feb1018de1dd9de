"""Products of a large array with a few vectors, read where it lies.

BLAS first packs the array into panels, which costs as much as the product when the vectors are few.
Here the vectors lie along the lanes, padded with zeros to a whole number of them.
"""

from functools import cache

import numpy as np
from llvmlite.binding import get_host_cpu_features

from latent_tensor.kernels.lanes import LANES, add, load, pick, prefetch, store, zeros
from latent_tensor.kernels.runtime import kernel

ROWS = 6  # of the result at a time
# The vectors of each whose sums fit the registers.
MAX_TILE = 4 if get_host_cpu_features().get("avx512f") else 1
_BATCH = 40 * ROWS  # rows of the result that stay in the cache while the array streams by
# Terms of the sums taken at a time, where they are neighbours in memory and where they are not.
_NEAR_TERMS, _FAR_TERMS = 256, 16


@cache
def tiling(n: int) -> tuple[int, tuple[int, ...]]:
    """The width to which n vectors are padded, and the `tile` that covers it evenly."""
    n_tiles = max(1, -(-n // (MAX_TILE * LANES)))
    tile = tuple(range(0, max(1, -(-n // n_tiles)), LANES))
    return n_tiles * len(tile) * LANES, tile


@kernel
def contract_middle(
    cube: np.ndarray,
    vectors: np.ndarray,
    tile: tuple[int, ...],
    out: np.ndarray,
    run: tuple[int, int],
) -> None:
    """out[a · B + b] = Σ_g cube[a, g, b] · vectors[g], for a run of the rows of `out`.

    Writes whole groups of `ROWS`, so a run must start at a multiple, and `out` end at one.
    """
    _, length, after = cube.shape
    width, n_terms = vectors.shape[1], _NEAR_TERMS if after < LANES else _FAR_TERMS
    # What is read next: the six rows below, or the same rows' next terms.
    ahead, stretch = (ROWS * length, ROWS) if after == 1 else (n_terms * after, 1)
    places = np.empty(_BATCH, np.int64)
    for batch in range(run[0], run[1], _BATCH):
        n_rows = min(_BATCH, run[1] - batch)
        for i in range(min(_BATCH, n_rows + ROWS)):
            a, b = divmod(batch + min(i, n_rows - 1), after)
            places[i] = a * length * after + b
        for first in range(0, length, n_terms):
            for i in range(0, n_rows, ROWS):
                p, q, r = places[i], places[i + 1], places[i + 2]
                s, t, u = places[i + 3], places[i + 4], places[i + 5]
                for column in range(0, width, len(tile) * LANES):
                    at = (batch + i) * width + column
                    ps = qs = rs = ss = ts = us = zeros(out, tile)
                    if first:
                        ps, qs = load(out, at, tile), load(out, at + width, tile)
                        rs, ss = load(out, at + 2 * width, tile), load(out, at + 3 * width, tile)
                        ts, us = load(out, at + 4 * width, tile), load(out, at + 5 * width, tile)
                    for g in range(first, min(first + n_terms, length)):
                        k, v = g * after, load(vectors, g * width + column, tile)
                        prefetch(cube, p + ahead, k * stretch)
                        ps, qs = add(ps, pick(cube, p + k) * v), add(qs, pick(cube, q + k) * v)
                        rs, ss = add(rs, pick(cube, r + k) * v), add(ss, pick(cube, s + k) * v)
                        ts, us = add(ts, pick(cube, t + k) * v), add(us, pick(cube, u + k) * v)
                    for row, sums in enumerate((ps, qs, rs, ss, ts, us)):
                        store(out, at + row * width, tile, sums)


@kernel
def contract_sides(
    rows: np.ndarray, before: np.ndarray, after: np.ndarray, out: np.ndarray, run: tuple[int, int]
) -> None:
    """out[i] = Σ_ab before[a] · rows[(a · I + i) · B + b] · after[b] by columns, for a run of i."""
    size, width = out.shape
    for a in range(len(before)):
        for i in range(run[0], run[1]):
            start = (a * size + i) * len(after) * width
            for column in range(0, width, LANES):
                total = zeros(out, 0)
                for b in range(0, len(after) * width, width):
                    total = add(total, load(rows, start + b, column) * load(after, b, column))
                total = total * load(before, a * width, column)
                store(
                    out, i * width, column, add(total, load(out, i * width, column)) if a else total
                )
