"""A whole array as a `Contractible`.

One pass contracts a group of neighbouring modes, where the array lies. What is left is
small, and gives the result for any mode outside the group.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial, reduce

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.thin import contract_sides
from latent_tensor.linalg.slabs import kernel_runs, thin_times, widened
from latent_tensor.tensors.contraction import other_factors
from latent_tensor.tensors.format import frobenius

_PASS_COST = 16  # of a number that is written and read again, in multiply-adds
_SHARED_NUMBERS = 2**19  # that repay a second thread

Widened = dict[int, np.ndarray]  # by mode, the factors as the kernels read them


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
        n = other_factors(self.shape, factors, mode)[0].shape[1]
        wide = {m: widened(factor) for m, factor in enumerate(factors) if m != mode}
        group = _best_group(self.shape, mode, False)
        return self._finish(self._reduce(wide, group), wide, group, mode, n)

    def _reduce(self, wide: Widened, group: range) -> np.ndarray:
        """A row for each cell of the other modes."""
        vectors = khatri_rao([wide[m] for m in group])
        cube = self.array.reshape(math.prod(self.shape[: group.start]), len(vectors), -1)
        return thin_times(cube, vectors, self.device)

    def _finish(
        self, reduced: np.ndarray, wide: Widened, group: range, mode: int, n: int
    ) -> np.ndarray:
        """Contract what a group leaves with the n vectors of the modes outside it."""
        shape, width = self.shape, reduced.shape[1]
        before = [wide[m] for m in range(mode) if m not in group] or _ones(width)
        after = [wide[m] for m in range(mode + 1, len(shape)) if m not in group] or _ones(width)
        result = np.empty((shape[mode], width))
        finish = partial(contract_sides, reduced, khatri_rao(before), khatri_rao(after), result)
        if reduced.size < _SHARED_NUMBERS:
            finish((0, len(result)))
        else:
            self.device.workers.map(finish, kernel_runs(len(result), _PASS_COST * reduced.size))
        return np.ascontiguousarray(result[:, :n])


class SweptDense:
    """`Dense` for a caller that visits the modes in turn and never changes a factor in place.

    A group's product is kept until one of its factors is replaced, so three modes cost a product
    and a half (Ma and Solomonik 2022), and more modes at most two.
    """

    def __init__(self, dense: Dense) -> None:
        self.shape, self._dense = dense.shape, dense
        self._group, self._reduced = range(len(self.shape)), np.empty(0)
        self._seen: dict[int, np.ndarray] = {}
        self._wide: Widened = {}

    def contract(self, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
        stale = mode in self._group
        for m, factor in enumerate(factors):
            if m != mode and factor is not self._seen.get(m):
                self._seen[m], self._wide[m] = factor, widened(factor)
                stale = stale or m in self._group
        if stale:
            self._group = _best_group(self.shape, mode, True)
            self._reduced = self._dense._reduce(self._wide, self._group)
        n = factors[mode - 1].shape[1]
        return self._dense._finish(self._reduced, self._wide, self._group, mode, n)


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


@lru_cache(64)
def _ones(width: int) -> list[np.ndarray]:
    """Factors whose product changes nothing."""
    return [np.ones((1, width))]
