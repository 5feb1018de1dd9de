"""Alternating least squares for CP, with momentum."""

import math
from collections.abc import Sequence

import numpy as np

from latent_tensor.decompose.momentum import Momentum
from latent_tensor.decompose.polyadic.updates import LeastSquares
from latent_tensor.kernels.least_squares import extrapolate
from latent_tensor.tensors import CP

# Tolerances are shares of the loss, but of no more than this multiple of the part explained: a fit
# to very sparse data explains little. Where the norm is unknown, the second multiple stands in.
_REACH, _PRESUMED_LOSS = 5, 1e-4
_PATIENCE = 12  # sweeps without a new best, as on a noisy sketch


class Descent:
    """A fit under way. `factors` are the best so far, and `loss` is their squared error.

    The loss is off by a constant where the tensor's norm is not known.
    """

    def __init__(self, problem: LeastSquares, factors: Sequence[np.ndarray]) -> None:
        self.problem, self.factors = problem, list(factors)
        self.loss, self.losses, self.converged = math.inf, list[float](), False
        self.stake = 0.0  # what a change in the loss is measured against
        self._solved, self._ahead = list(factors), list(factors)
        self._grams = [factor.T @ factor for factor in factors]
        self._momentum = Momentum()

    def run(self, n_sweeps: int, tol: float, known: float = math.inf) -> "Descent":
        """Go on for `n_sweeps`, or until the error changes by less than `tol` of itself twice.

        `known` is the loss of a similar fit, which tells the first sweep how large the noise is.
        """
        self.converged, n_level, n_idle = False, 0, 0
        for _ in range(n_sweeps):
            factors, explained = self._sweep(min(known, self.loss))
            loss, allowed = self._judge(factors, explained, tol)
            n_level = n_level + 1 if abs(self._momentum.last_loss - loss) <= allowed else 0
            n_idle = 0 if loss < self.loss - allowed else n_idle + 1
            if self._momentum.overshot(loss):
                self._ahead = list(self._solved)
                self._grams = [self.problem.device.inner(f, f) for f in self._ahead]
            if loss < self.loss:
                self.factors, self.loss = factors, loss
            self.losses.append(self.loss)
            self.converged = n_level >= 2 or n_idle >= _PATIENCE
            if self.converged and tol > 0:
                break
        return self

    def result(self) -> CP:
        history = tuple(max(loss, 0) ** 0.5 / self.problem.target.norm for loss in self.losses)
        return CP(None, self.factors, history=history, converged=self.converged)

    def _sweep(self, loss: float) -> tuple[list[np.ndarray], float]:
        """Returns the factors for which the last step was exact, and how much they explain."""
        for mode in range(len(self._ahead)):
            explained = self._step(mode, loss)
        return [*self._ahead[:-1], self._solved[-1]], explained

    def _step(self, mode: int, loss: float) -> float:
        solve = self.problem.solver(self._ahead, self._grams, mode, loss)
        old, floor = self._solved[mode], 0.0 if self.problem.nonnegative else -math.inf
        solved = np.empty(old.shape)
        ahead = np.empty(old.shape) if self._momentum.share else solved

        def update(rows: slice) -> tuple[float, np.ndarray]:
            explained, block = solve(rows, solved[rows]), ahead[rows]
            if ahead is not solved:
                extrapolate(solved[rows], old[rows], self._momentum.share, floor, block)
            return explained, block.T @ block

        parts, grams = zip(*self.problem.map_rows(update, mode, old.shape), strict=True)
        self._solved[mode], self._ahead[mode] = solved, ahead
        self._grams[mode] = sum(grams[1:], grams[0])
        return sum(parts)

    def _judge(
        self, factors: list[np.ndarray], explained: float, tol: float
    ) -> tuple[float, float]:
        """The loss, and the change in it that counts as none."""
        if not math.isfinite(explained):
            raise ValueError("The tensor's contractions hold NaN, or values too large to square.")
        if math.isnan(self.problem.target.norm):
            self.stake = _PRESUMED_LOSS * explained
            return -explained, 2 * tol * self.stake
        loss, blur = self.problem.loss(factors, explained)
        self.stake = min(abs(loss), _REACH * explained)
        return loss, max(2 * tol * self.stake, blur)
