"""The rows of a tall matrix that span the most volume (Goreinov et al. 2010)."""

from typing import Any, NamedTuple

import numpy as np

from latent_tensor.kernels.pivoting import choose_pivots, span_vectors
from latent_tensor.linalg.arguments import as_tolerance

DEPENDENT = 2e-15  # what rounding leaves of a unit column that others span
SLACK = 0.05  # smaller gains of volume cost more exchanges than they repay
_LEAST_SLACK = 1e-10  # rounding could exchange equal rows for ever
_FAVOUR = 1e4  # a favoured column wins though a hundred times less of it is left


class Skeleton(NamedTuple):
    """matrix = coefficients @ matrix[rows], and coefficients[rows] is the identity."""

    rows: np.ndarray
    coefficients: np.ndarray


def maxvol(matrix: Any, *, tol: float = SLACK) -> Skeleton:
    """Rows of a matrix such that no exchange of one multiplies their |det| by over 1 + `tol`.

    No coefficient is then larger than 1 + `tol`. Works on the QR factor, so the condition of the
    matrix does not matter. Gives as many rows as the rank, in rising order; one for all zeros.
    """
    array = np.asarray(matrix)
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "biuf":
        raise ValueError(
            f"maxvol needs a matrix of real numbers, not {array.dtype} of shape {array.shape}."
        )
    if np.ma.is_masked(matrix) or not np.isfinite(array).all():
        raise ValueError("maxvol needs every entry of the matrix, and all finite.")
    basis = column_basis(np.array(array.T, float, order="C"), DEPENDENT, 0.0)
    rows, coefficients = skeleton_of(basis, max(as_tolerance(tol), _LEAST_SLACK))
    order = rows.argsort()
    return Skeleton(rows[order], coefficients[:, order])


def column_basis(columns: np.ndarray, tolerance: float, floor: float) -> np.ndarray:
    """Qᵀ of a pivoted QR of columnsᵀ, which is C-ordered float64 and overwritten. Never empty.

    Spans each column to `tolerance` times the greater of `floor` and its own entries.
    """
    rank = len(spanning_columns(columns, tolerance, floor))
    if rank == 0:
        columns[0] = np.arange(columns.shape[1]) == 0
    return columns[: max(rank, 1)]


def spanning_columns(
    columns: np.ndarray, tolerance: float, floor: float, n_favoured: int = 0
) -> np.ndarray:
    """The numbers of the columns that `column_basis` is made from, leaning to the first few."""
    order = np.arange(len(columns))
    favour = np.where(order < n_favoured, _FAVOUR, 1.0)
    return order[: span_vectors(columns, floor, tolerance, favour, order)]


def skeleton_of(basis: np.ndarray, slack: float = SLACK) -> Skeleton:
    """The maxvol rows of a `column_basis`, which is overwritten."""
    rows = np.empty(len(basis), np.int64)
    choose_pivots(basis, 1 + slack, rows)
    return Skeleton(rows, basis.T)
