"""Sums, multiples and projections of tensors that stay implicit."""

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from latent_tensor.linalg import Whitening
from latent_tensor.tensors.contraction import Contractible, contracted, other_factors
from latent_tensor.tensors.dense import Dense
from latent_tensor.tensors.format import as_real, brief, check_cells
from latent_tensor.tensors.linear import Linear
from latent_tensor.tensors.modes import mode_products

if TYPE_CHECKING:
    import pandas as pd

Labels: TypeAlias = "tuple[pd.Index, ...] | None"
Matrices: TypeAlias = Sequence[np.ndarray]
Result = TypeVar("Result")

# Numbers in the unit vectors that read a tensor's fibres at one time.
_FIBRE_BLOCK = 2**18


class Implicit(Linear, ABC):
    """A `Contractible` with `+`, `-`, `*` and `/`. One of order 2 is a matrix, with `@`.

    Its private methods take checked arguments, and modes with equal vectors share one array.
    """

    dtype = np.dtype(float)
    labels: Labels = None  # for each mode, the label of each index
    __array_ufunc__ = None  # so that `array - tensor` comes here

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @property
    def order(self) -> int:
        return len(self.shape)

    def contract(self, factors: Sequence[Any], mode: int) -> np.ndarray:
        """As `Contractible.contract`."""
        others = once(_vectors, other_factors(self.shape, factors, mode))
        return self._contract([*others[:mode], factors[mode], *others[mode:]], mode)

    def project(self, *bases: Any) -> "Implicit":
        """T(W, …, W) for one `Whitening` or (d, r) matrix, or T(W₀, W₁, …) for one a mode."""
        matrices = once(_basis, bases * self.order if len(bases) == 1 else bases)
        if tuple(len(matrix) for matrix in matrices) != self.shape:
            raise ValueError(
                f"A tensor of shape {brief(self.shape)} needs a basis with as many rows for each "
                f"mode, not bases of shapes {[matrix.shape for matrix in matrices]}."
            )
        return self._project(matrices)

    def to_dense(self) -> np.ndarray:
        """The whole array, as a new one."""
        check_cells(self.shape)
        return self._to_dense()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.to_dense(), dtype)

    def __matmul__(self, block: Any) -> np.ndarray:
        return self._times(block, 0)

    def __rmatmul__(self, block: Any) -> np.ndarray:
        return self._times(np.transpose(block), 1).T

    def __add__(self, other: Any) -> "Implicit":
        return Sum((*self._terms(), *implicit(other)._terms()))

    __radd__ = __add__

    def __rsub__(self, other: Any) -> "Implicit":
        return -self + other

    def __mul__(self, number: Any) -> "Implicit":
        if not isinstance(number, numbers.Real) or not math.isfinite(number):
            raise ValueError(f"A tensor can be scaled by a finite number, not {number!r:.40}.")
        return Sum(tuple((float(number) * scale, term) for scale, term in self._terms()))

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"{type(self).__name__.lstrip('_')}(shape={brief(self.shape)})"

    @abstractmethod
    def _contract(self, factors: Matrices, mode: int) -> np.ndarray: ...

    def _project(self, bases: Matrices) -> "Implicit":
        return _Mapped(self, bases)

    def _to_dense(self) -> np.ndarray:
        size, *rest = self.shape
        dense, step = np.empty((size, math.prod(rest))), 1 + _FIBRE_BLOCK // self._set_size()
        for start in range(0, dense.shape[1], step):
            cells = np.unravel_index(range(dense.shape[1])[start : start + step], rest)
            units = [1.0 * (np.arange(n)[:, None] == c) for n, c in zip(rest, cells, strict=True)]
            dense[:, start : start + step] = self._contract([np.zeros((size, 0)), *units], 0)
        return dense.reshape(self.shape)

    def _set_size(self) -> int:
        """The numbers that a contraction holds for each set of vectors."""
        return sum(self.shape)

    def _terms(self) -> tuple[tuple[float, "Implicit"], ...]:
        return ((1.0, self),)

    def _times(self, block: Any, mode: int) -> np.ndarray:
        if self.order != 2:
            raise ValueError(f"`@` needs order 2, not {self.order}. Use `contract` or `project`.")
        block = np.asarray(block)
        if block.ndim == 1:
            return self._times(block[:, None], mode)[:, 0]
        return self.contract([block, block], mode)


def implicit(tensor: Any) -> Implicit:
    """An array, a SciPy matrix or any `Contractible`, ready for arithmetic."""
    if isinstance(tensor, Implicit):
        return tensor
    if isinstance(tensor, Contractible):
        return _Wrapped(tensor, getattr(tensor, "labels", None))
    if sparse.issparse(tensor) and tensor.ndim == 2:
        matrix = sparse.csr_array(tensor)
        finite(matrix.data, "The matrix")
        return _Array(matrix.astype(float))
    if np.ndim(tensor) == 0:
        raise ValueError(f"A tensor or an array is needed, not {tensor!r:.40}.")
    return _Array(finite(tensor, "The array"))


