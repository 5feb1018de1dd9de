"""Outer products of implicit tensors, and their symmetric parts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import permutations
from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.linalg.arguments import as_count
from latent_tensor.tensors.algebra import Implicit, Labels, Matrices, all_same, implicit, without


def identity(size: int) -> Implicit:
    """The (size, size) identity matrix."""
    return implicit(sparse.eye_array(as_count(size, "size")))


def outer(first: Any, *rest: Any) -> Implicit:
    """A⊗B⊗… for vectors, arrays and implicit tensors, which is not formed."""
    return Outer(tuple(map(implicit, (first, *rest)))) if rest else implicit(first)


def sym(first: Any, *rest: Any) -> Implicit:
    """The average of A⊗B⊗… over all orders of its modes, which is not formed."""
    product = outer(first, *rest)
    if len(set(product.shape)) > 1:
        raise ValueError(f"A symmetric tensor needs modes of one size, not {product.shape}.")
    labels = product.labels
    return Sym(product, labels if labels and all(map(labels[0].equals, labels)) else None)


@dataclass(frozen=True, repr=False, eq=False)
class Outer(Implicit):
    """The outer product of `parts`."""

    parts: tuple[Implicit, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(size for part in self.parts for size in part.shape)

    def _contract(self, factors: Matrices, mode: int) -> np.ndarray:
        result: Any = 1.0
        for part, first, own in self._dealt(factors):
            if first <= mode < first + part.order:
                result = result * part._contract(own, mode - first)
            else:
                result = result * (own[0] * part._contract(own, 0)).sum(axis=0)
        return result

    def _project(self, bases: Matrices) -> Implicit:
        return Outer(tuple(part._project(own) for part, _, own in self._dealt(bases)))

    def _to_dense(self) -> np.ndarray:
        return reduce(np.multiply.outer, (part._to_dense() for part in self.parts))

    def _dealt(self, matrices: Matrices) -> Iterator[tuple[Implicit, int, Matrices]]:
        """Each part, its first mode, and the matrices of its modes."""
        first = 0
        for part in self.parts:
            yield part, first, matrices[first : first + part.order]
            first += part.order


@dataclass(frozen=True, repr=False, eq=False)
class Sym(Implicit):
    """The average of `tensor` over all orders of its modes."""

    tensor: Implicit
    labels: Labels = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensor.shape

    def _contract(self, factors: Matrices, mode: int) -> np.ndarray:
        others = without(factors, mode)
        orders = [others] if all_same(others) else list(permutations(others))
        total: Any = sum(
            self.tensor._contract([*order[:free], factors[mode], *order[free:]], free)
            for order in orders
            for free in range(self.order)
        )
        return total / (len(orders) * self.order)

    def _project(self, bases: Matrices) -> Implicit:
        return Sym(self.tensor._project(bases)) if all_same(bases) else super()._project(bases)

    def _to_dense(self) -> np.ndarray:
        return symmetrised(self.tensor._to_dense())


def symmetrised(array: np.ndarray) -> np.ndarray:
    """The average of an array over all orders of its modes."""
    for last in range(1, array.ndim):  # the modes before it are symmetric already
        array = sum((array.swapaxes(mode, last) for mode in range(last)), array) / (last + 1)
    return array
