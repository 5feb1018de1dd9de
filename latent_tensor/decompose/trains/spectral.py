"""A start for completion, from the pairs of observations that end alike.

Core after core, it takes the leading eigenvectors of an unfolding's Gram matrix. Only pairs of
distinct entries count: an entry's product with itself would show where the observations lie, and
not what they hold. From a random start, sweeps need several times as many observations.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from latent_tensor.decompose.trains.listed import Tree
from latent_tensor.decompose.trains.sweeps import Cores
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.train_entries import add_products
from latent_tensor.sketching.train_rows import ONE, extended
from latent_tensor.tensors.entries import group_by_mode

# Values are softly cut at this share of their spread, or eigenvectors would sit on the largest few.
_CLIP = 0.3
_DENSE_SIDE, _DENSE_CELLS = 320, 2**23  # past these, Lanczos is quicker than a whole Gram matrix
_LANCZOS_TOL = 0.03


def spectral_cores(
    ends: Tree,
    indices: np.ndarray,
    shape: Sequence[int],
    ranks: Sequence[int],
    rng: np.random.Generator,
    device: Cpu,
) -> Cores:
    """Left-orthogonal cores like the values less their mean, of any scale.

    `ends` is the tree of the entries' ends, and `indices` has its modes the other way round.
    """
    values = ends.values - ends.values.mean()
    values /= np.hypot(values, _CLIP * values.std() or 1.0)
    rows, each, cores = values[:, None] * ONE, np.arange(len(values)), Cores()
    for mode, column in enumerate(indices.take(ends.order, axis=0).T.copy()):
        rank, size, width = ranks[mode], shape[mode], ranks[mode + 1]
        if mode == len(shape) - 1:
            sums = [np.bincount(column, row, size) for row in rows.T[:rank]]
            return [*cores, np.array(sums)[:, :, None]]
        if width == rank * size:
            basis = np.eye(width)
        else:
            bounds = ends.bounds[len(shape) - 1 - mode]
            basis = _leading(rows, column, bounds, (size, rank, width), rng)
        cores.append(basis.reshape(size, rank, width).swapaxes(0, 1).copy())
        rows = extended(rows, each, column, cores[-1], device)
        squares = np.einsum("ea,ea->e", rows, rows)
        rows *= ((squares + (squares.mean() or 1.0)) ** -0.5)[:, None]
    return cores


def _leading(
    rows: np.ndarray,
    column: np.ndarray,
    bounds: np.ndarray,
    sizes: tuple[int, int, int],
    rng: np.random.Generator,
) -> np.ndarray:
    """Eigenvectors of Σ z z'ᵀ over distinct entries of one group, with z a row in its slice."""
    size, rank, width = sizes
    counts, side = np.diff(bounds), size * rank
    paired = np.flatnonzero(np.repeat(counts > 1, counts))
    if not (kept := rows.take(paired, axis=0)).any():
        return np.linalg.qr(rng.standard_normal((side, width)))[0]
    column, each = column[paired], np.arange(len(paired))
    places = (column[:, None] * rank + np.arange(rank)).ravel()
    starts = np.append(0, np.cumsum(counts[counts > 1])) * rank
    sums = sparse.csr_array((kept[:, :rank].ravel(), places, starts), (len(starts) - 1, side))
    ones = np.ones(len(paired))
    alone = group_by_mode(np.column_stack([column, each, each, each + 1]), ones, 0, size)
    own = np.zeros((size, rank, kept.shape[1]))
    add_products(alone.starts, alone.others, each, ones, kept, kept, own)
    own = own[:, :, :rank]
    if side <= 2 * width + 1 or (side <= _DENSE_SIDE and len(starts) * side <= _DENSE_CELLS):
        dense = sums.toarray()
        gram = dense.T @ dense
        gram.reshape(size, rank, size, rank)[range(size), :, range(size)] -= own
        return np.linalg.eigh(gram)[1][:, : -width - 1 : -1]

    from scipy.sparse.linalg import LinearOperator, eigsh

    # The shift keeps the Krylov space full where few pairs leave the matrix a low rank.
    transposed, shift = sums.T, rng.random(side) * (1e-6 * own.max())

    def times(x: np.ndarray) -> np.ndarray:
        return transposed @ (sums @ x) - (own @ x.reshape(size, rank, 1)).ravel() + shift * x

    operator = LinearOperator((side, side), times, dtype=float)
    return eigsh(operator, width, which="LA", tol=_LANCZOS_TOL, v0=rng.standard_normal(side))[1]
