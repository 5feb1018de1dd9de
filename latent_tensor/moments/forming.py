"""The whole array of a moment, from dense or sparse rows.

A central moment is kept of the rows (1, x − c). That one array holds every lower order too, which
is what moving the centre c needs.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from latent_tensor.kernels.outer_rows import add_outer_rows
from latent_tensor.moments.packing import block_places, packed_places, power_blocks, unpack
from latent_tensor.moments.samples import Batch, Samples
from latent_tensor.tensors.algebra import Matrices, once
from latent_tensor.tensors.dense import balanced_split, khatri_rao

# One product of sparse entries takes as long as this many in a matrix product.
_SPARSE_COST = 30


def form(samples: Samples, centres: Matrices | None, with_ones: bool = False) -> np.ndarray:
    """E[(x₀ − c₀)⊗(x₁ − c₁)⊗…], where `with_ones` puts a 1 before each vector."""
    if _is_sparse(samples):
        if centres is None:
            return _from_sparse(samples)
        whole = _centred_from_sparse(samples, centres)
        return whole if with_ones else np.ascontiguousarray(without_ones(whole))
    shape = tuple(size + with_ones for size in samples.shape)

    def prepare(view: np.ndarray, centre: np.ndarray | None) -> np.ndarray:
        view = view.toarray() if sparse.issparse(view) else view
        if len(shape) == 2 and centre is None:
            return np.asarray(view, float).T
        layout = "F" if len(shape) == 2 and view.strides[0] > view.strides[1] else "C"
        columns = np.empty((view.shape[1] + with_ones, len(view)), order=layout)
        columns[:with_ones], columns[with_ones:] = 1, view.T
        if centre is not None:
            columns[with_ones:] -= centre[:, None]
        return columns

    def read(chunk: Batch) -> list[np.ndarray]:
        return once(prepare, chunk.views, centres or [None] * len(shape))

    if samples.is_symmetric and len(shape) in (3, 4):
        places = packed_places(shape[0], len(shape))
        cells, width = int(places[-1, -1]), int(places[-3, -1]) + shape[0]
        packed = np.empty(cells)
        packed[block_places(places)] = samples.average(
            lambda chunk: power_blocks(read(chunk)[0], chunk.weights, places), width, cells, cells
        )
        return unpack(packed, places)

    def products(chunk: Batch) -> np.ndarray:
        columns = read(chunk)
        if chunk.weights is not None and samples.is_symmetric and len(shape) == 2:
            columns = [columns[0] * np.sqrt(chunk.weights)] * 2  # BLAS then sums one triangle
        elif chunk.weights is not None:
            columns[0] = columns[0] * chunk.weights
        return khatri_rao(columns[:split]) @ khatri_rao(columns[split:]).T

    split, cells = balanced_split(shape), math.prod(shape)
    width = math.prod(shape[:split]) + math.prod(shape[split:])
    return samples.average(products, width, cells, cells).reshape(shape)


def without_ones(whole: np.ndarray) -> np.ndarray:
    """A view of the highest order."""
    return whole[(slice(1, None),) * whole.ndim]


def move_centres(whole: np.ndarray, steps: Matrices) -> None:
    """Turn the moment of (1, x) into that of (1, x − step), in place."""
    for mode, step in enumerate(steps):
        slices = np.moveaxis(whole, mode, 0)
        slices[1:] -= np.multiply.outer(step, slices[0])


def _is_sparse(samples: Samples) -> bool:
    """Whether the products of stored entries are quicker than those of dense chunks."""
    if not any(sparse.issparse(view) for batch in samples.batches for view in batch.views):
        return False
    return _SPARSE_COST * _n_products(samples) < math.prod(samples.shape)


def _n_products(samples: Samples) -> float:
    """Of stored entries, in an average row."""

    def lengths(view: sparse.csr_array) -> np.ndarray:
        full = np.broadcast_to(float(view.shape[1]), view.shape[:1])
        return 1.0 * np.diff(view.indptr) if sparse.issparse(view) else full

    total = sum(np.sum(math.prod(once(lengths, batch.views))) for batch in samples.batches)
    return float(total) / samples.n_rows


def _from_sparse(samples: Samples) -> np.ndarray:
    shape, rising = samples.shape, samples.is_symmetric and len(samples.shape) > 2
    if rising:
        places = packed_places(shape[0], len(shape))
    else:
        places = np.outer([math.prod(shape[m + 1 :]) for m in range(len(shape))], range(max(shape)))
    cells = int(places[-1, -1]) if rising else math.prod(shape)

    def products(chunk: Batch) -> np.ndarray:
        views = once(sparse.csr_array, chunk.views)
        stored = views[:1] if samples.is_symmetric else views
        firsts = np.cumsum([0, *(view.nnz for view in stored[:-1])])
        starts = np.array([view.indptr for view in views], np.int64) + firsts[:, None]
        indices = np.concatenate([view.indices for view in stored], dtype=np.int64)
        values = np.concatenate([view.data for view in stored], dtype=float)
        sums = np.zeros(cells)
        add_outer_rows(starts, indices, values, chunk.row_weights().copy(), places, rising, sums)
        return sums

    n_products = _n_products(samples)
    width = 1 + samples.dense_width + int(n_products ** (1 / len(shape)))
    sums = samples.average(products, width, cells, min(_SPARSE_COST * n_products, cells - 1))
    return unpack(sums, places) if rising else sums.reshape(shape)


def _centred_from_sparse(samples: Samples, centres: Matrices) -> np.ndarray:
    """Centre the columns that are mostly filled, and move the others' centre afterwards.

    That move loses no digits: a column that is mostly zeros has a mean below its deviation.
    """
    filled = samples.with_views(lambda views: once(lambda view: view != 0, views))
    shares = column_means(filled)
    early = once(lambda centre, share: centre * (share > 0.5), centres, shares)

    def extend(view: sparse.csr_array, centre: np.ndarray) -> sparse.csr_array:
        ones = sparse.csr_array(np.ones((view.shape[0], 1)))
        centred = sparse.csr_array(view) - ones @ sparse.csr_array(centre[None])
        return sparse.hstack([ones, centred], format="csr").sorted_indices()

    whole = _from_sparse(samples.with_views(lambda views: once(extend, views, early)))
    move_centres(whole, once(np.subtract, centres, early))
    return whole


def column_means(samples: Samples) -> Sequence[np.ndarray]:
    """Each mode's weighted mean, summed about one row so that a constant column's is exact."""
    first = samples.batches[0]
    row = 0 if first.weights is None else int(first.weights.argmax())

    def mean(mode: int) -> np.ndarray:
        view = first.views[mode]
        origin = np.zeros(view.shape[1]) if sparse.issparse(view) else view[row].astype(float)

        def sums(chunk: Batch) -> np.ndarray:
            rows = chunk.views[0]
            return chunk.row_weights() @ (rows if sparse.issparse(rows) else rows - origin)

        alone = samples.with_views(lambda views: [views[mode]])
        return origin + alone.average(sums, 1 + alone.dense_width, len(origin), blame=samples)

    return once(lambda view: mean([v is view for v in first.views].index(True)), first.views)
