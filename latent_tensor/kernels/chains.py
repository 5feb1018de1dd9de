"""Entries of a chain of cores, and the factor of a Gram matrix that may be singular."""

import numpy as np

from latent_tensor.kernels.lanes import LANES, add, load, pick, store, zeros
from latent_tensor.kernels.runtime import kernel, regrouping_kernel


@kernel
def advance_rows(
    rows: np.ndarray, slices: np.ndarray, indices: np.ndarray, mode: int, out: np.ndarray
) -> None:
    """out[e] = rows[e] @ slices[indices[e, mode]], with last axes padded to whole lanes."""
    _, length, width = slices.shape
    _, height, stride = rows.shape
    four = (0, LANES, 2 * LANES, 3 * LANES)
    wide = width - width % (4 * LANES)
    for e in range(len(indices)):
        start = indices[e, mode] * length * width
        for row in range(e * height, (e + 1) * height):
            for column in range(0, wide, 4 * LANES):
                sums = zeros(out, four)
                for a in range(length):
                    terms = load(slices, start + a * width + column, four)
                    sums = add(sums, pick(rows, row * stride + a) * terms)
                store(out, row * width + column, four, sums)
            for column in range(wide, width, LANES):
                total = zeros(out, 0)
                for a in range(length):
                    term = load(slices, start + a * width, column)
                    total = add(total, pick(rows, row * stride + a) * term)
                store(out, row * width, column, total)


@regrouping_kernel
def pivoted_cholesky(gram: np.ndarray, least: float, factor: np.ndarray, pivots: np.ndarray) -> int:
    """Fill rows of `factor` until FᵀF leaves no diagonal entry of `gram` over `least`; their count.

    Row k is zero at `pivots[:k]`.
    """
    size = len(gram)
    left = np.empty(size)
    for j in range(size):
        left[j] = gram[j, j]
    for k in range(size):
        pivot = 0
        for j in range(size):
            if left[j] > left[pivot]:
                pivot = j
        if left[pivot] <= least:
            return k
        pivots[k], row, scale = pivot, factor[k], left[pivot] ** -0.5
        for j in range(size):
            row[j] = gram[pivot, j]
        for i in range(k):
            earlier, weight = factor[i], factor[i, pivot]
            for j in range(size):
                row[j] -= weight * earlier[j]
        for i in range(k):
            row[pivots[i]] = 0.0
        for j in range(size):
            row[j] *= scale
            left[j] -= row[j] * row[j]
        left[pivot] = 0.0
    return size
