"""The leading eigenpairs of a symmetric operator, by subspace iteration."""

import numbers
from dataclasses import dataclass

import numpy as np

from latent_tensor.kernels.device import Array, Device, padded
from latent_tensor.linalg.operators import SymmetricOperator, device_of

# The block is half as wide again as the rank, and then fills the sparse kernels' last tile.
_OVERSAMPLING, _BLOCK_MULTIPLE = 1.5, 32


@dataclass(frozen=True)
class Eigenpairs:
    """Ritz pairs of an operator A of size d.

    Attributes:
        spectrum: Every Ritz value of the block, falling; the first r belong to `vectors`.
        vectors: (d, r), orthonormal. r is the rank asked for, or less where A has no more.
        images: A @ vectors.
    """

    spectrum: Array
    vectors: Array
    images: Array


def top_eigenpairs(
    operator: SymmetricOperator, rank: int, rng: np.random.Generator, n_passes: int = 20
) -> Eigenpairs:
    """Find the largest eigenvalues of an operator that is mostly positive, in `n_passes` products.

    Iterates on a whole block: Lanczos silently misses repeated eigenvalues, and a pass over the
    data serves many vectors for little more than one. The error of pair i falls in each pass by
    the ratio of the first magnitude outside the block to λᵢ.
    """
    device, size = device_of(operator), operator.shape[0]
    if not isinstance(rank, numbers.Integral) or not 1 <= rank <= size:
        raise ValueError(f"rank must be a whole number from 1 to the size, {size}; not {rank}.")
    xp, dtype = device.xp, np.result_type(operator.dtype, np.float32)
    width = padded(int(_OVERSAMPLING * rank), _BLOCK_MULTIPLE)
    if width >= size:
        basis = xp.eye(size, dtype=dtype)
    else:
        basis = random_block(device, (size, width), dtype, rng)
        for _ in range(n_passes - 1):
            basis = operator @ basis
            basis = device.product(basis, orthonormaliser(device, basis))
    images = operator @ basis

    values, rotation = ritz_pairs(device, basis, device.inner(basis, images))
    leading = rotation[:, :rank]
    return Eigenpairs(values, device.product(basis, leading), device.product(images, leading))


def ritz_pairs(device: Device, basis: Array, projected: Array) -> tuple[Array, Array]:
    """Given Bᵀ A B, the falling Ritz values of A and the matrix that takes B to their vectors."""
    xp, gram = device.xp, device.inner(basis, basis)
    if not xp.isfinite(gram).all():
        raise ValueError("The matrix holds NaN or infinity, or values too large to square.")
    overlaps, axes = xp.linalg.eigh(gram)
    independent = overlaps > overlaps[-1] * np.finfo(basis.dtype).eps ** 0.5
    axes = axes[:, independent] / xp.sqrt(overlaps[independent])
    projected = axes.T @ projected @ axes
    values, rotation = xp.linalg.eigh((projected + projected.T) / 2)
    return values[::-1], axes @ rotation[:, ::-1]


def random_block(
    device: Device, shape: tuple[int, int], dtype: np.dtype, rng: np.random.Generator
) -> Array:
    """Columns of about unit length from single bytes, which are quick to draw and to send."""
    draws = np.frombuffer(rng.bytes(shape[0] * shape[1]), np.uint8).reshape(shape)
    draws = device.xp.asarray(draws)
    length = 74 * shape[0] ** 0.5
    return device.from_rows(lambda rows: (draws[rows].astype(dtype) - 127.5) / length, shape, dtype)


def orthonormaliser(device: Device, block: Array) -> Array:
    """R⁻¹, with block·R⁻¹ nearly orthonormal, by Cholesky QR shifted to survive low rank."""
    xp = device.xp
    gram = device.inner(block, block)
    diagonal = xp.diagonal(gram)
    shift = 4 * len(gram) * np.finfo(block.dtype).eps * diagonal + np.finfo(block.dtype).tiny
    return xp.linalg.inv(xp.linalg.cholesky(gram + xp.diag(shift))).T
