"""A train's least-squares problems over a list of entries.

A table holds the product of some cores' slices in each row, padded with zeros to whole lanes.
"""

import numpy as np

from latent_tensor.kernels.lanes import LANES, add, load, pick, store, zeros
from latent_tensor.kernels.runtime import kernel

_TILE = 32  # groups whose products are added at a time


@kernel
def extend_rows(
    table: np.ndarray, parents: np.ndarray, indices: np.ndarray, slices: np.ndarray, out: np.ndarray
) -> None:
    """out[j] = table[parents[j]] @ slices[indices[j]]."""
    _, rank, width = slices.shape
    four, wide = (0, LANES, 2 * LANES, 3 * LANES), width - width % (4 * LANES)
    for j in range(len(out)):
        row, at = parents[j] * table.shape[1], indices[j] * rank * width
        for column in range(0, wide, 4 * LANES):
            sums = zeros(out, four)
            for a in range(rank):
                sums = add(sums, pick(table, row + a) * load(slices, at + a * width + column, four))
            store(out, j * width + column, four, sums)
        for column in range(wide, width, LANES):
            total = zeros(out, 0)
            for a in range(rank):
                total = add(total, pick(table, row + a) * load(slices, at + a * width, column))
            store(out, j * width, column, total)


@kernel
def add_products(
    starts: np.ndarray,
    groups: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
    near: np.ndarray,
    far: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[i] += Σ value · u vᵀ over the entries of slice i, which has the groups starts[i:i+2].

    A group is (row u of `near`, first entry, stop), and entry e has the row v = far[places[e]].
    """
    n_slices, rank, width = out.shape
    for i in range(n_slices):
        for g in range(starts[i], starts[i + 1]):
            row = groups[g, 0] * near.shape[1]
            for column in range(0, width, LANES):
                total = zeros(out, 0)
                for e in range(groups[g, 1], groups[g, 2]):
                    total = add(total, pick(values, e) * load(far, places[e] * width, column))
                for a in range(rank):
                    at = (i * rank + a) * width
                    store(out, at, column, add(load(out, at, column), pick(near, row + a) * total))


@kernel
def slice_grams(
    starts: np.ndarray,
    groups: np.ndarray,
    places: np.ndarray,
    near: np.ndarray,
    far: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[i, a, c, b, d] = Σ u[a] v[c] u[b] v[d], over the entries as in `add_products`.

    That is Σ (u uᵀ) ⊗ (Σ v vᵀ) over the groups, of which only the lower triangles are multiplied.
    """
    n_slices, n_near, n_far = out.shape[:3]
    height, width = _in_lanes(_pair(n_near, 0)), _in_lanes(_pair(n_far, 0))
    nears, fars, sums = (
        np.zeros((_TILE, height)),
        np.zeros((_TILE, width)),
        np.empty((height, width)),
    )
    square = np.empty((far.shape[1], far.shape[1]))
    for i in range(n_slices):
        sums[:] = 0.0
        for first in range(starts[i], starts[i + 1], _TILE):
            count = min(_TILE, starts[i + 1] - first)
            for g in range(count):
                row = np.uint64(groups[first + g, 0])
                _square(far, places, groups[first + g, 1], groups[first + g, 2], n_far, square)
                for a in range(n_near):
                    for b in range(a + 1):
                        nears[g, np.uint64(a * (a + 1) // 2 + b)] = near[row, a] * near[row, b]
                for c in range(n_far):
                    for d in range(c + 1):
                        fars[g, np.uint64(c * (c + 1) // 2 + d)] = square[c, d]
            _add_tile(nears, fars, count, sums)
        for a in range(n_near):
            for c in range(n_far):
                for b in range(n_near):
                    for d in range(n_far):
                        out[i, a, c, b, d] = sums[_pair(a, b), _pair(c, d)]


@kernel
def _pair(a: int, b: int) -> int:
    """The place of (a, b) in a symmetric matrix's lower triangle, row after row."""
    return max(a, b) * (max(a, b) + 1) // 2 + min(a, b)


@kernel
def _in_lanes(n: int) -> int:
    return -(-n // LANES) * LANES


@kernel
def _square(
    table: np.ndarray, places: np.ndarray, first: int, stop: int, rank: int, out: np.ndarray
) -> None:
    """The lower triangle of Σ v vᵀ over the rows places[first:stop]."""
    width = table.shape[1]
    for c in range(0, rank, 4):
        for column in range(0, c + 1, LANES):
            sums = zeros(out, (0, 0, 0, 0))
            for e in range(first, stop):
                at = places[e] * width + c
                row = load(table, at - c, column)
                sums = add(sums, pick(table, (at, at + 1, at + 2, at + 3)) * row)
            store(out, c * width + column, (0, width, 2 * width, 3 * width), sums)


@kernel
def _add_tile(left: np.ndarray, right: np.ndarray, count: int, out: np.ndarray) -> None:
    """out += left[:count]ᵀ @ right[:count]."""
    height, width = out.shape
    rows = (0, width, 2 * width, 3 * width, 4 * width, 5 * width, 6 * width, 7 * width)
    for a in range(0, height, LANES):
        for column in range(0, width, LANES):
            sums = load(out, a * width + column, rows)
            for g in range(count):
                k = g * height + a
                factors = pick(left, (k, k + 1, k + 2, k + 3, k + 4, k + 5, k + 6, k + 7))
                sums = add(sums, factors * load(right, g * width, column))
            store(out, a * width + column, rows, sums)