def once(function: Callable[..., Result], *arguments: Sequence[Any]) -> list[Result]:
    """As `map`, but the very same arguments share one call and one result."""
    calls = list(zip(*arguments, strict=True))
    keys = [tuple(map(id, call)) for call in calls]
    results = {key: function(*call) for key, call in dict(zip(keys, calls, strict=True)).items()}
    return [results[key] for key in keys]


def all_same(items: Sequence[Any]) -> bool:
    """Whether they are one object."""
    return all(item is items[0] for item in items)


def finite(values: Any, what: str) -> np.ndarray:
    """As `as_real`, refusing NaN and infinity too."""
    array = as_real(values, what)
    if not np.isfinite(array).all():
        raise ValueError(f"{what} must not hold NaN, infinity or masked entries.")
    return array


def shared_labels(labels: Sequence[Labels]) -> Labels:
    """The labels of tensors that are to be added cell by cell."""
    known = [each for each in labels if each is not None]
    for each in known[1:]:
        for first, other in zip(known[0], each, strict=True):
            if not first.equals(other):
                at = np.argmax(first.to_numpy(object) != other.to_numpy(object))
                raise ValueError(
                    f"The labels differ: {first[at]!r} and {other[at]!r} at position {at}. Give "
                    "the same columns in the same order."
                )
    return known[0] if known else None


@dataclass(frozen=True, repr=False, eq=False)
class Sum(Implicit):
    """Σ scale · tensor, over `terms`."""

    terms: tuple[tuple[float, Implicit], ...]

    def __post_init__(self) -> None:
        if len(shapes := {term.shape for _, term in self.terms}) > 1:
            raise ValueError(f"Only tensors of one shape can be added, not {sorted(shapes)}.")
        vars(self).update(labels=shared_labels([term.labels for _, term in self.terms]))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.terms[0][1].shape

    def _contract(self, factors: Matrices, mode: int) -> np.ndarray:
        return self._add(lambda term: term._contract(factors, mode))

    def _project(self, bases: Matrices) -> Implicit:
        return Sum(tuple((scale, term._project(bases)) for scale, term in self.terms))

    def _to_dense(self) -> np.ndarray:
        return self._add(lambda term: term._to_dense())

    def _terms(self) -> tuple[tuple[float, Implicit], ...]:
        return self.terms

    def _add(self, function: Callable[[Implicit], np.ndarray]) -> Any:
        return sum(scale * function(term) for scale, term in self.terms)


@dataclass(frozen=True, repr=False, eq=False)
class _Array(Implicit):
    array: Any  # or a CSR matrix

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def _contract(self, factors: Matrices, mode: int) -> np.ndarray:
        if self.order == 1:
            return self.array[:, None]
        if self.order == 2:
            return (self.array.T if mode else self.array) @ factors[1 - mode]
        return Dense(self.array).contract(factors, mode)

    def _project(self, bases: Matrices) -> Implicit:
        if sparse.issparse(self.array):
            return _Array(bases[0].T @ (self.array @ bases[1]))
        return _Array(mode_products(self.array, bases, transpose=True))

    def _to_dense(self) -> np.ndarray:
        return self.array.toarray() if sparse.issparse(self.array) else self.array.copy()


@dataclass(frozen=True, repr=False, eq=False)
class _Wrapped(Implicit):
    tensor: Contractible
    labels: Labels = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape)

    def _contract(self, factors: Matrices, mode: int) -> np.ndarray:
        return contracted(self.tensor, factors, mode)


@dataclass(frozen=True, repr=False, eq=False)
class _Mapped(Implicit):
    """A projection that lifts the vectors of each contraction."""

    tensor: Implicit
    bases: Matrices

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(basis.shape[1] for basis in self.bases)

    def _contract(self, factors: Matrices, mode: int) -> np.ndarray:
        bases, others = (without(items, mode) for items in (self.bases, factors))
        lifted = once(np.matmul, bases, others)
        lifted.insert(mode, self.bases[mode])
        return self.bases[mode].T @ self.tensor._contract(lifted, mode)

    def _set_size(self) -> int:
        # As many sets as a basis has columns take no more room than the bases.
        return min(self.tensor._set_size(), 1 + _FIBRE_BLOCK // max(self.shape))


def without(items: Sequence[Result], position: int) -> list[Result]:
    """All but one."""
    return [*items[:position], *items[position + 1 :]]


def _vectors(factor: Any) -> np.ndarray:
    return finite(factor, "The vectors")


def _basis(basis: Any) -> np.ndarray:
    matrix = finite(basis.matrix if isinstance(basis, Whitening) else basis, "A basis")
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(f"A basis must have shape (d, r), not {matrix.shape}.")
    return matrix
