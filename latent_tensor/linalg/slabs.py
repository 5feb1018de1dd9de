"""Products along one mode of an array, which is never unfolded as a whole.

Slabs are the array seen as (before, n, after). Their matrix A is the (n, before·after) unfolding.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import padded
from latent_tensor.kernels.grams import STRIDE, TILE, add_gram
from latent_tensor.kernels.panels import PANEL, multiply_panels
from latent_tensor.kernels.runtime import read_only
from latent_tensor.kernels.thin import MAX_TILE, ROWS, contract_middle, tiling

Block = tuple[slice, slice, slice]

_BLOCK_CELLS, _MAX_BLOCKS = 2**17, 64  # a block stays in cache, and repays a thread
# Slabs narrower than this are gathered into one matrix: a BLAS call for each would be slow.
NARROW = 8
# A product is thin where it shrinks the mode at least so many times, to at most so many vectors.
_THIN_SHRINKING, _THIN_VECTORS = 4, 64
_THIN_WORK, _THIN_BLOCKS = 2**22, 16  # multiply-adds that repay a thread
# Panels serve arrays of at least so many cells, and matrices up to this shape.
_PANEL_CELLS, _PANEL_MATRIX = 2**15, (128, 2048)
# The Gram kernel needs the widest registers, and a panel of its rows must stay in the cache.
_GRAM_ROWS = range(12, 513 if MAX_TILE > 1 else 0)


def as_slabs(array: np.ndarray, mode: int) -> np.ndarray:
    """A view, for a C-ordered array or any matrix."""
    before, after = math.prod(array.shape[:mode]), math.prod(array.shape[mode + 1 :])
    return array.reshape(before, array.shape[mode], after)


def as_matrix(slabs: np.ndarray) -> np.ndarray:
    """A itself: a view for a first or last mode, and else a copy."""
    return slabs.swapaxes(0, 1).reshape(slabs.shape[1], slabs.shape[0] * slabs.shape[2])


def times(matrix: np.ndarray, slabs: np.ndarray, device: Cpu) -> np.ndarray:
    """The slabs of matrix @ A."""
    before, size, after = slabs.shape
    if slabs.size >= _PANEL_CELLS and slabs.dtype == float and slabs.flags.c_contiguous:
        if after >= PANEL and len(matrix) <= _PANEL_MATRIX[0] and size <= _PANEL_MATRIX[1]:
            return _by_panels(matrix, slabs, device)
        if len(matrix) <= min(size // _THIN_SHRINKING, _THIN_VECTORS):
            rows = thin_times(slabs, widened(matrix.T), device)[:, : len(matrix)]
            return np.ascontiguousarray(rows.reshape(before, after, len(matrix)).swapaxes(1, 2))
    result = np.empty((before, len(matrix), after), np.result_type(matrix, slabs))

    def multiply(block: Block) -> None:
        source, target = slabs[block], result[block]
        if after == 1:
            np.matmul(source[:, :, 0], matrix.T, out=target[:, :, 0])
        elif after >= NARROW:
            np.matmul(matrix, source, out=target)
        else:
            target[:] = np.tensordot(source, matrix, (1, 1)).swapaxes(1, 2)

    device.workers.map(multiply, _blocks(slabs if slabs.size > result.size else result))
    return result


def thin_times(slabs: np.ndarray, vectors: np.ndarray, device: Cpu) -> np.ndarray:
    """Aᵀ @ vectors, for C-ordered float64 slabs and `widened` vectors."""
    n_rows, width = slabs.size // len(vectors), vectors.shape[1]
    result = device.empty((padded(n_rows, ROWS), width), float)
    multiply = partial(contract_middle, read_only(slabs), vectors, tiling(width)[1], result)
    device.workers.map(multiply, kernel_runs(n_rows, slabs.size * width, ROWS))
    return result[:n_rows]


def widened(vectors: np.ndarray) -> np.ndarray:
    """A float64 copy with as many columns of zeros as fill the kernels' last tile."""
    wide = np.zeros((len(vectors), tiling(vectors.shape[1])[0]))
    wide[:, : vectors.shape[1]] = vectors
    return wide


