"""Maximum likelihood by L-BFGS on relative steps W ← (I + E) W (Ablin, Cardoso and Gramfort 2018).

The loss is Σᵢ E[Fᵢ(yᵢ)] − log |det W| with F′ᵢ the score of source i. Rows of W keep unit length,
which gives the sources unit variance and keeps the loss bounded whatever the scores.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from latent_tensor.kernels.device import padded
from latent_tensor.kernels.sample_panels import TILE
from latent_tensor.kernels.sources import sum_scores
from latent_tensor.models.ica.scores import BENDS, departures, fit_scores
from latent_tensor.models.panels import Panels

MAX_PASSES, _MEMORY, _MAX_TRIALS = 1000, 10, 8
_QUICK_PASSES = 4  # about as many as independent sources need
# The fit ends when the step, in squared standard errors, is this small on average and for any pair;
_MEAN_STEP, _PAIR_STEP = 0.005, 0.3
# or within so many times that, and shrinking so quickly that the next need not be measured;
_NEAR = 30
# or, as sources that depend on one another creep on, when so many steps add this share.
_WINDOW, _LEAST_GAIN = 5, 1e-3
# A pair's curvature is at least the first, plus the second times what independence would give.
_LEAST_CURVATURE, _CURVATURE_SHARE = 0.02, 0.1
_LONGEST_STEP = 0.5  # for a row of E
_ROUNDING = 1e-6  # of each source's loss
# Scores are fitted again once a row has moved so far, and the passes have grown by this factor.
_REFIT_MOVE, _REFIT_GROWTH = 0.03, 1.3


@dataclass(frozen=True)
class Separation:
    """An unmixing of whitened samples with unit rows, and how it was reached.

    Attributes:
        evidence: For each source, a statistic that is about χ² where it is Gaussian.
    """

    unmixing: np.ndarray
    evidence: np.ndarray
    n_iter: int
    converged: bool


class Point:
    """The loss's terms and derivatives at one W, from one pass.

    Attributes:
        means: (sources, bends), the mean of each F.
        structure: A bound on how far the sources' entropy lies below that of Gaussians.
    """

    def __init__(
        self, panels: Panels, unmixing: np.ndarray, weights: np.ndarray, by_pairs: bool
    ) -> None:
        sums, size = panels.average(sum_scores, unmixing, BENDS, weights, by_pairs), len(unmixing)
        self.unmixing, self.weights, self.means = unmixing, weights, sums[:, -1 - len(BENDS) : -1]
        self._volume = np.linalg.slogdet(unmixing)[1]
        # The score's linear part is whatever makes E[ψ y] = 1.
        lines = 1 - sums.diagonal()[:, None]
        self.gradient = sums[:, :size] + lines * (unmixing @ unmixing.T)
        self.gradient.flat[:: size + 1] = 0
        # The Hessian is near blocks [[hᵢⱼ, 1], [1, hⱼᵢ]], where hᵢⱼ = E[ψ′ᵢ yⱼ²]. For independent
        # sources that is E[ψ′ᵢ], their Fisher information, which saves a product.
        own = lines + sums[:, -1:]
        roots = np.sqrt(np.maximum(own, 1))
        self.structure = np.log(roots).sum()
        if by_pairs:
            own = lines + sums[:, padded(size, TILE) :][:, :size]
        least = (own + own.T) / 2 - np.hypot((own - own.T) / 2, 1)
        floor = _LEAST_CURVATURE + _CURVATURE_SHARE * (roots * roots.T - 1)
        floor += abs(self.gradient - self.gradient.T)  # keeps any one pair from turning far
        self._own = own + np.maximum(floor - least, 0)
        self._determinants = self._own * self._own.T - 1

    def loss(self, weights: np.ndarray) -> float:
        """Under the scores with these weights."""
        return float(np.vdot(self.means, weights) - self._volume)

    def solve(self, matrix: np.ndarray) -> np.ndarray:
        """The inverse of the blockwise Hessian, applied."""
        return (self._own.T * matrix - matrix.T) / self._determinants


def maximise(
    panels: Panels,
    some: Panels,
    unmixing: np.ndarray,
    on_pass: Callable[[], object],
    most: float = np.inf,
) -> Separation:
    """Climb for up to `most` passes, fitting the scores to `some` samples as the sources clear."""
    point = Point(panels, unmixing, fit_scores(some, unmixing), False)
    memory: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
    gains: deque[float] = deque(maxlen=_WINDOW)
    rounding, travel = _ROUNDING * len(unmixing), np.zeros_like(unmixing)
    n_passes, refitted, last_length, converged = 1, 0, 0.0, False
    while n_passes < min(most, MAX_PASSES) and not converged:
        step, weights = _direction(point, memory), point.weights
        errors = -panels.n_samples * step * point.gradient
        length = max(errors.mean() / _MEAN_STEP, abs(errors + errors.T).max() / _PAIR_STEP)
        step *= _LONGEST_STEP / max(_LONGEST_STEP, _longest(step))
        unmixing = moved(point.unmixing, step)
        is_near = n_passes <= _QUICK_PASSES and length < _NEAR and length**2 < last_length
        if converged := length < 1 or is_near:
            break
        last_length, travel = length, travel + step
        if n_passes >= _REFIT_GROWTH * refitted and _longest(travel) > _REFIT_MOVE:
            weights, refitted, travel = fit_scores(some, unmixing), n_passes, 0 * travel
        for n_left in reversed(range(_MAX_TRIALS)):
            trial = Point(panels, unmixing, weights, n_passes >= _QUICK_PASSES)
            gain, n_passes = point.loss(point.weights) - trial.loss(point.weights), n_passes + 1
            on_pass()
            if gain > -rounding or not n_left:
                break
            step, weights = step / 3, point.weights
            unmixing = moved(point.unmixing, step)
        change = trial.gradient - point.gradient
        if (curvature := float(np.vdot(step, change))) > 0:
            memory.append((step, change, 1 / curvature))
        point = trial
        gains.append(gain)
        converged = len(gains) == _WINDOW and sum(gains) < _LEAST_GAIN * point.structure + rounding
    evidence = departures(point.means, panels.n_samples)
    return Separation(unmixing, evidence, n_passes, bool(converged))


def moved(unmixing: np.ndarray, step: np.ndarray) -> np.ndarray:
    """(I + E) W, with unit rows."""
    rows = unmixing + step @ unmixing
    return rows / np.sqrt((rows**2).sum(axis=1, keepdims=True))


def _longest(step: np.ndarray) -> float:
    return float((step**2).sum(axis=1).max() ** 0.5)


def _direction(point: Point, memory: Sequence[tuple[np.ndarray, np.ndarray, float]]) -> np.ndarray:
    """The two loops of L-BFGS, around the blockwise Hessian."""
    direction, shares = -point.gradient, []
    for step, change, inverse in reversed(memory):
        shares.append(inverse * np.vdot(step, direction))
        direction -= shares[-1] * change
    direction = point.solve(direction)
    for step, change, inverse in memory:
        direction += (shares.pop() - inverse * np.vdot(change, direction)) * step
    return direction
