"""The one truncation rule, and the truncated factorisation that every format is built with.

A weight is a squared singular value, or a sum of them. Scale data to a norm within 1e±50 first.
"""

from dataclasses import dataclass, replace

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.slabs import as_matrix, as_slabs, cross, gram, residual, times

_EPS = float(np.finfo(float).eps)
# A weight found by subtraction or from a Gram matrix is off by a few roundings of the total. Above
# this share of the total it still has six digits.
RESOLVED = 1e-9
# What rounding alone leaves of exactly low-rank data, as a share of the total weight.
ROUNDING = (32 * _EPS) ** 2
# Subspace iteration carries spare vectors, and ends when a step gains this share of the discarded.
_SPARE, CLOSE, _MAX_STEPS = 8, 1e-3, 12
# A start needs no spare vectors where all outside it weighs this share of its weakest direction.
_CLEAR_GAP = 0.01
_KERNEL_CELLS = 2**15  # from here our kernels outrun BLAS on long rows
_FIRST_GUESS = 24  # of the rank, where only a tolerance is given


@dataclass(frozen=True)
class Truncation:
    """array ≈ `core` multiplied by `basis` along the mode; for a matrix and mode 0, basis @ core.

    Attributes:
        basis: (n, r), orthonormal: the leading singular vectors of the mode.
        core: The array, with r in the place of n.
        weights: The r weights kept, falling.
        discarded: The squared Frobenius distance from the array.
    """

    basis: np.ndarray
    core: np.ndarray
    weights: np.ndarray
    discarded: float


def choose_rank(
    weights: np.ndarray, rank: int | None = None, allowed: float | None = None
) -> tuple[int, float]:
    """How many of the falling `weights` to keep, and the weight that is then discarded.

    Keeps the fewest that discard at most `allowed`, but at least one and at most `rank`.
    """
    tails = np.append(np.cumsum(weights[::-1])[::-1], 0.0)
    kept = len(weights) if allowed is None else max(1, int((tails[:-1] > allowed).sum()))
    kept = min(kept, rank or kept)
    return kept, float(tails[kept])


def truncate(
    array: np.ndarray,
    mode: int = 0,
    *,
    rank: int | None = None,
    allowed: float | None = None,
    start: np.ndarray | None = None,
    rng: np.random.Generator | None = None,
    settled: float = CLOSE,
    lost: float = 0.0,
    device: Cpu | None = None,
) -> Truncation:
    """Truncate one mode of a C-ordered float64 array, or of any matrix, by `choose_rank`.

    Works from the Gram matrix of the shorter side, and reaches rounding error where that matters.
    Given `rng`, it iterates on a random subspace where that is cheaper; what is discarded may then
    lie above the least possible by about the share `settled`. It is never worse than the
    orthonormal (n, r) basis `start`. What is discarded has six digits of its sum with `lost`.
    """
    slabs, device = as_slabs(array, mode), device or Cpu()
    found = rng and _by_iteration(slabs, rank, allowed, start, settled, rng, device)
    found = found or _by_gram(slabs, rank, allowed, device, lost)
    shape = (*array.shape[:mode], len(found.weights), *array.shape[mode + 1 :])
    return replace(found, core=found.core.reshape(shape))


