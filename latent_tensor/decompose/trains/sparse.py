"""TT-SVD of a list of entries.

What is left after each core has a column only for the tails of indices that are listed.
"""

import math

import numpy as np
from scipy import sparse

from latent_tensor.decompose.trains.budget import Budget
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.truncation import CLOSE, RESOLVED, Truncation, orthonormalise, truncate
from latent_tensor.tensors import SparseTensor
from latent_tensor.tensors.format import check_cells

MAX_WORK = 2**35  # rank² times the longer side of an unfolding, where only a tolerance is given
_SMALL_CELLS = 2**18  # an unfolding this small is formed
_FIRST_GUESS, _SPARE = 16, 8  # the rank tried first under a tolerance, and vectors beyond a rank
# Iteration ends when a step gains this share of the weight kept, or after so many steps.
_QUICK, _THOROUGH = (CLOSE, 12), (1e-12, 300)
# A weight too small to find by subtraction is estimated from probes. They show less than a tenth
# of it with a chance under 1e-10.
_PROBES, _CAUTION = 32, 10


def sparse_cores(
    tensor: SparseTensor, budget: Budget, randomised: bool, rng: np.random.Generator, device: Cpu
) -> list[np.ndarray]:
    """One sweep from left to right."""
    if not tensor.n_entries:
        tensor = SparseTensor([[0] * tensor.order], [0.0], tensor.shape)
    tails, columns = _tails(tensor)
    rest, cores = np.bincount(columns, tensor.values)[None], []
    for m, (heads, columns) in enumerate(tails):
        used, starts = np.unique(heads, return_index=True)
        rank = len(rest)
        starts = np.append(np.arange(rank)[:, None] * len(heads) + starts, rest.size)
        unfolding = sparse.csr_array((rest.ravel(), np.tile(columns, rank), starts))
        if m < tensor.order - 1:
            weight, effort = float(np.vdot(rest, rest)), _QUICK if randomised else _THOROUGH
            cut = _cut(unfolding, budget.rank(m), budget.allowed(m, weight), effort, rng, device)
            budget.spend(cut.discarded, weight)
            basis, rest = cut.basis, cut.core
        else:
            basis = unfolding.toarray()
        check_cells(shape := (rank, tensor.shape[m], basis.shape[1]), "A core")
        cores.append(np.zeros(shape))
        cores[-1][:, used] = basis.reshape(rank, len(used), -1)
    return cores


def _tails(tensor: SparseTensor) -> tuple[list[tuple[np.ndarray, np.ndarray]], np.ndarray]:
    """Number the distinct tails from each mode on, in sorted order.

    Gives each one's first index and the number of its remainder; and each entry's own number.
    """
    tails, numbers, count = [], np.zeros(tensor.n_entries, np.int64), 1
    for size, column in zip(tensor.shape[::-1], tensor.indices.T[::-1], strict=True):
        check_cells((1, size, 1), "A core")
        keys, numbers = np.unique(column * count + numbers, return_inverse=True)
        tails.append(np.divmod(keys, count))
        count = len(keys)
    return tails[::-1], numbers


def _cut(
    matrix: sparse.csr_array,
    rank: int | None,
    allowed: float | None,
    effort: tuple[float, int],
    rng: np.random.Generator,
    device: Cpu,
) -> Truncation:
    """As `truncate`. The matrix is formed only if it is hardly larger than its factors."""
    short, long = sorted(matrix.shape)
    most = short if rank else math.isqrt(MAX_WORK // long)
    rank = min(rank or short, short)
    guess = rank if allowed is None else min(rank, _FIRST_GUESS)
    while 2 * (width := guess + guess // 4 + _SPARE) <= short and short * long > _SMALL_CELLS:
        check_cells((long, width), "A factor of an unfolding")
        goal = math.inf if allowed is None or guess == rank else allowed
        basis, rows, outside, bound = _dominant_subspace(matrix, guess, width, goal, effort, rng)
        left = None if allowed is None else allowed - bound
        cut = truncate(rows, rank=guess, allowed=left, device=device)
        if guess == rank or cut.discarded <= (left or 0):
            return Truncation(basis @ cut.basis, cut.core, cut.weights, cut.discarded + outside)
        # No later direction weighs more than the last that was kept.
        lacking = (cut.discarded - (left or 0)) / max(cut.weights[-1], RESOLVED * cut.weights[0])
        needed = int(min(rank, guess + lacking))
        if needed > most:
            raise ValueError(
                f"The sparse tensor has no low ranks at this tol: one bond alone needs about "
                f"{needed:,} or more, which would take minutes or hours. Give a rank."
            )
        guess = min(rank, max(3 * guess, needed))
    check_cells(matrix.shape, "A factor of an unfolding")
    return truncate(matrix.toarray(), rank=rank, allowed=allowed, device=device)


def _dominant_subspace(
    matrix: sparse.csr_array,
    rank: int,
    width: int,
    goal: float,
    effort: tuple[float, int],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """An orthonormal Q, QᵀA, the weight outside Q, and a bound on that.

    Gives up once steps gain too little to bring what `rank` vectors leave down to `goal`.
    """
    total, kept = float(matrix.data @ matrix.data), 0.0
    images = matrix @ (rng.random((matrix.shape[1], width)) - 0.5)
    for _ in range(effort[1]):
        basis = orthonormalise(images)[0]
        columns = matrix.T @ basis
        weights, vectors = np.linalg.eigh(columns.T @ columns)
        previous, kept = kept, float(weights[-rank:].sum())
        settled = kept - previous <= effort[0] * min(kept, max(total - kept, RESOLVED * total))
        if settled or (previous and total - kept - 2 * (kept - previous) > goal):
            break
        images = matrix @ (columns @ vectors[:, ::-1])
    outside = bound = total - float(weights.sum())
    if outside < RESOLVED * total:
        probes = rng.standard_normal((matrix.shape[1], _PROBES))
        outside = float(np.square(matrix @ probes - basis @ (columns.T @ probes)).sum()) / _PROBES
        bound = _CAUTION * outside
    return basis, columns.T, outside, bound
