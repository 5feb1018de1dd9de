"""A whole array as a `Contractible`.

One matrix product contracts a group of neighbouring modes, where the array lies. What is left is
small, and gives the result for any mode outside the group.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.tensors.contraction import other_factors
from latent_tensor.tensors.format import frobenius

_PASS_COST = 12  # of a number that is written and read again, in a matrix product's multiply-adds
_LEAST_ROW = 32  # numbers after a group in the middle, for its many products to run at speed
_LEAST_WORK, _MAX_BLOCKS = 2**21, 32  # multiply-adds that repay a thread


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
        return _finish(self._reduce(factors, group), factors, group, mode)

    def _reduce(self, factors: Sequence[np.ndarray], group: range) -> np.ndarray:
        """(n, cells before the group, cells after it)."""
        vectors = khatri_rao([factors[m] for m in group]).T
        cube = self.array.reshape(math.prod(self.shape[: group.start]), vectors.shape[1], -1)
        result = np.empty((len(vectors), len(cube), cube.shape[2]))
        if cube.shape[2] == 1:
            cube, target = cube.T, result.transpose(2, 0, 1)
        else:
            target = result.transpose(1, 0, 2)
        axis = 2 if len(cube) == 1 else 0

        def multiply(part: slice) -> None:
            block = (slice(None),) * axis + (part,)
            np.matmul(vectors, cube[block], out=target[block])

        length = cube.shape[axis]
        most = length // (2 * _LEAST_ROW) if axis else length
        n_blocks = max(1, min(_MAX_BLOCKS, most, cube.size * len(vectors) // _LEAST_WORK))
        step = -(-length // 2 ** int(math.log2(n_blocks)))
        self.device.workers.map(multiply, [slice(i, i + step) for i in range(0, length, step)])
        return result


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
        return _finish(self._reduced, factors, self._group, mode)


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
    if math.prod(shape[mode:]) >= _LEAST_ROW:
        groups += [range(start, mode) for start in range(1, mode)]

    def cost(group: range) -> float:
        n_uses = (group.start - mode) % order if reused else 1
        cells = math.prod(shape[group.start : group.stop])
        return (size + _PASS_COST * cells) / n_uses + _PASS_COST * size / cells

    return min(groups, key=cost)


def _finish(
    reduced: np.ndarray, factors: Sequence[np.ndarray], group: range, mode: int
) -> np.ndarray:
    """Contract each column's remainder with its own vectors, from the outside in."""
    n = len(reduced)
    for m in range(mode):
        if m not in group:
            vectors = np.ascontiguousarray(factors[m].T)[:, None]
            reduced = vectors @ reduced.reshape(n, len(factors[m]), -1)
    after = [factors[m] for m in range(mode + 1, len(factors)) if m not in group]
    if after:
        vectors = np.ascontiguousarray(khatri_rao(after).T)[:, :, None]
        reduced = reduced.reshape(n, -1, vectors.shape[1]) @ vectors
    return np.ascontiguousarray(reduced.reshape(n, -1).T)
