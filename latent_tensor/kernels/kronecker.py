"""A sparse tensor multiplied by a matrix along several modes."""

import numpy as np

from latent_tensor.kernels.runtime import kernel


@kernel
def sum_kronecker_rows(
    starts: np.ndarray,
    indices: np.ndarray,
    depths: np.ndarray,
    values: np.ndarray,
    factors: np.ndarray,
    layout: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[i] = Σ value · U₀[index₀] ⊗ U₁[index₁] ⊗ … over the entries from starts[i] on.

    Sorted entries form a tree, and each subtree's sum is widened only once. `depths` holds the
    first level at which an entry differs from the next. A level's row of `layout` holds where its
    matrix lies in `factors`, its rank, and where and how long its running sum is.
    """
    last, one = indices.shape[1] - 1, np.uint64(1)
    sums = np.zeros(layout[last, 2] + layout[last, 3])
    offset, rank, leaves = layout[last, 0], layout[last, 1], layout[last, 2]
    for row in range(len(out)):
        for entry in range(starts[row], starts[row + 1]):
            value, source = values[entry], offset + indices[entry, last] * rank
            for j in range(rank):
                sums[leaves + j] += value * factors[source + j]
            for level in range(last - 1, depths[entry] - 1, -1):
                source = layout[level, 0] + indices[entry, level] * layout[level, 1]
                target, child, width = layout[level, 2], layout[level + 1, 2], layout[level + 1, 3]
                for _ in range(layout[level, 1]):
                    weight = factors[source]
                    for j in range(width):
                        sums[target + j] += weight * sums[child + j]
                    source, target = source + one, target + width
                for j in range(width):
                    sums[child + j] = 0.0
        for j in range(layout[0, 3]):
            out[row, j] = sums[j]
            sums[j] = 0.0
