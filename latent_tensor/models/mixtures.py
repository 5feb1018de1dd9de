"""What mixtures share: the methods that follow from a posterior, and accelerated EM."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import DensityMixin

Parameters = tuple[np.ndarray, ...]
# The longest jump, in EM steps, grows by this factor when it succeeds and shrinks when it fails.
_REACH_FACTOR = 4.0
_RETREATS = 4  # halvings of a jump that leaves the valid parameters


class Mixture(DensityMixin, ABC):
    """Predictions and scores, from `_posterior` and `_n_parameters`."""

    fit: Callable[..., Any]
    weights_: np.ndarray

    @abstractmethod
    def _posterior(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Check the input; give log p(x), (samples,), and p(component | x), (samples, k)."""

    @abstractmethod
    def _n_parameters(self) -> int:
        """The free ones."""

    def _check_weights(self) -> None:
        """For a model read from a file."""
        if not ((self.weights_ > 0).all() and math.isclose(self.weights_.sum(), 1)):
            raise ValueError("its weights are not a distribution")

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each component, (samples, components). Rows sum to 1."""
        return self._posterior(X)[1]

    def predict(self, X: Any) -> np.ndarray:
        """The most probable component of each sample."""
        return self.predict_proba(X).argmax(axis=1)

    def fit_predict(self, X: Any, y: None = None) -> np.ndarray:
        """`fit`, then `predict`."""
        return self.fit(X).predict(X)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log-likelihood of each sample."""
        return self._posterior(X)[0]

    def score(self, X: Any, y: None = None) -> float:
        """The mean log-likelihood of a sample."""
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion; lower is better."""
        scores = self.score_samples(X)
        return float(self._n_parameters() * math.log(len(scores)) - 2 * scores.sum())

    def aic(self, X: Any) -> float:
        """Akaike's information criterion; lower is better."""
        return float(2 * self._n_parameters() - 2 * self.score_samples(X).sum())


@dataclass(frozen=True)
class Ascent:
    """Where EM ended. `score` was taken one step before `parameters`, which are no worse."""

    parameters: Parameters
    score: float
    n_iter: int
    converged: bool


def accelerated_em(
    step: Callable[[Parameters], tuple[float, Parameters]],
    start: Parameters,
    repair: Callable[[Parameters], Parameters | None],
    *,
    tol: float,
    max_iter: int,
    tick: Callable[[], Any] = lambda: None,
) -> Ascent:
    """EM with squared extrapolation (SQUAREM; Varadhan and Roland 2008).

    Two steps give a velocity r and an acceleration v, and the jump is to θ + 2a·r + a²·v with
    a = ‖r‖/‖v‖. A jump that lowers the score is dropped, so the score never falls.

    Args:
        step: Gives the score of its argument, such as the mean log-likelihood of a sample, and
            the parameters after one EM step.
        start: Arrays of comparable scale.
        repair: Makes the parameters after a jump valid, or gives None to ask for a shorter one.
            Jumps keep linear constraints, such as sums of 1, but not signs.
        tol: The end comes when a round of two steps and a jump gains no more score than this.
        max_iter: The most calls of `step`.
        tick: Called after each step.
    """
    n_iter, reach = 0, _REACH_FACTOR

    def counted(parameters: Parameters) -> tuple[float, Parameters]:
        nonlocal n_iter
        n_iter += 1
        tick()
        return step(parameters)

    score, first = counted(start)
    while n_iter < max_iter:
        before = score
        score, second = counted(first)
        length, jump = _jump(start, first, second, reach, repair)
        start, first = first, second
        if jump is not None and n_iter < max_iter:
            landed, after = counted(jump)
            if landed >= score:
                score, start, first = landed, jump, after
                reach *= _REACH_FACTOR if length == reach else 1
            else:
                reach = max(_REACH_FACTOR, length / _REACH_FACTOR)
        if not score - before > tol:
            return Ascent(first, score, n_iter, True)
        if start is jump and n_iter < max_iter:  # the step after a jump mostly undoes its error
            start, (score, first) = first, counted(first)
    return Ascent(first, score, n_iter, False)


def _jump(
    start: Parameters,
    first: Parameters,
    second: Parameters,
    reach: float,
    repair: Callable[[Parameters], Parameters | None],
) -> tuple[float, Parameters | None]:
    """The length and the end of a jump; None where it would go no further than `second`."""
    speeds = [b - a for a, b in zip(start, first, strict=True)]
    bends = [c - b - r for b, c, r in zip(first, second, speeds, strict=True)]
    speed, bend = (math.sqrt(sum(np.vdot(x, x) for x in part)) for part in (speeds, bends))
    length = reach if speed >= reach * bend else speed / bend
    for _ in range(_RETREATS if length > 1 and speed > 0 else 0):
        parts = zip(start, speeds, bends, strict=True)
        jump = repair(tuple(a + 2 * length * r + length**2 * v for a, r, v in parts))
        if jump is not None:
            return length, jump
        length = (length + 1) / 2
    return 1.0, None
