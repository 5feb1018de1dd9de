"""The count sketch (Charikar, Chen and Farach-Colton 2002), as a sparse-sign matrix."""

from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.kernels.devices import open_cpu
from latent_tensor.kernels.hashing import add_rows
from latent_tensor.linalg.arguments import as_count
from latent_tensor.sketching.hashes import BATCH, Hashes, add_up
from latent_tensor.tensors.format import as_real, check_cells


class CountSketch:
    """A random (n_repetitions · length, size) matrix S with E[SᵀS] = I. Apply it as `S @ data`.

    Each column has one entry of ±1/√n_repetitions in each block of `length` rows. One block is the
    plain count sketch; with several, S is the sparse-sign map of sketched least squares.
    """

    __array_ufunc__ = None  # so that `array @ sketch` is an error, not an array of objects

    def __init__(
        self,
        size: int,
        length: int,
        *,
        n_repetitions: int = 1,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        hashes = Hashes.draw([as_count(size, "size")], length, n_repetitions, random_state)
        self.length, self.n_repetitions, self.n_jobs = hashes.length, hashes.n_repetitions, n_jobs
        self.shape = (self.n_repetitions * self.length, int(size))
        self._buckets, self._signs = hashes.buckets[0], hashes.signs[0] / self.n_repetitions**0.5

    def __matmul__(self, data: Any) -> Any:
        """Sketch a vector, or each column of a matrix. SciPy's sparse arrays stay sparse."""
        if hasattr(data, "to_scipy_sparse"):
            data = data.to_scipy_sparse() if data.ndim == 2 else data.todense()
        if sparse.issparse(data):
            _check(data.shape, self.shape[1])
            return self.to_sparse() @ data
        data = data if isinstance(data, np.ndarray) else np.asarray(data)
        _check(data.shape, self.shape[1])
        matrix = data.reshape(len(data), -1)
        width = matrix.shape[1]
        check_cells((self.shape[0], width), "A sketch")

        def add(rows: slice, table: np.ndarray) -> None:
            hashes = self._buckets[:, rows].copy(), self._signs[:, rows].copy()
            add_rows(*hashes, as_real(matrix[rows], "The data"), table)

        step = BATCH // (width + 2 * self.n_repetitions)
        with open_cpu(self.n_jobs) as device:
            shape = (self.n_repetitions, self.length, width)
            table = add_up(add, len(matrix), step, width, shape, device)
        return table.reshape(self.shape[0], *data.shape[1:])

    def recover(self, sketched: Any) -> np.ndarray:
        """Estimate x from S @ x. With three or more repetitions, large entries come out well."""
        sketched = as_real(sketched.toarray() if sparse.issparse(sketched) else sketched)
        _check(sketched.shape, self.shape[0])
        check_cells((*self._buckets.shape, *sketched.shape[1:]))
        estimates = sketched[self._rows()].T * (self.n_repetitions * self._signs.T)
        return np.median(estimates.T, axis=0)

    def to_sparse(self) -> sparse.csc_array:
        """S itself."""
        starts = np.arange(self.shape[1] + 1) * self.n_repetitions
        return sparse.csc_array(
            (self._signs.T.flatten(), self._rows().T.ravel(), starts), self.shape
        )

    def _rows(self) -> np.ndarray:
        return self._buckets + self.length * np.arange(self.n_repetitions)[:, None]

    def __repr__(self) -> str:
        return (
            f"CountSketch(size={self.shape[1]}, length={self.length}, "
            f"n_repetitions={self.n_repetitions})"
        )


def _check(shape: tuple[int, ...], n_rows: int) -> None:
    if len(shape) not in (1, 2) or shape[0] != n_rows:
        raise ValueError(f"A vector or matrix of {n_rows:,} rows is needed, not shape {shape}.")
