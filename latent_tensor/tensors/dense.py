"""A whole array as a `Contractible`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.tensors.contraction import other_factors
from latent_tensor.tensors.format import frobenius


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
        split = balanced_split(self.shape)
        matrix = self.array.reshape(math.prod(self.shape[:split]), -1)
        if mode < split:
            half, kept = matrix @ khatri_rao(factors[split:]), range(split)
        else:
            half, kept = matrix.T @ khatri_rao(factors[:split]), range(split, len(factors))
        ones = np.ones((1, half.shape[1]))
        before = khatri_rao([ones, *(factors[m] for m in kept if m < mode)])
        after = khatri_rao([ones, *(factors[m] for m in kept if m > mode)])
        half = half.reshape(len(before), -1, len(after), half.shape[1])
        return np.einsum("aibr,ar,br->ir", half, before, after)


def khatri_rao(factors: Sequence[np.ndarray]) -> np.ndarray:
    """The column-wise Kronecker product, with the last factor's row changing fastest."""
    return reduce(lambda a, b: (a[:, None] * b).reshape(-1, a.shape[1]), factors)


def balanced_split(shape: tuple[int, ...]) -> int:
    """How many leading modes make the rows of the squarest matrix."""
    splits = range(1, max(2, len(shape)))
    return min(splits, key=lambda m: math.prod(shape[:m]) + math.prod(shape[m:]))
