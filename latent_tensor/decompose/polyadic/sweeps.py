"""Alternating least squares with momentum (Ang, Cohen, Gillis and Hien 2021).

Each factor is carried past its solution along its last change, and the next modes are solved
against that. The momentum grows while the error falls and is dropped when it rises, which crosses
the plateaus of plain sweeps at no cost in contractions.
"""

import math
from collections.abc import Sequence

import numpy as np

from latent_tensor.decompose.polyadic.updates import LeastSquares
from latent_tensor.kernels.least_squares import extrapolate
from latent_tensor.tensors import CP

_FIRST_MOMENTUM, _GROWTH, _CEILING_GROWTH, _CUT = 0.5, 1.05, 1.01, 1.5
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
        self._momentum, self._ceiling, self._paused = _FIRST_MOMENTUM, 1.0, True
        self._last, self._n_level, self._n_idle = math.inf, 0, 0

    def run(self, n_sweeps: int, tol: float, known: float = math.inf) -> "Descent":
        """Go on for `n_sweeps`, or until the error changes by less than `tol` of itself twice.

        `known` is the loss of a similar fit, which tells the first sweep how large the noise is.
        """
        self.converged, self._n_level, self._n_idle = False, 0, 0
        for _ in range(n_sweeps):
            factors, explained = self._sweep(min(known, self.loss))
            loss, allowed = self._judge(factors, explained, tol)
            self._n_level = self._n_level + 1 if abs(self._last - loss) <= allowed else 0
            self._n_idle = 0 if loss < self.loss - allowed else self._n_idle + 1
            self._adapt(loss)
            if loss < self.loss:
                self.factors, self.loss = factors, loss
            self.losses.append(self.loss)
            self.converged = self._n_level >= 2 or self._n_idle >= _PATIENCE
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
        ahead = solved if self._paused else np.empty(old.shape)

        def update(rows: slice) -> tuple[float, np.ndarray]:
            explained, block = solve(rows, solved[rows]), ahead[rows]
            if ahead is not solved:
                extrapolate(solved[rows], old[rows], self._momentum, floor, block)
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

    def _adapt(self, loss: float) -> None:
        if loss <= self._last:
            self._momentum = min(self._ceiling, self._momentum * _GROWTH)
            self._ceiling, self._paused = min(1.0, self._ceiling * _CEILING_GROWTH), False
        elif not self._paused:
            self._ceiling, self._momentum, self._paused = (
                self._momentum,
                self._momentum / _CUT,
                True,
            )
            self._ahead = list(self._solved)
            self._grams = [self.problem.device.inner(factor, factor) for factor in self._ahead]
        self._last = loss
