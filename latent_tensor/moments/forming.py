"""The whole array of a moment, from dense or sparse rows.

A central moment is kept of the rows (1, x − c). That one array holds every lower order too, which
is what moving the centre c needs.
"""

import math
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
from scipy import sparse

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.lanes import LANES
from latent_tensor.kernels.outer_columns import add_outer_columns
from latent_tensor.kernels.outer_rows import add_outer_rows
from latent_tensor.kernels.sample_panels import PANEL, sum_pairs
from latent_tensor.moments.packing import Layout
from latent_tensor.moments.samples import Batch, Samples
from latent_tensor.tensors.algebra import Matrices, once

# One product of sparse entries takes as long as this many of dense ones.
_SPARSE_COST = 30
_TRANSPOSING = 48  # products of a pair that take as long as laying out a number
_CPU = Cpu()


def form(samples: Samples, centres: Matrices | None, with_ones: bool = False) -> np.ndarray:
    """E[(x₀ − c₀)⊗(x₁ − c₁)⊗…], where `with_ones` puts a 1 before each vector."""
    # The kernel for pairs works on whole panels, however few rows a batch has.
    is_long = samples.n_rows >= len(samples.batches) * min(PANEL // 2, samples.shape[0] ** 2)
    if len(samples.shape) == 2 and samples.is_plain and is_long and not with_ones:
        return form_pairs(samples, np.zeros(samples.dense_width) if centres is None else centres[0])
    if not _is_sparse(samples):
        return _from_dense(samples, centres, with_ones)
    if centres is None:
        return _from_sparse(samples)
    whole = _centred_from_sparse(samples, centres)
    return whole if with_ones else np.ascontiguousarray(without_ones(whole))


def form_pairs(samples: Samples, centre: np.ndarray, dtype: type = float) -> np.ndarray:
    """E[(x − c)(x − c)ᵀ] of plain samples. Products in float32 are twice as quick, to 7 digits."""
    size, kernel = len(centre), partial(sum_pairs, centre=centre, like=np.empty(0, dtype))
    lower = samples.average_runs(kernel, size**2, size * (size + _TRANSPOSING) / 2)[:size, :size]
    return np.where(np.tri(size, dtype=bool), lower, lower.T)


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


def _from_dense(samples: Samples, centres: Matrices | None, with_ones: bool) -> np.ndarray:
    layout = Layout(tuple(size + with_ones for size in samples.shape), samples.is_symmetric)
    modes = sorted(range(len(layout.shape)), key=layout.shape.__getitem__)  # few heads, long tiles
    sizes, places = np.array([layout.shape[mode] for mode in modes]), layout.places[modes]
    stored = modes[:1] if layout.is_packed else modes
    ends = list(accumulate((layout.shape[mode] for mode in stored), initial=1))
    firsts = np.array([1] * len(modes) if layout.is_packed else ends[:-1])

    def products(chunk: Batch) -> np.ndarray:
        n_rows = len(chunk)
        # An odd number of lanes keeps the rows from evicting one another.
        columns = _CPU.empty((ends[-1], (-(-n_rows // LANES) | 1) * LANES), float)
        columns[:, n_rows:] = 0
        columns[0, :n_rows] = 1 if chunk.weights is None else chunk.weights
        for mode, (first, stop) in zip(stored, pairwise(ends), strict=True):
            view, own = chunk.views[mode], columns[first:stop, :n_rows]
            own[:with_ones] = 1
            own[with_ones:] = view.T if isinstance(view, np.ndarray) else view.toarray().T
            if centres is not None:
                own[with_ones:] -= centres[mode][:, None]
        sums = np.zeros(layout.cells)
        add_outer_columns(columns, firsts, sizes, places, layout.is_packed, sums)
        return sums

    return layout.unpack(samples.average(products, ends[-1], layout.cells, layout.cells))


def _from_sparse(samples: Samples) -> np.ndarray:
    layout = Layout(samples.shape, samples.is_symmetric)
    places, rising, cells = layout.places, layout.is_packed, layout.cells

    def products(chunk: Batch) -> np.ndarray:
        views = once(sparse.csr_array, chunk.views)
        stored = views[:1] if rising else views
        firsts = np.cumsum([0, *(view.nnz for view in stored[:-1])])
        starts = np.array([view.indptr for view in views], np.int64) + firsts[:, None]
        indices = np.concatenate([view.indices for view in stored], dtype=np.int64)
        values = np.concatenate([view.data for view in stored], dtype=float)
        sums = np.zeros(cells)
        add_outer_rows(starts, indices, values, chunk.row_weights().copy(), places, rising, sums)
        return sums

    n_products = _n_products(samples)
    width = 1 + samples.dense_width + int(n_products ** (1 / len(places)))
    sums = samples.average(products, width, cells, min(_SPARSE_COST * n_products, cells - 1))
    return layout.unpack(sums)


def _centred_from_sparse(samples: Samples, centres: Matrices) -> np.ndarray:
    """Centre the columns that are mostly filled, and move the others' centre afterwards.

    That move loses no digits: a column that is mostly zeros has a mean below its deviation.
    """
    filled = samples.with_views(lambda views: once(lambda view: view != 0, views))
    shares = filled.means(exact=False)
    early = once(lambda centre, share: centre * (share > 0.5), centres, shares)

    def extend(view: sparse.csr_array, centre: np.ndarray) -> sparse.csr_array:
        ones = sparse.csr_array(np.ones((view.shape[0], 1)))
        centred = sparse.csr_array(view) - ones @ sparse.csr_array(centre[None])
        return sparse.hstack([ones, centred], format="csr").sorted_indices()

    whole = _from_sparse(samples.with_views(lambda views: once(extend, views, early)))
    move_centres(whole, once(np.subtract, centres, early))
    return whole
