"""The leading eigenvectors of a large sparse matrix, by Chebyshev-filtered subspace iteration.

A graph's leading eigenvalues lie close together, and its negative ones are nearly as large, so the
plain powers of `top_eigenpairs` would need hundreds of passes and find both ends. A Chebyshev
polynomial stays small on an interval and grows as fast as any above it (Zhou and Saad 2007). It
acts on each column alone, so the block is filtered in place, a tile at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from latent_tensor.kernels.device import Array, Device, padded
from latent_tensor.kernels.products import TILE
from latent_tensor.linalg.eigen import orthonormaliser, random_block, ritz_pairs

SPARE = 4  # columns of the block beyond the rank, at least
_DENSE_SIZE = 160  # up to which a whole eigendecomposition is quicker
_KRYLOV_STEPS, _MARGIN = 16, 0.03
_LEAST_ROUNDS, _LEAST_STEPS, _MAX_DEGREE = 3, 12, 7
# Growth of the largest eigenvector in a round. Beyond it, float32 loses the others.
_MAX_GROWTH = 2000


@dataclass(frozen=True)
class Subspace:
    """Ritz pairs: `values` fall, and basis @ rotation, too large to form, holds their vectors.

    Those two are on the matrix's device.
    """

    values: np.ndarray
    basis: Array
    rotation: Array


class SparseProduct:
    """A symmetric matrix given as a product of CSR factors with float32 data."""

    def __init__(self, factors: Sequence[sparse.csr_array], device: Device) -> None:
        self.factors, self.device, self.size = factors, device, factors[0].shape[0]
        self._rows = [device.rows(factor) for factor in factors]
        self._between = [device.zeros((factor.shape[0], TILE)) for factor in factors[1:]]

    def __matmul__(self, vectors: Array) -> Array:
        for rows in reversed(self._rows):
            vectors = rows @ vectors
        return vectors

    def step(self, current: Array, previous: Array, *factors: float) -> None:
        """previous ← a·self·current + b·current + c·previous, for tiles."""
        source = current
        for rows, target in zip(self._rows[:0:-1], self._between[::-1], strict=True):
            rows.step(source, target, target, (1, 0, 0))
            source = target
        self._rows[0].step(source, current, previous, factors)


def spectral_range(matrix: SparseProduct, rng: np.random.Generator) -> tuple[float, float]:
    """The least and the largest eigenvalue, to about a hundredth, from one Krylov sequence."""
    xp, n_steps = matrix.device.xp, min(_KRYLOV_STEPS, matrix.size)
    vectors, images = xp.zeros((2, n_steps, matrix.size), np.float32)
    vector = xp.asarray(rng.standard_normal(matrix.size, np.float32))
    for step in range(n_steps):
        length = xp.linalg.norm(vector)
        for _ in range(2):
            vector = vector - (vectors[:step] @ vector) @ vectors[:step]
        if xp.linalg.norm(vector) <= 1e-4 * length:
            break
        vectors[step] = vector / xp.linalg.norm(vector)
        vector = images[step] = matrix @ vectors[step]
    values = np.linalg.eigvalsh(matrix.device.to_host(vectors @ images.T))
    return float(values[0]), float(values[-1])


def leading_subspace(
    matrix: SparseProduct, rank: int, limits: tuple[float, float], rng: np.random.Generator
) -> Subspace:
    """At least `rank` leading pairs where the matrix has them, given its `spectral_range`."""
    device, size, width = matrix.device, matrix.size, padded(rank + SPARE, TILE)
    xp = device.xp
    if size <= max(_DENSE_SIZE, 2 * width):
        values, vectors = xp.linalg.eigh((matrix @ xp.eye(size)).astype(float))
        basis = xp.ascontiguousarray(vectors[:, ::-1][:, :width], np.float32)
        return Subspace(device.to_host(values)[::-1][:width], basis, xp.eye(basis.shape[1]))

    margin = _MARGIN * (limits[1] - limits[0])
    low, top = limits[0] - margin, limits[1]
    basis = random_block(device, (size, width), np.dtype(np.float32), rng)
    tiles = [basis[:, start : start + TILE] for start in range(0, width, TILE)]
    current, previous = device.zeros((size, TILE)), device.zeros((size, TILE))

    def copy(source: Array, target: Array) -> None:
        device.map_rows(lambda rows: xp.copyto(target[rows], source[rows]), source.shape)

    def image(tile: Array) -> Array:
        copy(tile, current)
        matrix.step(current, previous, 1, 0, 0)
        return previous

    high, n_rounds, n_steps = low + (top - low) / 3, 0, 0
    while n_rounds < _LEAST_ROUNDS or n_steps < _LEAST_STEPS:
        centre, radius = (high + low) / 2, (high - low) / 2
        growth = np.arccosh((top - centre) / radius)
        degree = int(np.clip(np.log(2 * _MAX_GROWTH) / growth, 2, _MAX_DEGREE))
        n_rounds, n_steps = n_rounds + 1, n_steps + degree
        for tile in tiles:
            copy(tile, current)
            for step in range(degree):
                scale = (2 if step else 1) / radius
                matrix.step(current, previous, scale, -scale * centre, -1 if step else 0)
                current, previous = previous, current
            copy(current, tile)
        _multiply_in_place(device, basis, orthonormaliser(device, basis))
        # The last columns have the least Rayleigh quotients: what lies below them is unwanted.
        least = float(device.inner(tiles[-1], image(tiles[-1])).diagonal().min())
        high = float(np.clip(least, low + margin, top - margin))
    projected = xp.zeros((width, width))
    for end, tile in zip(range(TILE, width + 1, TILE), tiles, strict=True):
        projected[:end, end - TILE : end] = device.inner(basis[:, :end], image(tile))
    values, rotation = ritz_pairs(device, basis, xp.triu(projected) + xp.triu(projected, 1).T)
    return Subspace(device.to_host(values), basis, rotation)


def _multiply_in_place(device: Device, tall: Array, square: Array) -> None:
    square = square.astype(tall.dtype)
    device.map_rows(lambda rows: device.xp.copyto(tall[rows], tall[rows] @ square), tall.shape)
