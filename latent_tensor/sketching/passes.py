"""One pass over a tensor, however it is held, that gives its (repetitions, length) table."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.hashing import add_fibres, add_rows
from latent_tensor.sketching.fourier import convolve, transform_cost
from latent_tensor.sketching.hashes import BATCH, Hashes, add_up
from latent_tensor.tensors import CP, Contractible, OuterSum, SparseTensor
from latent_tensor.tensors.format import as_real, check_cells

# Times as multiples of a matrix product's for one cell and one term: of a unit of
# `transform_cost`, of hashing a cell into one repetition, and of one factor of a fibre's term.
_TRANSFORM, _HASH, _ROW = 6, 12, 25
# Terms are read this many at a time, and fewer where they would take more than 2²² numbers.
_TERMS, _TERM_NUMBERS = 1024, 2**22


def table_of(hashes: Hashes, tensor: Any, device: Cpu) -> np.ndarray:
    """For a checked array, or any `Contractible`."""
    if isinstance(tensor, np.ndarray) and tensor.ndim == 1:
        return _of_entries(hashes, np.arange(len(tensor))[:, None], tensor, device)
    if isinstance(tensor, np.ndarray):
        fibres = tensor.reshape(-1, tensor.shape[-1])
        return _of_fibres(hashes, lambda rows, _: fibres[rows], 1, device)
    if isinstance(tensor, SparseTensor):
        return _of_entries(hashes, tensor.indices, tensor.values, device)
    if isinstance(tensor, CP):
        return table_of_terms(hashes, [f.T for f in tensor.factors], tensor.weights, device)
    if isinstance(tensor, OuterSum):
        return _of_outer_sum(hashes, tensor, device)
    return _of_implicit(hashes, tensor)


def table_of_terms(
    hashes: Hashes, views: Sequence[Any], weights: np.ndarray, device: Cpu
) -> np.ndarray:
    """For Σₙ weights[n] · views[0][n] ⊗ views[1][n] ⊗ …, from dense or CSR rows."""
    table = np.zeros((hashes.n_repetitions, hashes.length))
    step = max(1, min(_TERMS, _TERM_NUMBERS // sum(hashes.shape)))
    for start in range(0, len(weights), step):
        rows = slice(start, start + step)
        batch = [_finite(view[rows]) for view in views]
        table += _of_batch(hashes, batch, _finite(weights[rows]), device)
    return table


def _finite(rows: Any) -> np.ndarray:
    rows = as_real(rows.toarray() if hasattr(rows, "toarray") else rows, "The input")
    if not np.isfinite(rows).all():
        raise ValueError("The input holds NaN or infinity, and a sketch needs every entry.")
    return rows


def _of_batch(
    hashes: Hashes, views: Sequence[np.ndarray], weights: np.ndarray, device: Cpu
) -> np.ndarray:
    """By FFT, or by multiplying out a few fibres at a time where the tensor is small enough."""
    *leading, width = hashes.shape
    per_term = width + _ROW * len(leading) + _HASH * width * hashes.n_repetitions // len(weights)
    if not leading or math.prod(leading) * per_term > _TRANSFORM * transform_cost(hashes):
        return convolve(hashes, views, weights, device)
    first, *others = (np.ascontiguousarray(view.T) for view in views[:-1])
    last = views[-1] * weights[:, None]

    def fibres(_: slice, indices: Sequence[np.ndarray]) -> np.ndarray:
        terms = first[indices[0]]
        for factor, column in zip(others, indices[1:], strict=True):
            terms *= factor[column]
        return terms @ last

    return _of_fibres(hashes, fibres, len(weights), device)


def _of_outer_sum(hashes: Hashes, tensor: OuterSum, device: Cpu) -> np.ndarray:
    order, weights = tensor.order, np.ones(len(tensor.vectors))
    if tensor.partners is None:
        return table_of_terms(hashes, [tensor.vectors] * order, weights, device)
    views = [*[tensor.vectors] * (order - 1), tensor.partners]
    turns = (views[turn:] + views[:turn] for turn in range(order))
    return np.mean([table_of_terms(hashes, turn, weights, device) for turn in turns], axis=0)


def _of_implicit(hashes: Hashes, tensor: Contractible) -> np.ndarray:
    """Reads every fibre by a contraction with unit vectors, on the tensor's own threads."""
    check_cells(hashes.shape, "To sketch an implicit tensor is to read it whole, and one")
    *leading, width = hashes.shape
    if not leading:
        return table_of(hashes, tensor.contract([np.ones((width, 1))], 0)[:, 0], Cpu())

    def fibres(_: slice, indices: Sequence[np.ndarray]) -> np.ndarray:
        units = [1.0 * (np.arange(n)[:, None] == i) for n, i in zip(leading, indices, strict=True)]
        return tensor.contract([*units, np.zeros((width, len(indices[0])))], len(leading)).T

    return _of_fibres(hashes, fibres, sum(leading), Cpu())


def _of_fibres(
    hashes: Hashes,
    fibres: Callable[[slice, Sequence[np.ndarray]], np.ndarray],
    n_terms: int,
    device: Cpu,
) -> np.ndarray:
    """`fibres` gives a run of the last mode's fibres, each made from `n_terms` numbers."""
    *leading, width = hashes.shape

    def add(rows: slice, table: np.ndarray) -> None:
        indices = np.unravel_index(np.arange(rows.start, rows.stop), leading)
        values = as_real(fibres(rows, indices))
        add_fibres(*hashes.locate(indices), values, hashes.buckets[-1], hashes.signs[-1], table)

    step = 2 * BATCH // max(width, n_terms, 2 * hashes.n_repetitions)
    additions = width * (1 + n_terms // (_HASH * hashes.n_repetitions))
    shape = (hashes.n_repetitions, hashes.length)
    return add_up(add, math.prod(leading), step, additions, shape, device)


def _of_entries(hashes: Hashes, indices: np.ndarray, values: np.ndarray, device: Cpu) -> np.ndarray:
    def add(rows: slice, table: np.ndarray) -> None:
        add_rows(*hashes.locate(list(indices[rows].T)), values[rows, None].copy(), table)

    shape = (hashes.n_repetitions, hashes.length, 1)
    return add_up(add, len(values), BATCH // shape[0], _HASH, shape, device)[..., 0]
