"""Spherical Gaussians from three moments (Hsu and Kakade 2013)."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from latent_tensor.decompose.symmetric.orthogonal import orthogonal_components
from latent_tensor.kernels.cholesky import pivoted_cholesky
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg import whiten
from latent_tensor.models.mixtures import Parameters
from latent_tensor.moments import moment
from latent_tensor.tensors import implicit, sym

_MAX_FORMED, _MAX_CUBE = 1024, 128  # the widest covariance and third moment held as arrays
_DEPENDENT = 1e-10  # of a column's variance, left once the others are known
# The factor analysis: its widest covariance, its most steps, the change that ends it, and the least
# share of a column's variance that it takes for noise.
_MAX_EVENED, _FACTOR_STEPS, _SETTLED, _LEAST_NOISE = 256, 50, 1e-2, 1e-4
_PASSES, _MAX_STEPS, _TOLERANCE = 8, 30, 1e-3


@dataclass(frozen=True)
class Spread:
    """The covariance of centred samples, (d, d) and perhaps implicit, with its trace and rank.

    It is that of the columns divided by `scale`. In more than 1,024 columns, only the constant
    ones lower the rank.
    """

    covariance: Any
    trace: float
    rank: int
    scale: np.ndarray | float = 1.0

    @classmethod
    def of(cls, samples: np.ndarray, cpu: Cpu) -> Self:
        n, d = samples.shape
        covariance: Any = moment(samples, 2, n_jobs=cpu.workers.n_threads)
        if d > _MAX_FORMED:
            rank = min(n - 1, int(samples.any(axis=0).sum()))
            return cls(covariance, float(np.vdot(samples, samples)) / n, rank)
        covariance = covariance.to_dense()
        lengths = np.sqrt(covariance.diagonal()).clip(1e-150)
        work = np.empty((d, d)), np.empty(d, np.int64)
        rank = pivoted_cholesky(covariance / lengths / lengths[:, None], _DEPENDENT, *work)
        return cls(covariance, float(covariance.trace()), rank)

    def evened(self, k: int) -> Self:
        """From columns of variance 1 to columns of equal noise, by an analysis with k − 1 factors.

        Nothing changes where the covariance has too few entries to determine the noise.
        """
        d, n_left = self.rank, self.rank - k + 1
        if not 1 < k < d == self.covariance.shape[0] <= _MAX_EVENED or n_left**2 < d + k - 1:
            return self
        noise = np.maximum(1 / np.linalg.inv(self.covariance).diagonal(), _LEAST_NOISE)
        for _ in range(_FACTOR_STEPS):
            covariance = self.covariance / np.outer(scale := np.sqrt(noise), scale)
            values, axes = np.linalg.eigh(covariance)
            signal = axes[:, n_left:] ** 2 @ (values[n_left:] - values[:n_left].mean())
            before, noise = noise, np.maximum(1 - noise * signal, _LEAST_NOISE)
            if abs(noise / before - 1).max() < _SETTLED:
                break
        return replace(self, covariance=covariance, trace=float(covariance.trace()), scale=scale)


def moment_start(
    samples: np.ndarray, spread: Spread, k: int, rng: np.random.Generator, cpu: Cpu
) -> Parameters:
    """Up to k components: one more than the directions in which the means stand out from noise.

    The covariance is B + σ²I, where B, that of the means, has rank k − 1: centring costs one. So
    y = (1, Wᵀx), with WᵀBW = I, whitens all k. What W leaves of x is noise alone, and its mean
    square q has each component's own variance as its expectation. With m = E[q y] and N the
    covariance of unit noise in y,

        E[y⊗y⊗y] − 3 sym(N, m) = Σ wᵢ yᵢ⊗yᵢ⊗yᵢ,  m = Σ wᵢ σᵢ² yᵢ,

    and the √wᵢ yᵢ are orthonormal.
    """
    n, d = samples.shape
    single = np.ones(1), np.zeros((1, d)), np.full((1, 1, d), spread.trace / d) * spread.scale**2
    if min(k, spread.rank) < 2:
        return single
    whitening = whiten(spread.covariance, min(k, spread.rank) - 1, rng, n_passes=_PASSES)
    values = whitening.spectrum[: whitening.rank]
    noises = (spread.trace - values.cumsum()) / (spread.rank - 1 - np.arange(len(values)))
    # Noise alone has no eigenvalue above this (Marchenko and Pastur 1967).
    clear = np.flatnonzero(values > noises * (1 + math.sqrt(spread.rank / n)) ** 2)
    if len(clear) == 0:
        return single
    r = clear[-1] + 1
    values, noise = values[:r], max(noises[r - 1], 0)
    signal = values - noise
    matrix = whitening.matrix[:, :r] * np.sqrt(values / signal)
    white = np.ones((n, r + 1))

    def project(rows: slice) -> np.ndarray:
        block, y = samples[rows] / spread.scale, white[rows]
        y[:, 1:] = block @ matrix
        return (np.einsum("ij,ij->i", block, block) - y[:, 1:] ** 2 @ signal) @ y

    first = cpu.sum_rows(project, samples.shape) / (n * (spread.rank - r))
    third: Any = moment(white, 3, n_jobs=cpu.workers.n_threads)
    third -= 3 * sym(np.diag(np.r_[0, 1 / signal]), first)
    if r < _MAX_CUBE:
        third = implicit(third.to_dense())
    vectors = orthogonal_components(third, r + 1, _MAX_STEPS, _TOLERANCE, rng).factors[0]
    roots = np.copysign(abs(vectors[0]).clip(n**-0.5), vectors[0])  # of the weights
    means = (vectors[1:] / roots).T @ (matrix * signal).T * spread.scale
    variances = first @ vectors / roots
    variances = np.where(variances > 0, variances, noise)[:, None, None].repeat(d, axis=2)
    return roots**2 / (roots @ roots), means, variances * spread.scale**2
