"""The factor of a Gram matrix that may be singular."""

import numpy as np

from latent_tensor.kernels.runtime import regrouping_kernel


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
