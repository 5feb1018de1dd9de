"""A matrix held as a train: also called a matrix product operator."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.slabs import times
from latent_tensor.tensors.algebra import finite, shared_labels
from latent_tensor.tensors.contraction import other_factors
from latent_tensor.tensors.format import Format, brief, check_cells
from latent_tensor.tensors.linear import Linear
from latent_tensor.tensors.networks.chain import as_cores
from latent_tensor.tensors.networks.cores import multiplied
from latent_tensor.tensors.networks.terms import cores_of_terms
from latent_tensor.tensors.networks.train import TensorTrain
from latent_tensor.tensors.sparse import SparseTensor


@dataclass(frozen=True, repr=False, eq=False)
class TrainMatrix(Linear, Format):
    """A[(i, k, …), (j, l, …)] = cores[0][0, i, j] @ cores[1][:, k, l] @ …, as in `np.kron`.

    Has `+`, `-`, `*` and `/` by a number, `.T`, and `@` with trains, its own kind and arrays.

    Attributes:
        cores: Each is (rank, rows, columns, rank).
    """

    cores: Sequence[np.ndarray]

    __array_ufunc__ = None  # so that `array @ matrix` comes here

    def __post_init__(self) -> None:
        vars(self).update(cores=as_cores(self.cores, ("rows", "columns"), closed=False))
        super().__post_init__()

    @classmethod
    def from_dense(
        cls,
        matrix: Any,
        row_shape: Sequence[int],
        column_shape: Sequence[int] | None = None,
        *,
        rank: int | Sequence[int] | None = None,
        tol: float | None = None,
    ) -> Self:
        """By `tensor_train`, from an array or a SciPy matrix whose sides are the shapes' products.

        The columns have the rows' shape by default. With no `rank` or `tol` nothing is lost.
        """
        from latent_tensor.decompose.trains.svd import tensor_train

        sides = row_shape, row_shape if column_shape is None else column_shape
        rows, columns = ([as_count(n, "A factor of a side") for n in np.ravel(x)] for x in sides)
        if len(rows) != len(columns) or np.shape(matrix) != (math.prod(rows), math.prod(columns)):
            raise ValueError(
                f"A matrix of shape {np.shape(matrix)} needs equally many factors of its two "
                f"sides, not {brief(tuple(rows))} and {brief(tuple(columns))}."
            )
        sizes, tensor = np.multiply(rows, columns).tolist(), matrix
        if hasattr(matrix, "tocoo"):
            listed = SparseTensor.from_coo(matrix)
            indices = _paired(listed.indices, rows, columns)
            tensor = SparseTensor(indices, finite(listed.values, "The matrix"), sizes)
        else:
            axes = np.arange(2 * len(rows)).reshape(2, -1).T.ravel()
            tensor = finite(matrix, "The matrix").reshape(rows + columns).transpose(axes)
            tensor = tensor.reshape(sizes)
        return cls._of(tensor_train(tensor, rank, tol=0 if rank is tol is None else tol), rows)

    @classmethod
    def from_terms(
        cls, shape: Sequence[int], terms: Iterable[tuple[float, Mapping[int, Any]]]
    ) -> Self:
        """The sum of terms (c, {mode: matrix}): c times a Kronecker product with I elsewhere."""
        return cls(cores_of_terms(shape, terms))

    @classmethod
    def kronecker(cls, matrices: Sequence[Any]) -> Self:
        """A ⊗ B ⊗ …"""
        return cls([np.asarray(matrix)[None, ..., None] for matrix in matrices])

    @classmethod
    def kronecker_sum(cls, matrices: Sequence[Any]) -> Self:
        """A ⊗ I ⊗ … + I ⊗ B ⊗ … + …, such as the Laplacian of a grid."""
        terms = [(1.0, {m: matrix}) for m, matrix in enumerate(matrices)]
        return cls.from_terms([len(matrix) for matrix in matrices], terms)

    @classmethod
    def identity(cls, shape: Sequence[int]) -> Self:
        """The matrix that leaves trains of this shape as they are."""
        return cls.kronecker([np.eye(as_count(size, "The size of a mode")) for size in shape])

    @property
    def row_shape(self) -> tuple[int, ...]:
        return tuple(core.shape[1] for core in self.cores)

    @property
    def column_shape(self) -> tuple[int, ...]:
        return tuple(core.shape[2] for core in self.cores)

    @property
    def shape(self) -> tuple[int, ...]:
        return math.prod(self.row_shape), math.prod(self.column_shape)

    @cached_property
    def train(self) -> TensorTrain:
        """The same cores, where row i and column j of a core make its index i · columns + j."""
        return TensorTrain([core.reshape(len(core), -1, core.shape[3]) for core in self.cores])

    @property
    def rank(self) -> tuple[int, ...]:
        return self.train.rank

    @property
    def n_parameters(self) -> int:
        return self.train.n_parameters

    @property
    def T(self) -> Self:
        labels = self.labels and self.labels[::-1]
        return type(self)([core.swapaxes(1, 2) for core in self.cores], labels=labels)

    def norm(self) -> float:
        return self.train.norm()

    def round(self, rank: int | Sequence[int] | None = None, *, tol: float | None = None) -> Self:
        """As `TensorTrain.round`."""
        return self._of(self.train.round(rank, tol=tol), self.row_shape, self.labels)

    def at(self, indices: Any) -> np.ndarray:
        if max(self.shape) >= 2**63:
            raise ValueError("The rows are too many to number. Use `train.at`.")
        return super().at(indices)

    def contract(self, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
        """As `Contractible.contract`."""
        return (self.T if mode else self) @ other_factors(self.shape, factors, mode)[0]

    def __matmul__(self, other: Any) -> Any:
        if not isinstance(other, TrainMatrix | TensorTrain):
            return self._times(finite(other, "The vectors"))
        if (sizes := tuple(core.shape[1] for core in other.cores)) != self.column_shape:
            raise ValueError(
                f"Columns of shape {brief(self.column_shape)} do not fit {brief(sizes)}."
            )
        with open_cpu(1):
            return type(other)(multiplied(self.cores, other.cores, "aijb,cj...d->aci...bd"))

    def __rmatmul__(self, other: Any) -> Any:
        return (
            self.T @ other if isinstance(other, TensorTrain) else (self.T @ np.transpose(other)).T
        )

    def __add__(self, other: Any) -> Self:
        if not isinstance(other, TrainMatrix):
            return NotImplemented
        if (self.row_shape, self.column_shape) != (other.row_shape, other.column_shape):
            raise ValueError(f"The cores' rows and columns differ: {self!r} and {other!r}.")
        labels = shared_labels([self.labels, other.labels])
        return self._of(self.train + other.train, self.row_shape, labels)

    def __mul__(self, number: Any) -> Self:
        if not isinstance(number, numbers.Real):
            return NotImplemented
        return self._of(self.train * number, self.row_shape, self.labels)

    __rmul__ = __mul__

    @classmethod
    def _of(cls, train: Any, rows: Sequence[int], labels: Any = None) -> Self:
        pairs = zip(train.cores, rows, strict=True)
        cores = [core.reshape(len(core), size, -1, core.shape[2]) for core, size in pairs]
        return cls(cores, labels=labels, history=train.history, converged=train.converged)

    def _times(self, vectors: np.ndarray) -> np.ndarray:
        """One core at a time turns a factor of the columns into one of the rows."""
        if vectors.ndim not in (1, 2) or len(vectors) != self.shape[1]:
            raise ValueError(
                f"Columns of shape {brief(self.column_shape)} need a train of that shape, or a "
                f"vector or matrix with as many rows as their product; not shape {vectors.shape}."
            )
        state, n_rows, rest = vectors, 1, vectors.size
        with open_cpu(-1) as device:
            for core in self.cores:
                before, rows, columns, after = core.shape
                matrix, rest = core.transpose(1, 3, 0, 2).reshape(rows * after, -1), rest // columns
                check_cells((n_rows, len(matrix), rest), "A step of the product")
                state = times(matrix, state.reshape(n_rows, before * columns, rest), device)
                n_rows *= rows
        return state.reshape(n_rows, *vectors.shape[1:])

    def _at(self, indices: np.ndarray) -> np.ndarray:
        return self.train.at(_paired(indices, self.row_shape, self.column_shape))

    def _to_dense(self) -> np.ndarray:
        sizes = [size for core in self.cores for size in core.shape[1:3]]
        axes = np.arange(len(sizes)).reshape(-1, 2).T.ravel()
        return self.train.to_dense().reshape(sizes).transpose(axes).reshape(self.shape)

    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, {f"core{m}": core for m, core in enumerate(self.cores)}

    @classmethod
    def _from_parts(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls([arrays[f"core{m}"] for m in range(len(arrays))])

    def __repr__(self) -> str:
        error = f", error={self.error:.4g}" if self.history else ""
        sides = f"row_shape={brief(self.row_shape)}, column_shape={brief(self.column_shape)}"
        return f"TrainMatrix({sides}, rank={brief(self.rank)}{error})"


def _paired(indices: np.ndarray, rows: Sequence[int], columns: Sequence[int]) -> np.ndarray:
    """The train's indices for (row, column) pairs."""
    i, j = (np.unravel_index(x, sizes) for x, sizes in zip(indices.T, (rows, columns), strict=True))
    return np.transpose(i) * columns + np.transpose(j)
