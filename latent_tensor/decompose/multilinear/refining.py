"""Higher-order orthogonal iteration (HOOI), over any kind of data."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.truncation import orthonormalise

# Sweeps end when all that they still promise is this share of the squared error.
SETTLED = 1e-5
# Gains that fall by less than the first ratio bring in momentum. That makes them uneven, so they
# are then taken to fall by the second.
_SLOW, _SLOWEST = 0.25, 0.8


@dataclass(frozen=True)
class Fit:
    """A core, orthonormal factors, and the squared error after each sweep that led to them."""

    core: np.ndarray
    factors: list[np.ndarray]
    losses: tuple[float, ...]
    converged: bool = True
    estimate: np.ndarray | None = None  # of the missing entries, where it is at hand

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
    n_observed = math.inf  # where it is so low that a core could outgrow it

    @abstractmethod
    def start(self, ranks: Sequence[int], previous: Fit | None = None) -> Fit:
        """A first fit at feasible ranks, which may build on one of lower ranks."""

    @abstractmethod
    def sweep(self, fit: Fit) -> Fit:
        """Update each factor once. The result holds only its own loss."""

    def ahead(self, fit: Fit, before: Fit, momentum: float) -> Fit:
        """Where to sweep from, going on in the direction of the last step."""
        factors = [
            orthonormalise((1 + momentum) * new - old @ (momentum * (old.T @ new)))[0]
            for new, old in zip(fit.factors, before.factors, strict=True)
        ]
        return replace(fit, factors=factors)

    def start_within(self, allowed: float, max_iter: int) -> Fit:
        """A fit with at most the allowed loss, by ranks that grow until there is one."""
        fit, rank = None, 1
        while True:
            ranks = clip_ranks([rank] * len(self.shape), self.shape)
            fit = refine(self, self.start(ranks, fit), max_iter, 1e-3, allowed)
            full = ranks == clip_ranks(self.shape, self.shape) or fit.core.size >= self.n_observed
            if fit.loss <= allowed or full:
                return fit
            rank = math.ceil(1.4 * rank)


def refine(
    problem: Problem, fit: Fit, max_iter: int, settled: float = SETTLED, enough: float = -math.inf
) -> Fit:
    """Sweep until the gains, continued as a geometric series, no longer count."""
    noise = problem.resolution * problem.weight
    before, last_gain, n_slow, least_ratio = fit, math.inf, 0, 0.0
    for _ in range(max_iter):
        if abs(fit.loss) <= noise or fit.loss <= enough:
            return fit
        swept = problem.sweep(problem.ahead(fit, before, n_slow / (n_slow + 2)) if n_slow else fit)
        if n_slow and swept.loss >= fit.loss:
            swept, n_slow = problem.sweep(fit), 0  # from rest, which cannot lose
        gain = fit.loss - swept.loss
        if gain <= 0:
            return fit
        before, fit = fit, replace(swept, losses=(*fit.losses, swept.loss))
        ratio, last_gain = min(max(gain / last_gain, least_ratio), _SLOWEST), gain
        fitted = problem.weight - fit.loss  # the smaller of the two in a very sparse tensor
        if gain <= noise or gain / (1 - ratio) <= settled * min(abs(fit.loss), fitted):
            return fit
        if ratio > _SLOW:
            n_slow, least_ratio = n_slow + 1, _SLOWEST
    return replace(fit, converged=False)


def clip_ranks(ranks: Sequence[int], shape: Sequence[int]) -> list[int]:
    """No rank can exceed its mode's size, or the product of the other ranks."""
    ranks = list(map(min, ranks, shape))
    cells = math.prod(ranks)
    return [min(rank, cells // rank) for rank in ranks]
