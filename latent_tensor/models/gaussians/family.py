"""The likelihood of a mixture of one covariance type, and its EM step.

A mixture is (weights, means, covariances), with a covariance for each component: (k, d, d) if full
or tied, and (k, 1, d) if diagonal or spherical. Samples are float64 in C order.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from latent_tensor.kernels import gaussians as kernels
from latent_tensor.kernels.device import padded
from latent_tensor.kernels.lanes import LANES
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.mixtures import Ascent, Parameters, accelerated_em
from latent_tensor.models.resolution import raised

TYPES = "full", "tied", "diag", "spherical"
# A sample is left out of a component's sums where its share is below this much of the component's
# weight. The component then loses at most as much of its mass, and in practice far less.
_NEGLIGIBLE = 1e-3
_SLACK = 0.01  # of the floor, by which a jump may fall below it
_EMPTY = 1e-10  # the count of a component without samples
_BLOCK_CELLS, _LEAST_BLOCK = 2**15, 256  # a block's samples and shares stay in the cache
# Products that repay a thread; runs of blocks; and the numbers in all the runs' sums.
_LEAST_WORK, _MAX_RUNS, _MAX_SUMS = 2**21, 8, 2**24


@dataclass(frozen=True)
class Family:
    """Mixtures of one of the `TYPES`.

    Attributes:
        floor: (d,), added to the variances.
        least: (d,), to which the variance of each column, given those before it, is then raised.
    """

    kind: str
    floor: np.ndarray
    workers: Workers
    tick: Callable[[], Any] = lambda: None
    least: np.ndarray | None = None

    @property
    def is_dense(self) -> bool:
        return self.kind in ("full", "tied")

    def with_floors(self, floor: np.ndarray, least: np.ndarray) -> Self:
        """The same with other bounds, whose columns are averaged for spherical components."""
        if self.kind == "spherical":
            floor, least = (np.full_like(x, x.mean()) for x in (floor, least))
        return replace(self, floor=floor, least=least if (least > floor).any() else None)

    def climb(self, samples: np.ndarray, start: Parameters, tol: float, max_iter: int) -> Ascent:
        """EM from any mixture."""
        return accelerated_em(
            lambda mixture: self.step(samples, mixture),
            self.constrained(start),
            self._if_valid,
            tol=tol,
            max_iter=max_iter,
            tick=self.tick,
        )

    def step(self, samples: np.ndarray, mixture: Parameters) -> tuple[float, Parameters]:
        """The mean log-likelihood, and the mixture after one EM step."""
        weights, means, _ = mixture
        factors, peaks, _ = kernels.factorise(*mixture, self.floor)
        cuts = _NEGLIGIBLE * weights

        def add_up(run: range) -> tuple[float, np.ndarray]:
            score, sums = 0.0, self._no_sums(len(means))
            for rows in _blocks(run):
                shares = kernels.log_densities(samples[rows], factors, peaks)
                score += kernels.normalise(shares, rows.stop - rows.start).sum()
                kernels.add_statistics(samples[rows], shares, cuts, means, sums)
            return score, sums

        (score, sums), *others = self.workers.map(add_up, _runs(len(samples), factors.shape))
        for more_score, more_sums in others:
            score += more_score
            sums += more_sums
        return score / len(samples), self._from_sums(sums, means)

    def posterior(self, samples: np.ndarray, mixture: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """log p(x), (n,), and p(component | x), (k, n)."""
        factors, peaks, _ = kernels.factorise(*mixture, self.floor)
        scores, shares = np.empty(len(samples)), np.empty((len(peaks), len(samples)))

        def fill(run: range) -> None:
            for rows in _blocks(run):
                block, n = kernels.log_densities(samples[rows], factors, peaks), len(scores[rows])
                scores[rows] = kernels.normalise(block, n)
                shares[:, rows] = block[:, :n]

        self.workers.map(fill, _runs(len(samples), factors.shape))
        return scores, shares

    def from_shares(self, samples: np.ndarray, shares: np.ndarray) -> Parameters:
        """The M step for shares, (k, n), of samples near their mean."""
        sums, centres = self._no_sums(len(shares)), np.tile(samples.mean(axis=0), (len(shares), 1))
        shares = np.ascontiguousarray(shares, float)
        kernels.add_statistics(samples, shares, np.zeros(len(shares)), centres, sums)
        return self._from_sums(sums, centres)

    def constrained(self, mixture: Parameters) -> Parameters:
        """The nearest mixture of this type, from one of this or a diagonal type."""
        weights, means, covariances = mixture
        if self.is_dense and covariances.shape[1] == 1:
            covariances = covariances * np.eye(len(self.floor))
        if self.kind == "tied":
            pooled = np.tensordot(weights / weights.sum(), covariances, 1)
            covariances = pooled[None].repeat(len(weights), axis=0)
        elif self.kind == "spherical":
            d = len(self.floor)
            covariances = (covariances.sum(axis=2, keepdims=True) / d).repeat(d, axis=2)
        if self.least is not None:
            covariances = raised(covariances, self.least)
        return weights, means, covariances

    def needed(self) -> int:
        """The fewest samples that determine a covariance."""
        return len(self.floor) + 1 if self.is_dense else 2

    def shrunk(self, mixture: Parameters, n: int) -> Parameters:
        """Blend covariances that rest on under twice the `needed` samples with pooled variances.

        They are nearly singular, so that new samples would be all but impossible.
        """
        weights, means, covariances = mixture
        counts = np.full(len(means), n - len(means) + 1) if self.kind == "tied" else n * weights
        doubts = (1 - counts / (2 * self.needed())).clip(0)[:, None, None] ** 2
        pooled = np.tensordot(weights, covariances, 1)
        pooled = np.diag(pooled.diagonal()) if self.is_dense else pooled
        return weights, means, covariances + doubts * (pooled - covariances)

    def optimism(self, counts: np.ndarray) -> np.ndarray:
        """How far the log-likelihood of a Gaussian fitted to so many samples overstates its worth.

        This is the corrected AIC (Hurvich and Tsai 1989): the number of parameters for a large
        count, and far more where the samples barely determine a covariance.
        """
        d = len(self.floor)
        n_parameters, spent = {
            "full": (d * (d + 3) / 2, d + 2),
            "tied": (d, 0),
            "diag": (2 * d, 3),
            "spherical": (d + 1, 1 + 2 / d),
        }[self.kind]
        return n_parameters * np.maximum(counts, 1) / np.maximum(counts - spent, 0.25)

    def _no_sums(self, k: int) -> np.ndarray:
        width = padded(len(self.floor), LANES)
        return np.zeros((k, 2 + (width if self.is_dense else 1), width))

    def _from_sums(self, sums: np.ndarray, centres: np.ndarray) -> Parameters:
        return self.constrained(kernels.to_parameters(sums, centres, self.floor, _EMPTY))

    def _if_valid(self, mixture: Parameters) -> Parameters | None:
        if not mixture[0].min() > 0:
            return None
        if not (kernels.factorise(*mixture, self.floor)[2] < _SLACK * self.floor).all():
            return None
        return mixture if self.least is None else self.constrained(mixture)


@lru_cache(64)
def _runs(n: int, shape: tuple[int, ...]) -> list[range]:
    """The first rows of blocks, in runs that depend on the sizes alone."""
    size = padded(max(_LEAST_BLOCK, _BLOCK_CELLS // max(shape)), kernels.TILE)
    cells = math.prod(shape)
    wanted = min(_MAX_RUNS, n * cells // _LEAST_WORK, max(2, _MAX_SUMS // cells))
    length = -(-n // (1 << max(0, wanted.bit_length() - 1)))
    return [range(start, min(start + length, n), size) for start in range(0, n, length)]


def _blocks(run: range) -> Iterator[slice]:
    return (slice(start, min(start + run.step, run.stop)) for start in run)
