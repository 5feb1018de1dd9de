"""The CPU kernel that applies k chains of cores to a list of entries, with k along the vectors."""

import numpy as np

from latent_tensor.kernels.runtime import regrouping_kernel


@regrouping_kernel
def add_entries(
    slices: np.ndarray,
    layout: np.ndarray,
    is_diagonal: bool,
    indices: np.ndarray,
    values: np.ndarray,
    samples: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[samples[e]] += values[e] · (each chain's entry at indices[e]).

    `slices` is (rows, k). Mode m has rows from layout[m, 0] on, in the order of (size, a, b), with
    a and b in layout[m, 1:]. A diagonal slice, of a CP tensor, has b = 1 and multiplies in place.
    Products over the indices that an entry shares with the one before are kept.
    """
    order, k = len(layout), slices.shape[1]
    products = np.ones((order + 1, layout[:, 1:].max(), k))
    for e in range(len(values)):
        shared = 0
        while e and shared < order and indices[e, shared] == indices[e - 1, shared]:
            shared += 1
        for m in range(shared, order):
            start, height, width = layout[m, 0], layout[m, 1], layout[m, 2]
            start += indices[e, m] * height * width
            for a in range(height):
                for b in range(width):
                    row, to = start + a * width + b, a if is_diagonal else b
                    if is_diagonal or a == 0:
                        for j in range(k):
                            products[m + 1, to, j] = products[m, a, j] * slices[row, j]
                    else:
                        for j in range(k):
                            products[m + 1, to, j] += products[m, a, j] * slices[row, j]
        sample, value = samples[e], values[e]
        for a in range(layout[0, 1]):
            for j in range(k):
                out[sample, j] += value * products[order, a, j]
