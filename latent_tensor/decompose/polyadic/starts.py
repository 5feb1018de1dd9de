"""Factors to begin from."""

import numpy as np

from latent_tensor.decompose.multilinear import truncated_modes
from latent_tensor.kernels.cpu import Cpu

_MIXTURES = 4  # pairs of slices that a pencil tries


def random_start(
    shape: tuple[int, ...], rank: int, nonnegative: bool, rng: np.random.Generator
) -> list[np.ndarray]:
    """Columns of about unit length."""
    low = 0.0 if nonnegative else -1.0
    return [rng.uniform(low * (3 / n) ** 0.5, (3 / n) ** 0.5, (n, rank)) for n in shape]


def pencil_start(
    array: np.ndarray, rank: int, rng: np.random.Generator, device: Cpu
) -> list[np.ndarray] | None:
    """The algebraic solution, exact without noise; None unless two modes are as long as the rank.

    Mixtures of slices are A·D·Bᵀ for diagonal D, so the eigenvectors of one times the inverse of
    another are the columns of A (Leurgans, Ross and Abel 1993). What A then leaves of the tensor
    has rank one for each component.
    """
    core, bases = truncated_modes(array, [rank] * array.ndim, rng, device)
    first, second = (np.argsort([-n for n in core.shape], kind="stable")[:2]).tolist()
    if core.shape[second] < rank:
        return None
    slices = np.moveaxis(core, (first, second), (0, 1)).reshape(rank, rank, -1)
    columns = _pencil_vectors(slices, rng)
    remainders = np.tensordot(np.linalg.pinv(columns), core, (1, first))
    others = _rank_one(remainders)
    others.insert(first, columns)
    return [basis @ factor for basis, factor in zip(bases, others, strict=True)]


def _pencil_vectors(slices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of a few pencils, the one that leaves each component's slice nearest to rank one."""
    rank, _, n_slices = slices.shape
    best, best_score = np.eye(rank), -1.0
    for _ in range(_MIXTURES if n_slices > 1 else 0):
        one, other = np.moveaxis(slices @ rng.standard_normal((n_slices, 2)), 2, 0)
        values, vectors = np.linalg.eig(one @ np.linalg.pinv(other))
        # Noise turns close eigenvalues into a conjugate pair, whose two parts span both columns.
        columns = np.where(values.imag < 0, vectors.imag, vectors.real)
        parts = np.tensordot(np.linalg.pinv(columns), slices, 1)
        grams = parts @ parts.swapaxes(1, 2)
        totals = np.einsum("rii->r", grams)
        score = float((np.linalg.norm(grams, axis=(1, 2)) / np.where(totals > 0, totals, 1)).sum())
        if score > best_score:
            best, best_score = columns, score
    return best


def _rank_one(tensors: np.ndarray) -> list[np.ndarray]:
    """For each tensor along the first axis, the leading vector of each mode; the last is scaled."""
    factors, n = [], len(tensors)
    for size in tensors.shape[1:-1]:
        matrices = tensors.reshape(n, size, -1)
        grams = matrices @ matrices.swapaxes(1, 2)
        vectors = grams[np.arange(n), np.einsum("rii->ri", grams).argmax(axis=1)]
        for _ in range(3):
            vectors = _unit_rows((grams @ _unit_rows(vectors)[:, :, None])[:, :, 0])
        factors.append(vectors.T)
        tensors = vectors[:, None] @ matrices
    return [*factors, tensors.reshape(n, -1).T]


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)
