"""Kruskal's condition for a CP decomposition to be the only one of its rank."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from latent_tensor.linalg.arguments import as_tolerance
from latent_tensor.tensors import CP

_SEARCH_CELLS = 2**21  # in the subsets of one size that are tried: a few tenths of a second


@dataclass(frozen=True)
class Uniqueness:
    """Bounds on each factor's k-rank, the greatest k at which any k columns are independent.

    Attributes:
        lower, upper: For each mode. They are equal where the k-rank is known.
        needed: The sum of k-ranks that proves uniqueness.
    """

    lower: tuple[int, ...]
    upper: tuple[int, ...]
    needed: int

    @property
    def holds(self) -> bool | None:
        """True proves uniqueness, and False does not disprove it. None: the bounds cannot tell."""
        if 0 in self.upper or sum(self.upper) < self.needed:
            return False
        return True if sum(self.lower) >= self.needed else None

    def __bool__(self) -> bool:
        return bool(self.holds)


def kruskal_uniqueness(cp: CP, *, tol: float = 1e-6) -> Uniqueness:
    """Check Σ k-ranks ≥ 2·rank + order − 1 (Kruskal 1977; Sidiropoulos and Bro 2000).

    Unit columns count as dependent if their least singular value is at most `tol`.
    """
    weights, factors = unit_components(cp)
    rank, order, tol = len(weights), len(factors), as_tolerance(tol)
    present = CP(*cp).weights != 0
    lower, upper = zip(*(_k_rank(f * present, tol) for f in factors), strict=True)
    return Uniqueness(lower, upper, order if rank == 1 else 2 * rank + order - 1)


def unit_components(cp: CP) -> tuple[np.ndarray, list[np.ndarray]]:
    """The weights and factors of a `CP` or a pair like it, with columns of length one or zero."""
    try:
        weights, factors = CP(*cp)
    except TypeError:
        raise ValueError(f"A CP tensor is needed, not {type(cp).__name__}.") from None
    lengths = [np.hypot.reduce(abs(factor), axis=0, dtype=float) for factor in factors]
    units = [f / np.where(n > 0, n, 1) for f, n in zip(factors, lengths, strict=True)]
    return math.prod(lengths, start=weights), units


def _k_rank(units: np.ndarray, tol: float) -> tuple[int, int]:
    """The problem is NP-hard, so only sizes with few subsets are tried."""
    if not units.any(axis=0).all():
        return 0, 0
    rank, units = units.shape[1], np.linalg.qr(units).R
    upper = max(1, int((np.linalg.svd(units, compute_uv=False) > tol).sum()))
    # By Gershgorin, k columns are independent if no column's k − 1 largest cosines add up to one.
    cosines = -np.sort(-abs(units.T @ units - np.eye(rank)), axis=0)
    lower = min(upper, 1 + int((cosines.cumsum(axis=0).max(axis=1) < 1 - max(tol, 1e-7)).sum()))
    while lower < upper:
        sizes = range(upper, lower, -1)
        cheap = (k for k in sizes if math.comb(rank, k) * k * len(units) <= _SEARCH_CELLS)
        if (size := next(cheap, None)) is None:
            break
        subsets = units.T[np.array(list(combinations(range(rank), size)))]
        if np.linalg.svd(subsets, compute_uv=False).min() > tol:
            lower = size
        else:
            upper = size - 1
    return lower, upper
