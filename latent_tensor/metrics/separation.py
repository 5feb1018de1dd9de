"""How well an unmixing undoes a known mixing."""

import numpy as np


def amari_error(components: np.ndarray, mixing: np.ndarray) -> float:
    """How far `components` @ `mixing` is from a scaled permutation, from 0 to 1.

    It is the mean share that an entry has of the largest in its row or column. Rows first get unit
    length, so the scale of the sources found does not count.
    """
    product = abs(np.asarray(components, float) @ np.asarray(mixing, float))
    size = len(product)
    if product.shape != (size, size):
        raise ValueError(f"The product must be square, not of shape {product.shape}.")
    if not (product.any(axis=0).all() and product.any(axis=1).all()):
        return 1.0
    product /= np.linalg.norm(product, axis=1, keepdims=True)
    leaks = sum((side.sum(axis=0) / side.max(axis=0) - 1).sum() for side in (product, product.T))
    return float(leaks / max(1, 2 * size * (size - 1)))
