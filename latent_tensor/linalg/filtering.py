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

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import padded, split_rows
from latent_tensor.kernels.products import TILE, step_tile
from latent_tensor.linalg.eigen import orthonormaliser, random_block, ritz_pairs

SPARE = 4  # columns of the block beyond the rank, at least
_DENSE_SIZE = 160  # up to which a whole eigendecomposition is quicker
_KRYLOV_STEPS, _MARGIN = 16, 0.03
_LEAST_ROUNDS, _LEAST_STEPS, _MAX_DEGREE = 3, 12, 7
# Growth of the largest eigenvector in a round. Beyond it, float32 loses the others.
_MAX_GROWTH = 2000
_ENTRIES_PER_RUN = 2**15


@dataclass(frozen=True)
class Subspace:
    """Ritz pairs: `values` fall, and basis @ rotation, too large to form, holds their vectors."""

    values: np.ndarray
    basis: np.ndarray
    rotation: np.ndarray


class SparseProduct:
    """A symmetric matrix given as a product of CSR factors with float32 data."""

    def __init__(self, factors: Sequence[sparse.csr_array], device: Cpu) -> None:
        self.factors, self.device, self.size = factors, device, factors[0].shape[0]
        n_runs = min(8 * device.workers.n_threads, 1 + factors[0].nnz // _ENTRIES_PER_RUN)
        self._runs = [split_rows(factor.indptr, n_runs) for factor in factors]
        self._between = [device.zeros((factor.shape[0], TILE)) for factor in factors[1:]]

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        for factor in reversed(self.factors):
            vectors = factor @ vectors
        return vectors

    def step(self, current: np.ndarray, previous: np.ndarray, *factors: float) -> None:
        """previous ← a·self·current + b·current + c·previous, for tiles."""
        source = current
        for position, target in reversed(list(enumerate(self._between, 1))):
            self._multiply(position, source, target, target, (1, 0, 0))
            source = target
        self._multiply(0, source, current, previous, factors)

    def _multiply(
        self,
        position: int,
        source: np.ndarray,
        current: np.ndarray,
        previous: np.ndarray,
        factors: Sequence[float],
    ) -> None:
        matrix, numbers = self.factors[position], np.array(factors, np.float32)

        def multiply(run: slice) -> None:
            rows = matrix.indptr[run.start : run.stop + 1], matrix.indices, matrix.data
            step_tile(*rows, source, current[run], previous[run], numbers)

        self.device.workers.map(multiply, self._runs[position])


def spectral_range(matrix: SparseProduct, rng: np.random.Generator) -> tuple[float, float]:
    """The least and the largest eigenvalue, to about a hundredth, from one Krylov sequence."""
    n_steps = min(_KRYLOV_STEPS, matrix.size)
    vectors, images = np.zeros((2, n_steps, matrix.size), np.float32)
    vector = rng.standard_normal(matrix.size, np.float32)
    for step in range(n_steps):
        length = np.linalg.norm(vector)
        for _ in range(2):
            vector = vector - (vectors[:step] @ vector) @ vectors[:step]
        if np.linalg.norm(vector) <= 1e-4 * length:
            break
        vectors[step] = vector / np.linalg.norm(vector)
        vector = images[step] = matrix @ vectors[step]
    values = np.linalg.eigvalsh(vectors @ images.T)
    return float(values[0]), float(values[-1])


def leading_subspace(
    matrix: SparseProduct, rank: int, limits: tuple[float, float], rng: np.random.Generator
) -> Subspace:
    """At least `rank` leading pairs where the matrix has them, given its `spectral_range`."""
    device, size, width = matrix.device, matrix.size, padded(rank + SPARE, TILE)
    if size <= max(_DENSE_SIZE, 2 * width):
        values, vectors = np.linalg.eigh(matrix @ np.eye(size))
        basis = np.ascontiguousarray(vectors[:, ::-1][:, :width], np.float32)
        return Subspace(values[::-1][:width], basis, np.eye(basis.shape[1]))

    margin = _MARGIN * (limits[1] - limits[0])
    low, top = limits[0] - margin, limits[1]
    basis = random_block(device, (size, width), np.dtype(np.float32), rng)
    tiles = [basis[:, start : start + TILE] for start in range(0, width, TILE)]
    current, previous = device.zeros((size, TILE)), device.zeros((size, TILE))

    def copy(source: np.ndarray, target: np.ndarray) -> None:
        device.map_rows(lambda rows: np.copyto(target[rows], source[rows]), source.shape)

    def image(tile: np.ndarray) -> np.ndarray:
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
        least = np.diagonal(device.inner(tiles[-1], image(tiles[-1]))).min()
        high = float(np.clip(least, low + margin, top - margin))
    projected = np.zeros((width, width))
    for end, tile in zip(range(TILE, width + 1, TILE), tiles, strict=True):
        projected[:end, end - TILE : end] = device.inner(basis[:, :end], image(tile))
    values, rotation = ritz_pairs(device, basis, np.triu(projected) + np.triu(projected, 1).T)
    return Subspace(values, basis, rotation)


def _multiply_in_place(device: Cpu, tall: np.ndarray, square: np.ndarray) -> None:
    square = square.astype(tall.dtype)
    device.map_rows(lambda rows: np.copyto(tall[rows], tall[rows] @ square), tall.shape)
