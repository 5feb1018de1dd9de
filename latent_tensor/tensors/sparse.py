"""The sparse format: a list of entries."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.runtime import read_only
from latent_tensor.linalg.arguments import as_shape
from latent_tensor.tensors.compressed import Compressed
from latent_tensor.tensors.entries import MAX_ENTRIES, locate, sum_entries
from latent_tensor.tensors.format import Format, as_indices, as_real, frobenius
from latent_tensor.tensors.labels import as_labels

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, init=False, repr=False, eq=False)
class SparseTensor(Format):
    """A tensor that is zero except at a list of entries. It copies its input and never changes.

    Attributes:
        indices: (entries, order) int64 from 0, sorted and distinct: duplicates are summed.
        values: (entries,) float64. Zeros are kept, and NaN marks a missing entry.
    """

    indices: np.ndarray
    values: np.ndarray
    _shape: tuple[int, ...]

    def __init__(
        self,
        indices: Any,
        values: Any,
        shape: Sequence[int],
        *,
        labels: Any = None,
    ) -> None:
        shape = as_shape(shape, 0)
        if np.size(values) >= MAX_ENTRIES:
            raise ValueError(f"A sparse tensor must have fewer than {MAX_ENTRIES:,} entries.")
        if len(shape) == 1 and np.ndim(indices) == 1:
            indices = np.reshape(indices, (-1, 1))
        indices = as_indices(indices, shape)
        indices, values = sum_entries(indices, _as_values(values, len(indices)), shape)
        self.__setstate__({"indices": indices, "values": values, "_shape": shape})
        super().__init__(labels=as_labels(labels, shape))

    @classmethod
    def from_coo(cls, array: Any) -> Self:
        """From any sparse array of SciPy or of `sparse`. A fill value must be zero."""
        if not hasattr(array, "asformat"):
            raise ValueError(
                f"A sparse array of SciPy or of `sparse` is needed, not {type(array).__name__}."
            )
        if (fill := getattr(array, "fill_value", 0)) != 0:
            raise ValueError(
                f"The array's unlisted entries are {fill}, and a sparse tensor's are zero. Pass "
                "array.todense(), or SparseTensor(array.coords.T, array.data, array.shape) for the "
                "listed entries alone."
            )
        array = array.asformat("coo")
        coordinates = array.coords if hasattr(array, "coords") else (array.row, array.col)
        return cls(np.transpose(coordinates), array.data, array.shape)

    @classmethod
    def from_dense(cls, array: Any) -> Self:
        """The entries of an array that are not zero. NaN and masked ones are listed as missing."""
        array = as_real(array)
        listed = array != 0
        return cls(np.argwhere(listed), array[listed], array.shape)

    @classmethod
    def from_table(
        cls,
        table: "pd.DataFrame",
        modes: Sequence[Hashable] | None = None,
        value: Hashable | None = None,
    ) -> "SparseTensor":
        """From a long table, with a column of labels for each mode and a row for each entry."""
        from latent_tensor.tensors.tables import from_table  # which loads pandas

        return from_table(table, modes, value)

    def to_coo(self) -> Any:
        """A copy as a `sparse.COO`."""
        import sparse

        if self.size >= 2**63:
            raise ValueError("sparse.COO cannot hold 2⁶³ cells. Use `indices` and `values`.")
        coordinates, values = self.indices.T.copy(), self.values.copy()
        return sparse.COO(coordinates, values, self.shape, has_duplicates=False, sorted=True)

    def with_values(self, values: Any) -> Self:
        """Other values at the same indices, which are shared."""
        if values is not self.values:
            values = _as_values(values, self.n_entries).copy()
        twin = object.__new__(type(self))
        twin.__setstate__(self.__getstate__() | {"values": values})
        return twin

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def n_entries(self) -> int:
        return len(self.values)

    @property
    def n_parameters(self) -> int:
        return self.n_entries

    def norm(self) -> float:
        return frobenius(self.values)

    def contract(self, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
        """As `Contractible.contract`, on one thread. The grouped entries are kept for next time."""
        return self._compressed.contract(factors, mode)

    @cached_property
    def _compressed(self) -> Compressed:
        return Compressed(self.with_values(self.values), Cpu())  # a twin makes no cycle

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, **{name: read_only(state[name]) for name in ("indices", "values")})

    def _at(self, indices: np.ndarray) -> np.ndarray:
        starts, stops = locate(self.indices, indices, self.shape).T
        result, listed = np.zeros(len(indices)), starts < stops
        result[listed] = self.values[starts[listed]]
        return result

    def _to_dense(self) -> np.ndarray:
        dense = np.zeros(self.shape)
        dense.reshape(-1)[self.indices @ dense.strides // dense.itemsize] = self.values
        return dense

    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"shape": self.shape}, {"indices": self.indices, "values": self.values}

    @classmethod
    def _from_parts(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(arrays["indices"], arrays["values"], values["shape"])

    def _details(self) -> str:
        return f"n_entries={self.n_entries}"


def _as_values(values: Any, n_entries: int) -> np.ndarray:
    values = as_real(values)
    if values.shape != (n_entries,):
        raise ValueError(
            f"{n_entries:,} indices need a flat list of as many values, not shape {values.shape}."
        )
    if np.isinf(values).any():
        raise ValueError("The tensor holds infinity. Use NaN for a missing entry.")
    return values
