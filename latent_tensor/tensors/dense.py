"""A whole array as a `Contractible`.

One pass contracts a group of neighbouring modes, where the array lies. What is left is
small, and gives the result for any mode outside the group.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.thin import contract_sides
from latent_tensor.linalg.slabs import thin_times, widened
from latent_tensor.tensors.contraction import other_factors
from latent_tensor.tensors.format import frobenius

_PASS_COST = 16  # of a number that is written and read again, in multiply-adds


@dataclass(frozen=True)
class Dense:
    """A C-ordered float64 array of order two or more."""

    array: np.ndarray
    device: Cpu = field(default_factory=Cpu)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def norm(self) -> float:
        return frobenius(self.array)

    def contract(self, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
        """As `Contractible.contract`."""
        other_factors(self.shape, factors, mode)
        group = _best_group(self.shape, mode, False)
        return _finish(self._reduce(factors, group), factors, group, mode, self.shape[mode])

    def _reduce(self, factors: Sequence[np.ndarray], group: range) -> np.ndarray:
        """A row for each cell of the other modes."""
        n = factors[group.start].shape[1]
        vectors = _padded_product([factors[m] for m in group], n)
        cube = self.array.reshape(math.prod(self.shape[: group.start]), len(vectors), -1)
        return thin_times(cube, vectors, self.device)


class SweptDense:
    """`Dense` for a caller that visits the modes in turn and never changes a factor in place.

    A group's product is kept until one of its factors is replaced, so three modes cost a product
    and a half (Ma and Solomonik 2022), and more modes at most two.
    """

    def __init__(self, dense: Dense) -> None:
        self.shape, self._dense = dense.shape, dense
        self._group = range(len(self.shape))
        self._factors: Sequence[np.ndarray] = ()
        self._reduced = np.empty(0)

    def contract(self, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
        if mode in self._group or any(factors[m] is not self._factors[m] for m in self._group):
            self._group, self._factors = _best_group(self.shape, mode, True), tuple(factors)
            self._reduced = self._dense._reduce(factors, self._group)
        return _finish(self._reduced, factors, self._group, mode, self.shape[mode])


def khatri_rao(factors: Sequence[np.ndarray]) -> np.ndarray:
    """The column-wise Kronecker product, with the last factor's row changing fastest."""
    return reduce(lambda a, b: (a[:, None] * b).reshape(len(a) * len(b), a.shape[1]), factors)


def balanced_split(shape: tuple[int, ...]) -> int:
    """How many leading modes make the rows of the squarest matrix."""
    splits = range(1, max(2, len(shape)))
    return min(splits, key=lambda m: math.prod(shape[:m]) + math.prod(shape[m:]))


@lru_cache(1024)
def _best_group(shape: tuple[int, ...], mode: int, reused: bool) -> range:
    order, size = len(shape), math.prod(shape)
    groups = [range(start, order) for start in range(mode + 1, order)]
    groups += [range(0, stop) for stop in range(1, mode + 1)]
    groups += [range(start, mode) for start in range(1, mode)]

    def cost(group: range) -> float:
        n_uses = (group.start - mode) % order if reused else 1
        cells = math.prod(shape[group.start : group.stop])
        return (size + _PASS_COST * cells) / n_uses + _PASS_COST * size / cells

    return min(groups, key=cost)


def _finish(
    reduced: np.ndarray, factors: Sequence[np.ndarray], group: range, mode: int, size: int
) -> np.ndarray:
    """Contract what a group leaves with the vectors of the modes outside it."""
    n, kept = factors[group.start].shape[1], [m for m in range(len(factors)) if m not in group]
    before = _padded_product([factors[m] for m in kept if m < mode], n)
    after = _padded_product([factors[m] for m in kept if m > mode], n)
    result = np.empty((size, reduced.shape[1]))
    contract_sides(reduced, before, after, result)
    return np.ascontiguousarray(result[:, :n])


def _padded_product(factors: Sequence[np.ndarray], n: int) -> np.ndarray:
    """The Khatri–Rao product as the kernels read it; a row of ones for no factors."""
    return khatri_rao([widened(factor) for factor in factors or [np.ones((1, n))]])
