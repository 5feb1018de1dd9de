"""The flat end of a Hessian's spectrum, from its products with vectors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh_tridiagonal

# Up to this size the Hessian is formed; beyond it, one Lanczos run takes at most as many products.
MOST_PRODUCTS = 300
_CHECK_EVERY = 5
# The residual of the lowest pair that ends a run, relative to its own value or to the largest.
_OF_LOWEST, _OF_LARGEST = 1e-4, 1e-7


@dataclass(frozen=True)
class Spectrum:
    """Rising curvatures (k,), and orthonormal directions (n, k) that have them."""

    values: np.ndarray
    vectors: np.ndarray

    def flatten(self, vector: np.ndarray, floor: float) -> np.ndarray:
        """The unit vector along (|H| + floor·I)⁻¹·vector: a soft projection on the null space."""
        weights = floor / (abs(self.values) + floor)
        flat = self.vectors @ (weights * (vector @ self.vectors))
        return flat / np.linalg.norm(flat)


def whole_spectrum(product: Callable[[np.ndarray], np.ndarray], size: int) -> Spectrum:
    """Form the Hessian. Entries that reach outside the function's domain count as 0."""
    hessian = np.nan_to_num([product(axis) for axis in np.eye(size)], posinf=0, neginf=0)
    return Spectrum(*np.linalg.eigh((hessian + hessian.T) / 2))


def krylov_spectrum(product: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> Spectrum:
    """Ritz pairs by Lanczos, until the lowest has converged.

    Lanczos finds one vector of a repeated eigenvalue: the start's projection on its space. That
    is the one wanted here, where a block method would pay for the whole null space.
    """
    basis = np.empty((MOST_PRODUCTS, len(start)))
    diagonal, beside = np.zeros((2, MOST_PRODUCTS))
    following = start
    for k in range(1, MOST_PRODUCTS + 1):
        basis[k - 1] = following / np.linalg.norm(following)
        following = np.nan_to_num(product(basis[k - 1]), posinf=0, neginf=0)
        diagonal[k - 1] = following @ basis[k - 1]
        for _ in range(2):  # once leaves rounding as large as a small remainder
            following = following - (basis[:k] @ following) @ basis[:k]
        beside[k - 1] = np.linalg.norm(following)
        noise = _OF_LARGEST * max(abs(diagonal).max(), beside.max())
        if beside[k - 1] <= noise:
            break
        if k % _CHECK_EVERY == 0:
            value, vector = eigh_tridiagonal(
                diagonal[:k], beside[: k - 1], select="i", select_range=(0, 0)
            )
            if beside[k - 1] * abs(vector[-1, 0]) <= max(noise, _OF_LOWEST * abs(value[0])):
                break
    values, rotation = eigh_tridiagonal(diagonal[:k], beside[: k - 1])
    return Spectrum(values, basis[:k].T @ rotation)
