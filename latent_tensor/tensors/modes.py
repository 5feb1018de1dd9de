"""Work along modes: products, unfoldings, fibres and contractions.

Arrays are read where they lie, in any memory order. Sparse tensors are never made dense.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.slabs import as_slabs, times
from latent_tensor.tensors.contraction import Contractible, other_factors
from latent_tensor.tensors.dense import Dense
from latent_tensor.tensors.format import Format, as_indices, as_real, brief, check_cells
from latent_tensor.tensors.grouped import Grouped
from latent_tensor.tensors.sparse import SparseTensor

_PIECE_CELLS = 2**19  # of a strided array, copied at a time


def unfold(tensor: Any, mode: int) -> Any:
    """The matrix whose columns are the fibres of a mode, the last other mode changing fastest.

    It is a view where the strides allow one, and a SciPy `coo_array` for a sparse tensor.
    """
    tensor = _as_operand(tensor)
    mode, others = _split(tensor.shape, mode)
    shape = tensor.shape[mode], math.prod(others)
    if not isinstance(tensor, SparseTensor):
        return np.moveaxis(np.asarray(tensor), mode, 0).reshape(shape)
    if shape[1] >= 2**63:
        raise ValueError(f"The unfolding of {brief(tensor.shape)} has too many columns to number.")
    strides = np.array([math.prod(others[m + 1 :]) for m in range(len(others))], np.int64)
    columns = np.delete(tensor.indices, mode, axis=1) @ strides
    return sparse.coo_array((tensor.values, (tensor.indices[:, mode], columns)), shape, copy=True)


def fold(matrix: Any, mode: int, shape: Sequence[int]) -> Any:
    """The reverse of `unfold`: a view of an array, or a `SparseTensor`."""
    matrix, shape = _as_operand(matrix), tuple(shape)
    mode, others = _split(shape, mode)
    if matrix.shape != (shape[mode], math.prod(others)):
        raise ValueError(f"{matrix.shape} is not mode {mode}'s unfolding of {brief(shape)}.")
    if not isinstance(matrix, SparseTensor):
        return np.moveaxis(np.reshape(matrix, (shape[mode], *others)), 0, mode)
    rows, columns = matrix.indices.T
    indices = list(np.unravel_index(columns, others)) if others else []
    indices.insert(mode, rows)
    return SparseTensor(np.transpose(indices), matrix.values, shape)


def fibres(tensor: Any, mode: int, indices: Any) -> np.ndarray:
    """The (k, size) fibres along a mode, at a (k, order − 1) array of the other modes' indices."""
    tensor = _as_operand(tensor)
    mode, others = _split(tensor.shape, mode)
    indices, size = as_indices(indices, others), tensor.shape[mode]
    check_cells((len(indices), size))
    if isinstance(tensor, np.ndarray):
        return np.moveaxis(tensor, mode, -1)[tuple(indices.T)].reshape(-1, size)
    along = np.tile(np.arange(size), len(indices))
    return tensor.at(np.insert(indices.repeat(size, axis=0), mode, along, axis=1)).reshape(-1, size)


def mode_product(
    tensor: Any, matrix: Any, mode: int, *, transpose: bool = False, n_jobs: int | None = -1
) -> np.ndarray:
    """T ×ₘ M: every fibre of the mode times a (new size, size) matrix. A vector drops the mode."""
    tensor = _as_operand(tensor)
    mode = _split(tensor.shape, mode)[0]
    matrices = [matrix if m == mode else None for m in range(len(tensor.shape))]
    return mode_products(tensor, matrices, transpose=transpose, n_jobs=n_jobs)


def mode_products(
    tensor: Any, matrices: Sequence[Any], *, transpose: bool = False, n_jobs: int | None = -1
) -> np.ndarray:
    """`mode_product` along every mode, in the cheapest order. None leaves a mode as it is."""
    tensor = _as_operand(tensor)
    if len(matrices) != len(tensor.shape):
        raise ValueError(f"Give a matrix or None for each of the {len(tensor.shape)} modes.")
    checked: list[Any] = [None if x is None else _as_array(x, "A matrix") for x in matrices]
    dropped = tuple(m for m, x in enumerate(checked) if x is not None and x.ndim == 1)
    for mode, (size, matrix) in enumerate(zip(tensor.shape, checked, strict=True)):
        if matrix is not None:
            if matrix.ndim not in (1, 2) or matrix.shape[0 if transpose else -1] != size:
                raise ValueError(
                    f"Mode {mode} has size {size}, which a matrix of shape {matrix.shape} does "
                    f"not fit with transpose={transpose}."
                )
            matrix = matrix if matrix.dtype.kind == "f" else matrix.astype(float)
            checked[mode] = np.atleast_2d(matrix.T if transpose else matrix)
    shape = tuple(n if x is None else len(x) for n, x in zip(tensor.shape, checked, strict=True))
    check_cells(shape)
    with open_cpu(n_jobs) as device:
        if isinstance(tensor, SparseTensor) and any(x is not None for x in checked):
            return _multiply_sparse(tensor, checked, shape, device).squeeze(dropped)
        return multiply(np.asarray(tensor), checked, device).squeeze(dropped)


