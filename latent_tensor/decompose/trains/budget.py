"""How a sweep of truncations shares out a tolerance."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.arguments import as_tolerance
from latent_tensor.linalg.truncation import ROUNDING, choose_rank, truncate
from latent_tensor.tensors.networks.gauge import oriented
from latent_tensor.tensors.networks.ranks import train_ranks
from latent_tensor.tensors.networks.train import TensorTrain

_MARGIN = 1e-5  # of the squared tolerance: weights are measured to six digits
_SMALL_WORK = 2**13  # cells times the shorter side, up to which one call of LAPACK is the quickest


@dataclass
class Budget:
    """The limits of a left-to-right sweep, whose errors are orthogonal and so add in squares.

    Attributes:
        lost, kept: The shares of the tensor's weight that are discarded so far, and that are left.
    """

    order: int
    ranks: tuple[int, ...] | None
    tol: float | None
    lost: float = 0.0
    kept: float = 1.0

    @classmethod
    def of(cls, shape: Sequence[int], rank: Any, tol: Any) -> "Budget":
        ranks = None if rank is None else train_ranks(rank, shape)
        return cls(len(shape), ranks, None if tol is None else as_tolerance(tol))

    def rank(self, m: int) -> int | None:
        """The most to keep after core m."""
        return self.ranks[m + 1] if self.ranks else None

    def allowed(self, m: int, weight: float) -> float | None:
        """What may go there of the `weight` that is left: an equal part of what is unspent."""
        if self.tol is None:
            return None
        share = (min(self.tol, 1) ** 2 * (1 - _MARGIN) - self.lost) / (self.order - 1 - m)
        return max(share / max(self.kept, _MARGIN), ROUNDING) * weight

    def spend(self, discarded: float, weight: float) -> None:
        part = min(discarded / weight, 1.0) if weight else 0.0
        self.lost, self.kept = self.lost + part * self.kept, self.kept * (1 - part)

    def cut(
        self,
        m: int,
        matrix: np.ndarray,
        weight: float,
        device: Cpu,
        rng: np.random.Generator | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Truncate the unfolding after core m, and pay for it. Gives the basis and the rest."""
        rank, allowed = self.rank(m), self.allowed(m, weight)
        if matrix.size * min(matrix.shape) <= _SMALL_WORK:
            left, values, right = np.linalg.svd(matrix, full_matrices=False)
            kept, discarded = choose_rank(values**2, rank, allowed)
            self.spend(discarded, weight)
            return left[:, :kept], values[:kept, None] * right[:kept]
        lost = self.lost * weight
        cut = truncate(matrix, rank=rank, allowed=allowed, lost=lost, rng=rng, device=device)
        self.spend(cut.discarded, weight)
        return cut.basis, cut.core

    def train(self, sweep: Callable[["Budget"], list[np.ndarray]], labels: Any) -> TensorTrain:
        """Run a sweep. If the ranks cannot meet the tolerance, it runs again with them in full."""
        cores, lost = sweep(self), self.lost
        most = math.inf if self.tol is None else min(self.tol, 1) ** 2 + self.order * ROUNDING
        if lost > most and self.ranks and tuple(map(len, cores)) != self.ranks[:-1]:
            full = Budget(self.order, self.ranks, None)
            cores, lost = sweep(full), full.lost
        return TensorTrain(
            oriented(cores), labels=labels, history=(lost**0.5,), converged=lost <= most
        )
