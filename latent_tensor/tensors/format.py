"""What every format of tensor offers."""

import math
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from latent_tensor.kernels.blas import single_threaded_blas
from latent_tensor.storage import replacing, write_archive
from latent_tensor.tensors.labels import as_labels

if TYPE_CHECKING:
    import pandas as pd

MAX_DENSE_CELLS = 2**31  # 16 GiB of float64


@dataclass(frozen=True, repr=False, eq=False)
class Format(ABC):
    """A tensor held in fewer numbers than it has cells.

    Attributes:
        labels: For each mode, the label of each index, named by the mode; or None.
        history: Where a decomposition made the tensor, the relative error after each sweep.
        converged: False where that decomposition ran out of sweeps first.
    """

    labels: "tuple[pd.Index, ...] | None" = field(default=None, kw_only=True)
    history: tuple[float, ...] = field(default=(), kw_only=True)
    converged: bool = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        if self.labels is not None:
            vars(self).update(labels=as_labels(self.labels, self.shape))

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @property
    @abstractmethod
    def n_parameters(self) -> int:
        """How many numbers hold the tensor."""

    @abstractmethod
    def norm(self) -> float:
        """The Frobenius norm."""

    @abstractmethod
    def _at(self, indices: np.ndarray) -> np.ndarray:
        """The entries at checked (entries, order) indices."""

    @abstractmethod
    def _to_dense(self) -> np.ndarray: ...

    @abstractmethod
    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The JSON values and the arrays that a file needs."""

    @classmethod
    @abstractmethod
    def _from_parts(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The reverse of `_parts`. The constructor checks them, as a file may be damaged."""

    @property
    def order(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of cells, as an exact integer."""
        return math.prod(self.shape)

    @property
    def error(self) -> float:
        """‖data − self‖ / ‖data‖ over the observed entries; NaN where that is not known."""
        return self.history[-1] if self.history else math.nan

    def at(self, indices: Any) -> np.ndarray:
        """The entries at an (entries, order) array of indices."""
        return self._at(as_indices(indices, self.shape))

    def to_dense(self) -> np.ndarray:
        """The whole array."""
        check_cells(self.shape)
        return self._to_dense()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.to_dense(), dtype)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which `lt.load` opens."""
        from latent_tensor.tensors.saving import to_archive  # which imports every format

        with replacing(path) as file:
            write_archive(to_archive(self), file)

    def _details(self) -> str:
        """What `repr` says after the shape."""
        return f"n_parameters={self.n_parameters}"

    def __repr__(self) -> str:
        error = "" if math.isnan(self.error) else f", error={self.error:.4g}"
        error += "" if self.converged else ", converged=False"
        return f"{type(self).__name__}(shape={brief(self.shape)}, {self._details()}{error})"


def brief(numbers: tuple[int, ...]) -> str:
    """A shape or ranks for a message, without the middle of a long one."""
    if len(numbers) <= 12:
        return str(numbers)
    return f"{str(numbers[:4])[:-1]}, … {len(numbers) - 6} more …, {str(numbers[-2:])[1:]}"


def check_cells(shape: tuple[int, ...], what: str = "A dense array") -> None:
    """Refuse an array past the limit, before it is allocated."""
    if math.prod(shape) > MAX_DENSE_CELLS:
        raise ValueError(
            f"{what} of shape {brief(shape)} is past the limit of {MAX_DENSE_CELLS:,} numbers."
        )


def as_indices(indices: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Check (entries, order) indices against a shape, and give them as C-ordered int64."""
    indices = np.asarray(indices)
    if indices.size == 0:
        return np.empty((0, len(shape)), np.int64)
    if indices.ndim != 2 or indices.shape[1] != len(shape):
        raise ValueError(
            f"Indices need a row for each entry and {len(shape)} columns, not shape "
            f"{indices.shape}."
        )
    if indices.dtype.kind not in "iu":
        raise ValueError(f"Indices must be integers, not {indices.dtype}.")
    indices = np.ascontiguousarray(indices, np.int64)
    outside = indices.view(np.uint64) >= np.array(shape, np.uint64)  # as are negative ones
    if outside.any():
        index = tuple(indices[outside.any(axis=1).argmax()].tolist())
        raise ValueError(f"The index {brief(index)} lies outside the shape {brief(shape)}.")
    return indices


def as_real(values: Any, what: str = "The tensor") -> np.ndarray:
    """C-ordered float64 with NaN for masked entries, not copied where it is that already."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{what} must hold real numbers, not {array.dtype}.")
    array = np.asarray(array, float, order="C")
    return np.where(values.mask, np.nan, array) if np.ma.is_masked(values) else array


def frobenius(array: np.ndarray) -> float:
    """The root of the sum of squares, even where those overflow or vanish."""
    with single_threaded_blas():  # its threads would spin on, against ours
        squares = float(np.vdot(array, array))
    if 1e-200 < squares < math.inf or array.size == 0:
        return squares**0.5
    largest = float(max(array.max(), -array.min()))
    return largest * frobenius(array / largest) if 0 < largest < math.inf else largest