def contract(
    tensor: Any, factors: Sequence[Any], mode: int | None = None, *, n_jobs: int | None = -1
) -> np.ndarray:
    """Contract with n sets of vectors, the columns of a (size, n) factor for each mode.

    Gives the n numbers T(u₀, …, u_last), or with `mode` left open the (size, n) MTTKRP.
    """
    tensor = _as_operand(tensor) if not isinstance(tensor, Contractible) else tensor
    shape = tuple(tensor.shape)
    kept = 0 if mode is None else _split(shape, mode)[0]
    if len(shape) < 2:
        raise ValueError("A contraction needs a tensor with two modes or more.")
    vectors = [x if x is None else as_real(x, "A factor") for x in factors]
    for unread in (0, 1) if mode is None else (kept,):
        other_factors(shape, vectors, unread)
    if isinstance(tensor, np.ndarray):
        with open_cpu(n_jobs) as device:
            images = _contract_array(tensor, vectors, kept, device)
    else:
        images = tensor.contract(vectors, kept)
    return (images * vectors[0]).sum(axis=0) if mode is None else images


def multiply(array: np.ndarray, matrices: Sequence[np.ndarray | None], device: Cpu) -> np.ndarray:
    """`mode_products` of an array without the checks, on a device that is open."""
    steps = [(mode, matrix) for mode, matrix in enumerate(matrices) if matrix is not None]
    # Exchanging two neighbours shows that this order takes the fewest operations.
    steps.sort(key=lambda step: 1 / max(1, step[1].shape[1]) - 1 / max(1, len(step[1])))
    for mode, matrix in steps:
        array = _multiply_mode(array, matrix, mode, device)
    return array


def _multiply_mode(array: np.ndarray, matrix: np.ndarray, mode: int, device: Cpu) -> np.ndarray:
    shape = (*array.shape[:mode], len(matrix), *array.shape[mode + 1 :])
    if array.flags.c_contiguous or array.size <= _PIECE_CELLS // 16:
        return times(matrix, as_slabs(array, mode), device).reshape(shape)
    axes = memory_order(array)
    array, mode = array.transpose(axes), axes.index(mode)
    result = np.empty([shape[m] for m in axes], np.result_type(array, matrix))
    if array.flags.c_contiguous or array.ndim == 1:
        result = times(matrix, as_slabs(array, mode), device).reshape(result.shape)
    else:
        for piece in _pieces(array, int(mode == 0)):
            result[piece] = _multiply_mode(np.ascontiguousarray(array[piece]), matrix, mode, device)
    return result.transpose(np.argsort(axes))


def _multiply_sparse(
    tensor: SparseTensor, matrices: list[Any], shape: tuple[int, ...], device: Cpu
) -> np.ndarray:
    kept = [mode for mode, matrix in enumerate(matrices) if matrix is None]
    grouped, result = Grouped(tensor, kept), np.zeros(shape)
    if tensor.n_entries:
        factors: list[Any] = [x if x is None else x.T for x in matrices]
        products = grouped.products(factors, device)
        result.transpose(*kept, *grouped.others)[tuple(grouped.heads.T)] = products
    return result


def _contract_array(array: np.ndarray, factors: list[Any], mode: int, device: Cpu) -> np.ndarray:
    axes = memory_order(array)
    array, mode, factors = array.transpose(axes), axes.index(mode), [factors[m] for m in axes]
    if array.flags.c_contiguous and array.dtype == float:
        return Dense(array, device).contract(factors, mode)
    parts = (
        Dense(as_real(array[piece]), device).contract(
            [factors[0] if mode == 0 else factors[0][piece], *factors[1:]], mode
        )
        for piece in _pieces(array, 0)
    )
    return np.concatenate(list(parts)) if mode == 0 else sum(parts, np.zeros(()))


def memory_order(array: np.ndarray) -> list[int]:
    """The modes, from the one that changes slowest in memory."""
    return sorted(range(array.ndim), key=lambda mode: -abs(array.strides[mode]))


def _pieces(array: np.ndarray, axis: int) -> list[tuple[slice, ...]]:
    size = array.shape[axis]
    step = max(1, _PIECE_CELLS * size // max(1, array.size))
    return [(slice(None),) * axis + (slice(i, i + step),) for i in range(0, size, step)]


def _split(shape: tuple[int, ...], mode: int) -> tuple[int, tuple[int, ...]]:
    """A checked mode, which may count from the end, and the sizes of the others."""
    mode = as_count(mode, "mode", -len(shape), len(shape) - 1) % len(shape)
    return mode, (*shape[:mode], *shape[mode + 1 :])


def _as_operand(tensor: Any) -> Any:
    if hasattr(tensor, "tocoo") or hasattr(tensor, "asformat"):
        return SparseTensor.from_coo(tensor)
    return tensor if isinstance(tensor, Format) else _as_array(tensor, "The tensor")


def _as_array(values: Any, what: str) -> np.ndarray:
    """A real array as it lies; `as_real` deals with anything else."""
    plain = isinstance(values, np.ndarray) and not np.ma.is_masked(values)
    return np.asarray(values) if plain and values.dtype.kind in "biuf" else as_real(values, what)
