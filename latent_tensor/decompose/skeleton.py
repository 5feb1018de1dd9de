"""CUR: approximate a matrix by some of its own columns and rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.decompose.multilinear.fit import tucker
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.maxvol import maxvol
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.linalg.slabs import as_slabs, residual
from latent_tensor.linalg.truncation import RESOLVED
from latent_tensor.tensors.cur import CUR
from latent_tensor.tensors.sparse import SparseTensor
from latent_tensor.tensors.target import as_target

# U divides by the singular values of C and R. Below this share of the largest, the rounding of U
# costs more than they gain.
_LEAST_SINGULAR = 3e-9
_TIGHTER, _ROUNDS = 0.5, 8  # the tolerance of the singular vectors, from one try to the next
_MOST_MEASURED = 2**24  # cells in the used rows and columns of a sparse matrix
_BLIND = 1e-14  # the least share of the weight that subtraction can vouch for


def cur(
    matrix: Any,
    rank: int | None = None,
    *,
    tol: float | None = None,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = -1,
) -> CUR:
    """Write A ≈ C U R, with C = A[:, columns], R = A[rows] and the best U, which is C⁺ A R⁺.

    Rows and columns are the `maxvol` ones of the leading singular vectors.

    Args:
        matrix: A dense or sparse matrix, or a long table with two modes.
        rank: The most rows and columns to keep.
        tol: The relative error to stay within. `converged` is False if it is not met; rounding
            allows about 1e-8 unless the matrix has a clear rank.
        random_state: The seed of the singular vectors' start.
        n_jobs: Threads. The result does not depend on their number.
    """
    if rank is None and tol is None:
        raise ValueError("Give a rank, or a relative error tol to stay within, or both.")
    rank, rng = None if rank is None else as_count(rank, "rank"), as_generator(random_state)
    tol = None if tol is None else as_tolerance(tol)
    with open_cpu(n_jobs) as device:
        target = as_target(matrix).complete()
        if len(target.shape) != 2 or not isinstance(target.tensor, np.ndarray | SparseTensor):
            raise ValueError("cur needs a dense or sparse matrix. Unfold a tensor first.")
        data = held = target.tensor
        if isinstance(data, SparseTensor):
            held = sparse.csr_array((data.values, tuple(data.indices.T)), data.shape)
        tries = []
        for step in range(1, _ROUNDS + 1):
            aim = None if tol is None else tol * _TIGHTER**step
            left, right = tucker(data, rank, tol=aim, random_state=rng, n_jobs=n_jobs).factors
            tries.append(_fit(held, maxvol(left).rows, maxvol(right).rows, target.norm, device))
            if aim is None or tries[-1].error <= (tol or 0) or left.shape[1] == rank:
                break
    best = min(tries, key=lambda found: found.error)
    return replace(
        best,
        core=best.core / target.scale,
        factors=[factor * target.scale for factor in best.factors],
        labels=target.labels,
        converged=tol is None or best.error <= tol,
    )


def _fit(matrix: Any, rows: np.ndarray, columns: np.ndarray, norm: float, device: Cpu) -> CUR:
    left, right = matrix[:, columns], matrix[rows].T
    if sparse.issparse(matrix):
        left, right = left.toarray(), right.toarray()
    (u, from_u), (v, from_v) = _orthonormal(left), _orthonormal(right)
    small = u.T @ (matrix @ v)
    core = from_u @ small @ from_v.T
    lost = norm**2 - float(np.vdot(small, small))
    if lost < RESOLVED * norm**2:  # the subtraction has lost its digits
        measured = _measured(matrix, left, core @ right.T, device)
        lost = max(lost, _BLIND * norm**2) if measured is None else measured
    return CUR(core, [left, right], rows, columns, history=(lost**0.5 / (norm or 1),))


def _measured(matrix: Any, left: np.ndarray, right: np.ndarray, device: Cpu) -> float | None:
    """‖matrix − left @ right‖², cell by cell; None for a sparse matrix that is too large."""
    if sparse.issparse(matrix):
        rows, columns = (np.unique(x) for x in matrix.nonzero())
        if len(rows) * len(columns) > _MOST_MEASURED:
            return None
        matrix, left, right = matrix[rows][:, columns].toarray(), left[rows], right[:, columns]
    return residual(as_slabs(matrix, 0), left, as_slabs(right, 0), device)


def _orthonormal(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A basis of the columns, and the matrix that turns them into it."""
    lengths = np.linalg.norm(columns, axis=0)
    lengths[lengths == 0] = 1
    basis, values, turn = np.linalg.svd(columns / lengths, full_matrices=False)
    kept = values > _LEAST_SINGULAR * values[0]
    return basis[:, kept], turn[kept].T / values[kept] / lengths[:, None]
