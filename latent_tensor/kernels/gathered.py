"""Products of small matrices that are picked by index, as at a network's observed entries."""

import numpy as np

from latent_tensor.kernels.runtime import regrouping_kernel


@regrouping_kernel
def gathered_products(
    left: np.ndarray, right: np.ndarray, lefts: np.ndarray, rights: np.ndarray, out: np.ndarray
) -> None:
    """out[e] = left[lefts[e]] @ right[rights[e]].T."""
    for e in range(len(lefts)):
        one, other = lefts[e], rights[e]
        for a in range(left.shape[1]):
            for b in range(right.shape[1]):
                total = 0.0
                for k in range(left.shape[2]):
                    total += left[one, a, k] * right[other, b, k]
                out[e, a, b] = total


@regrouping_kernel
def scattered_products(
    weights: np.ndarray,
    source: np.ndarray,
    sources: np.ndarray,
    places: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[places[e]] += weights[e] @ source[sources[e]]: the gradient of `gathered_products`."""
    for e in range(len(sources)):
        for a in range(out.shape[1]):
            target = out[places[e], a]
            for b in range(source.shape[1]):
                weight, row = weights[e, a, b], source[sources[e], b]
                for k in range(len(row)):
                    target[k] += weight * row[k]
