"""The sparse format: a list of entries."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from latent_tensor.tensors.format import Format, as_indices, as_real, frobenius

if TYPE_CHECKING:
    import pandas as pd


class SparseTensor(Format):
    """Entries at (entries, order) `indices`, sorted, with duplicates summed and zeros kept.

    A value of NaN marks a missing entry.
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
        labels: "tuple[pd.Index, ...] | None" = None,
    ) -> None:
        super().__init__(labels=labels)
        shape = tuple(map(int, shape))
        indices, places = np.unique(as_indices(indices, shape), axis=0, return_inverse=True)
        values = np.bincount(places.ravel(), as_real(values), len(indices)).astype(float)
        vars(self).update(indices=indices, values=values, _shape=shape)

    @classmethod
    def from_coo(cls, array: Any) -> Self:
        """From any sparse array of SciPy or of `sparse`."""
        array = array.tocoo() if hasattr(array, "tocoo") else array.asformat("coo")
        return cls(np.transpose(array.coords), array.data, array.shape)

    def with_values(self, values: np.ndarray) -> Self:
        """Other values at the same indices, which are shared."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), values=values)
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
        """As `Contractible.contract`."""
        rows = self.values[:, None]
        for m, factor in enumerate(factors):
            rows = rows if m == mode else rows * factor[self.indices[:, m]]
        result = np.zeros((self.shape[mode], rows.shape[1]))
        np.add.at(result, self.indices[:, mode], rows)
        return result

    def _at(self, indices: np.ndarray) -> np.ndarray:
        entries = dict(zip(map(tuple, self.indices), self.values, strict=True))
        return np.array([entries.get(tuple(index), 0.0) for index in indices])

    def _to_dense(self) -> np.ndarray:
        dense = np.zeros(self.shape)
        dense[tuple(self.indices.T)] = self.values
        return dense

    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"shape": self.shape}, {"indices": self.indices, "values": self.values}

    @classmethod
    def _from_parts(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(arrays["indices"], arrays["values"], values["shape"])

    def _details(self) -> str:
        return f"n_entries={self.n_entries}"
