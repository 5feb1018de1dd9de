"""Higher-order orthogonal iteration (HOOI), over any kind of data."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from latent_tensor.kernels.cpu import Cpu

# Sweeps end when all that they still promise is this share of the squared error.
SETTLED = 1e-6


@dataclass(frozen=True)
class Fit:
    """A core, orthonormal factors, and the squared error after each sweep that led to them."""

    core: np.ndarray
    factors: list[np.ndarray]
    losses: tuple[float, ...]
    converged: bool = True

    @property
    def loss(self) -> float:
        return self.losses[-1]


class Problem(ABC):
    """Data to be fitted.

    Attributes:
        weight: Their squared norm. Where it is not known it is 0, and losses are negative.
        resolution: The least loss that can be told from rounding, as a share of the weight.
    """

    shape: tuple[int, ...]
    weight: float
    resolution: float
    rng: np.random.Generator
    device: Cpu

    @abstractmethod
    def start(self, ranks: Sequence[int], previous: Fit | None = None) -> Fit:
        """A first fit at feasible ranks, which may build on one of lower ranks."""

    @abstractmethod
    def sweep(self, fit: Fit) -> Fit:
        """Update each factor once. The result holds only its own loss."""

    def start_within(self, allowed: float, max_iter: int) -> Fit:
        """A fit with at most the allowed loss, by ranks that grow until there is one."""
        fit, rank = None, 1
        while True:
            ranks = clip_ranks([rank] * len(self.shape), self.shape)
            fit = refine(self, self.start(ranks, fit), max_iter, 1e-3, allowed)
            if fit.loss <= allowed or ranks == clip_ranks(self.shape, self.shape):
                return fit
            rank = math.ceil(1.4 * rank)


def refine(
    problem: Problem, fit: Fit, max_iter: int, settled: float = SETTLED, enough: float = -math.inf
) -> Fit:
    """Sweep until the gains, continued as a geometric series, no longer count."""
    noise, earlier = problem.resolution * problem.weight, math.inf
    for _ in range(max_iter):
        if abs(fit.loss) <= noise or fit.loss <= enough:
            return fit
        swept = problem.sweep(fit)
        gain = fit.loss - swept.loss
        if gain <= 0:
            return fit
        fit = replace(swept, losses=(*fit.losses, swept.loss))
        ratio, earlier = min(gain / earlier, 0.99), gain
        if gain <= noise or gain / (1 - ratio) <= settled * abs(fit.loss):
            return fit
    return replace(fit, converged=False)


def clip_ranks(ranks: Sequence[int], shape: Sequence[int]) -> list[int]:
    """No rank can exceed its mode's size, or the product of the other ranks."""
    ranks = list(map(min, ranks, shape))
    cells = math.prod(ranks)
    return [min(rank, cells // rank) for rank in ranks]