def cross(left: np.ndarray, right: np.ndarray, device: Cpu) -> np.ndarray:
    """A Bᵀ for the slabs of A and of B."""
    blocks = _blocks(left, left.shape[1] * right.shape[1])
    return _total(lambda block: as_matrix(left[block]) @ as_matrix(right[block]).T, blocks, device)


def gram(slabs: np.ndarray, device: Cpu, rotation: np.ndarray | None = None) -> np.ndarray:
    """A Aᵀ, or that of rotation @ A."""

    def square(block: Block) -> np.ndarray:
        matrix = as_matrix(slabs[block])
        if rotation is None:
            return matrix @ matrix.T
        return gram(times(rotation, np.ascontiguousarray(matrix)[None], Cpu()), Cpu())

    before, size, after = slabs.shape
    blocks, plain = _blocks(slabs, size**2), slabs.dtype == float and slabs.flags.c_contiguous
    long_rows = before == 1 and after >= 8 * PANEL and slabs.size >= _PANEL_CELLS
    if rotation is None and plain and long_rows and size in _GRAM_ROWS:
        lower = np.tril(_total(partial(_lower_gram, read_only(slabs[0]), device), blocks, device))
        return (lower + np.tril(lower, -1).T)[:size, :size]
    return _total(square, blocks, device)


def residual(slabs: np.ndarray, basis: np.ndarray, core: np.ndarray, device: Cpu) -> float:
    """‖A − basis @ C‖² for the slabs of A and of C, summed entry by entry."""

    def squares(block: Block) -> float:
        difference = times(basis, core[block], Cpu())
        difference -= slabs[block]
        return float(np.vdot(difference, difference))

    return _total(squares, _blocks(slabs), device)


def _lower_gram(matrix: np.ndarray, device: Cpu, block: Block) -> np.ndarray:
    size = padded(len(matrix), TILE)
    panel, result = device.empty((size, STRIDE), float), np.zeros((size, size))
    panel[len(matrix) :] = 0
    add_gram(matrix, block[2].indices(matrix.shape[1])[:2], panel, result)
    return result


def _by_panels(matrix: np.ndarray, slabs: np.ndarray, device: Cpu) -> np.ndarray:
    before, _, after = slabs.shape
    result, matrix = np.empty((before, len(matrix), after)), np.array(matrix, float, order="C")
    runs = kernel_runs(before * -(-after // PANEL), slabs.size * max(len(matrix), NARROW))
    device.workers.map(partial(multiply_panels, matrix, read_only(slabs), result), runs)
    return result


@lru_cache(256)
def kernel_runs(count: int, work: int, multiple: int = 1) -> list[tuple[int, int]]:
    """A kernel's tasks, cut into a power of two of runs that each repay a thread."""
    n_runs = min(max(1, work // _THIN_WORK), _THIN_BLOCKS)
    step = padded(-(-count // 2 ** int(math.log2(n_runs))), multiple)
    return [(start, min(start + step, count)) for start in range(0, count, step)]


def _blocks(slabs: np.ndarray, result_cells: int = 0) -> list[Block]:
    """Runs of A's columns, each large beside the result that it adds to."""
    before, _, after = slabs.shape
    most = min(slabs.size // max(_BLOCK_CELLS, 2 * result_cells), _MAX_BLOCKS)
    count, whole = 1 << max(0, most.bit_length() - 1), slice(None)
    if count == 1:
        return [(whole, whole, whole)]
    by_slab = before >= min(after, 2 * count)
    length = max(1, before if by_slab else after)
    step = -(-length // count)
    runs = (slice(start, start + step) for start in range(0, length, step))
    return [(run, whole, whole) if by_slab else (whole, whole, run) for run in runs]


def _total(function: Callable[[Block], Any], blocks: list[Block], device: Cpu) -> Any:
    first, *others = device.workers.map(function, blocks)
    for part in others:
        first += part
    return first
