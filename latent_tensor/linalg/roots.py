"""A short matrix that measures lengths as a tall one does."""

import numpy as np

from latent_tensor.kernels.chains import pivoted_cholesky
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.slabs import gram, times
from latent_tensor.linalg.truncation import ROUNDING

_SMALL_CELLS = 2**12  # below this, one call of LAPACK is the quickest


def root(columns: np.ndarray, least: float, device: Cpu) -> np.ndarray:
    """F, no taller than wide, with ‖F x‖ = ‖columns @ x‖ for all x, even where that nearly cancels.

    The Gram matrix serves if each unit column lies a squared distance of `least` from the span of
    the others, or within it. Lengths are then off by about 1e-16 / `least` of themselves.
    """
    height, width = columns.shape
    if height <= width:
        return columns
    if columns.size > _SMALL_CELLS:
        overlaps = gram(columns.T[None], device)
        lengths = np.sqrt(overlaps.diagonal())
        if lengths.min() > 1e-140 and lengths.max() < 1e140:
            factor, pivots = np.empty((width, width)), np.empty(width, np.int64)
            rank = pivoted_cholesky(overlaps / lengths / lengths[:, None], least, factor, pivots)
            if rank == width or _spans(columns, lengths, factor[:rank], pivots[:rank], device):
                return factor[:rank] * lengths
    return np.linalg.qr(columns, mode="r")


def _spans(
    columns: np.ndarray, lengths: np.ndarray, factor: np.ndarray, pivots: np.ndarray, device: Cpu
) -> bool:
    """Whether the pivots' columns give the others, to rounding error."""
    others = np.delete(np.arange(len(lengths)), pivots)
    null = np.eye(len(lengths))[:, others]
    null[pivots] = -np.linalg.solve(factor[:, pivots], factor[:, others])
    rest = times(null.T / lengths, columns.T[None], device)
    return bool(np.vdot(rest, rest) <= ROUNDING * len(others))
