"""The CUR format: a matrix held as some of its own columns and rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from latent_tensor.tensors.format import as_indices
from latent_tensor.tensors.tucker import Tucker


@dataclass(frozen=True, repr=False, eq=False)
class CUR(Tucker):
    """A ≈ C U R: the `Tucker` matrix with the core U and the factors C and Rᵀ.

    Attributes:
        rows: The numbers of the rows of A that make R.
        columns: The numbers of the columns of A that make C.
    """

    rows: np.ndarray
    columns: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order != 2 or (np.shape(self.columns) + np.shape(self.rows)) != self.rank:
            raise ValueError("A CUR matrix needs a number for each column of C and each row of R.")
        for name, size in zip(("rows", "columns"), self.shape, strict=True):
            vars(self)[name] = as_indices(np.reshape(vars(self)[name], (-1, 1)), (size,))[:, 0]

    @property
    def C(self) -> np.ndarray:
        return self.factors[0]

    @property
    def U(self) -> np.ndarray:
        return self.core

    @property
    def R(self) -> np.ndarray:
        return self.factors[1].T

    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"rows": self.rows.tolist(), "columns": self.columns.tolist()}, super()._parts()[1]

    @classmethod
    def _from_parts(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        core, factors = Tucker._from_parts(values, arrays)
        return cls(core, factors, values["rows"], values["columns"])