def orthonormalise(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Q and R, by Cholesky where the columns are many entries long and far from dependent."""
    if len(columns) >= 128:
        long_rows = columns.size > _KERNEL_CELLS and columns.flags.f_contiguous
        overlaps = gram(columns.T[None], Cpu()) if long_rows else columns.T @ columns
        lengths = np.sqrt(overlaps.diagonal())
        if lengths.all():
            cosines = overlaps / lengths / lengths[:, None]
            if abs(cosines).sum(axis=0).max() < 1.9:  # by Gershgorin, a condition under 20
                triangle = np.linalg.cholesky(cosines).T
                mix = np.linalg.inv(triangle) / lengths[:, None]
                basis = times(mix.T, columns.T[None], Cpu())[0].T if long_rows else columns @ mix
                return np.ascontiguousarray(basis), triangle * lengths
    basis, triangle = np.linalg.qr(columns)
    return basis, triangle


def _by_gram(
    slabs: np.ndarray, rank: int | None, allowed: float | None, device: Cpu, lost: float = 0.0
) -> Truncation:
    before, size, after = slabs.shape
    if size > before * after:
        tall = as_matrix(slabs)
        tall = tall[:, :, None] if tall.flags.c_contiguous else tall.T[None]
        flipped = _by_gram(tall, rank, allowed, device, lost)
        basis, triangle = orthonormalise(as_matrix(flipped.core).T)
        core = (triangle @ flipped.basis.T).reshape(-1, before, after).swapaxes(0, 1)
        return replace(flipped, basis=basis, core=np.ascontiguousarray(core))
    weights, vectors = _spectrum(slabs, device)
    coarse = allowed is None and lost >= RESOLVED * weights.sum()
    if not coarse and not _is_resolved(weights, rank, allowed):
        # Well-conditioned data of low rank need no second Gram matrix, only their error measured.
        total = weights.sum()
        clear = max(1, int((weights > RESOLVED * total).sum()))
        if clear < size and weights[clear] <= 16 * _EPS * total:
            kept = choose_rank(weights, rank)[0] if allowed is None else min(clear, rank or size)
            cut = _keep(slabs, weights, vectors, kept, 0.0, device)
            discarded = residual(slabs, cut.basis, cut.core, device)
            if discarded <= (ROUNDING * total if allowed is None else allowed):
                return replace(cut, discarded=discarded)
        weights, vectors = _sharpened(slabs, vectors, device)
    return _keep(slabs, weights, vectors, *choose_rank(weights, rank, allowed), device)


def _keep(
    slabs: np.ndarray,
    weights: np.ndarray,
    vectors: np.ndarray,
    kept: int,
    discarded: float,
    device: Cpu,
) -> Truncation:
    basis = np.ascontiguousarray(vectors[:, :kept])
    return Truncation(basis, times(basis.T, slabs, device), weights[:kept], discarded)


def _spectrum(slabs: np.ndarray, device: Cpu) -> tuple[np.ndarray, np.ndarray]:
    """All weights and left singular vectors, blind below 1e-8 of the largest singular value."""
    weights, vectors = np.linalg.eigh(gram(slabs, device))
    return np.maximum(weights[::-1], 0), np.ascontiguousarray(vectors[:, ::-1])


def _is_resolved(weights: np.ndarray, rank: int | None, allowed: float | None) -> bool:
    kept, discarded = choose_rank(weights, rank, allowed)
    if kept == len(weights):
        return allowed is None or weights[-1] >= RESOLVED * weights.sum()
    return discarded >= RESOLVED * weights.sum()


def _sharpened(
    slabs: np.ndarray, vectors: np.ndarray, device: Cpu
) -> tuple[np.ndarray, np.ndarray]:
    """The spectrum to rounding error.

    In the axes of a first one the rows are graded, so their Gram matrix, scaled to a unit diagonal,
    shows the other eight digits.
    """
    graded = gram(slabs, device, vectors.T)
    lengths = np.sqrt(graded.diagonal())
    divisors = np.where(lengths > 0, lengths, 1)
    squares, axes = np.linalg.eigh(graded / divisors / divisors[:, None])
    rotation, values, _ = np.linalg.svd(lengths[:, None] * axes * np.sqrt(np.maximum(squares, 0)))
    return values**2, vectors @ rotation


def _by_iteration(
    slabs: np.ndarray,
    rank: int | None,
    allowed: float | None,
    start: np.ndarray | None,
    settled: float,
    rng: np.random.Generator,
    device: Cpu,
) -> Truncation | None:
    """Widen a subspace until it serves; None once the Gram matrix is the cheaper way."""
    size = slabs.shape[1]
    short, long = sorted((size, slabs.size // size))
    rank = min(rank or short, short)
    guess = rank if allowed is None else min(rank, _FIRST_GUESS)
    start = np.empty((size, 0)) if start is None else start
    while True:
        width = max(guess + guess // 4 + _SPARE, start.shape[1])
        # In the time of a product's operations: LAPACK runs tens of times slower than they do.
        iterating = width * (14 * short * long + 200 * width * size) + 4e7
        if 2 * width > short or iterating > short**2 * (long + 60 * short):
            return None
        if allowed is None and start.shape[1] == rank and (cut := _one_step(slabs, start, device)):
            return cut
        start = np.hstack([start, rng.standard_normal((size, width - start.shape[1]))])
        start, core, outside, spectrum = _dominant_subspace(slabs, start, guess, settled, device)
        if allowed is None:
            inner = _keep(core, *spectrum, *choose_rank(spectrum[0], guess), device)
        else:
            inner = _by_gram(core, guess, allowed - outside, device)
        discarded = outside + inner.discarded
        if guess == rank or discarded <= (allowed or 0):
            return replace(inner, basis=start @ inner.basis, discarded=discarded)
        guess = min(rank, 3 * guess)


def _one_step(slabs: np.ndarray, start: np.ndarray, device: Cpu) -> Truncation | None:
    """The end of iteration, from a start so near it that one step leaves 1e-4 of the gain."""
    flat, core = slabs.ravel("K"), times(start.T, slabs, device)
    total, (weights, vectors) = float(flat @ flat), _spectrum(core, device)
    if not RESOLVED * total < total - weights.sum() <= _CLEAR_GAP * weights[-1]:
        return None
    basis = orthonormalise(cross(slabs, core, device) @ vectors)[0]
    cut = _by_gram(times(basis.T, slabs, device), None, None, device)
    discarded = float(total - cut.weights.sum())
    if discarded < RESOLVED * total:
        return None
    return replace(cut, basis=basis @ cut.basis, discarded=discarded)


def _dominant_subspace(
    slabs: np.ndarray, start: np.ndarray, rank: int, settled: float, device: Cpu
) -> tuple[np.ndarray, np.ndarray, float, tuple[np.ndarray, np.ndarray]]:
    """An orthonormal Q that holds the `rank` leading vectors, QᵀA, the weight outside Q, and the
    spectrum of QᵀA."""
    flat = slabs.ravel("K")
    total, discarded, images = float(flat @ flat), np.inf, start
    for _ in range(_MAX_STEPS):
        basis = orthonormalise(images)[0]
        core = times(basis.T, slabs, device)
        weights, vectors = _spectrum(core, device)
        if not _is_resolved(weights, rank, None):
            weights, vectors = _sharpened(core, vectors, device)
        outside = total - weights.sum()
        if outside < RESOLVED * total:
            outside = residual(slabs, basis, core, device)
        previous, discarded = discarded, outside + weights[rank:].sum()
        if previous - discarded <= settled * discarded or discarded <= ROUNDING * total:
            break
        # After a step, the gain that is left shrinks with the gap at the cut.
        left = len(basis) * rank * weights[rank] ** 2
        gapped = left <= settled * discarded * weights[rank - 1] and discarded > RESOLVED * total
        if gapped and previous < np.inf:
            break
        if weights[-1] > RESOLVED * total:
            images = cross(slabs, core, device) @ vectors
        else:  # with orthogonal rows, the product keeps the small directions apart from the large
            images = cross(slabs, times(vectors.T, core, device), device)
    return basis, core, float(outside), (weights, vectors)
