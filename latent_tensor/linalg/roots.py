"""A short matrix that measures lengths as a tall one does."""

import numpy as np

from latent_tensor.kernels.cholesky import pivoted_cholesky
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.slabs import gram, times
from latent_tensor.linalg.truncation import ROUNDING

_SMALL_CELLS = 2**12  # below this, one call of LAPACK is the quickest


def root(columns: np.ndarray, least: float, device: Cpu) -> np.ndarray:
    """F, no taller than wide, with ‖F x‖ = ‖columns @ x‖ for all x, even where that nearly cancels.

    Lengths are off by at most about 1e-16 / `least` of themselves.
    """
    if len(columns) <= columns.shape[1]:
        return columns
    found = cholesky_root(columns, least, device)
    return found[0] if found else np.asarray(np.linalg.qr(columns, mode="r"))


def cholesky_root(
    columns: np.ndarray, least: float, device: Cpu
) -> tuple[np.ndarray, np.ndarray] | None:
    """A `root` from the Gram matrix, and the columns in which it is an invertible triangle.

    None for a small matrix, and unless each unit column lies within the span of those before it
    or a squared distance of `least` away.
    """
    if columns.size <= _SMALL_CELLS or len(columns) <= (width := columns.shape[1]):
        return None
    overlaps = gram(columns.T[None], device)
    lengths = np.sqrt(overlaps.diagonal())
    if not 1e-140 < lengths.min() <= lengths.max() < 1e140:
        return None
    factor, pivots = np.empty((width, width)), np.empty(width, np.int64)
    rank = pivoted_cholesky(overlaps / lengths / lengths[:, None], least, factor, pivots)
    factor, pivots = factor[:rank], pivots[:rank]
    if rank < width and not _spans(columns, lengths, factor, pivots, device):
        return None
    return factor * lengths, pivots


def _spans(
    columns: np.ndarray, lengths: np.ndarray, factor: np.ndarray, pivots: np.ndarray, device: Cpu
) -> bool:
    """Whether the pivots' columns give the others, to rounding error."""
    others = np.delete(np.arange(len(lengths)), pivots)
    null = np.eye(len(lengths))[:, others]
    null[pivots] = -np.linalg.solve(factor[:, pivots], factor[:, others])
    rest = times(null.T / lengths, columns.T[None], device)
    return bool(np.vdot(rest, rest) <= ROUNDING * len(others))
