"""Minimise F(x) = E f(x + width·z), z ~ N(0, I), on samples that are fixed for one width.

There are two estimates of ∇F. The mean of gradients needs few samples in any dimension, but keeps
a share of every ripple of f, however wide the Gaussian. Stein's, E f(x + width·z) z / width, needs
more samples than dimensions, and its noise falls as the width grows.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from latent_tensor.optimize.descent import descend
from latent_tensor.optimize.objective import Function, Objective, Point

_GRADIENT_PAIRS = 4
_PAIRS_PER_DIMENSION, _FEWEST_PAIRS = 8, 32  # of Stein's estimate
MOST_STEIN_DIMENSIONS = 1000  # where its samples take 64 MB
_MOST_RUGGED_DIMENSIONS = 100  # beyond which a caller's gradient is always preferred
# width²·Var ∇f / Var f is about the degree of f as a polynomial over the Gaussian.
_RUGGED_DEGREE = 6
# A stage only has to stay in the next's basin.
_STAGE_TOL, _STAGE_STEPS, _STEIN_STEPS = 1e-3, 30, 12


def sampled_minimum(
    objective: Objective, starts: list[np.ndarray], width: float, rng: np.random.Generator
) -> np.ndarray | None:
    """Descend F from the best of `starts`. None where f is not finite at the samples."""
    size = len(starts[0])
    if objective.has_gradient:
        shifts = width * rng.standard_normal((_GRADIENT_PAIRS, size))
        if size > _MOST_RUGGED_DIMENSIONS or not _is_rugged(objective, starts[-1], shifts, width):
            return _descended(
                partial(_mean, objective, np.vstack([shifts, -shifts])), starts, width
            )
    n_pairs = max(_FEWEST_PAIRS, _PAIRS_PER_DIMENSION * size)
    # Orthogonal columns make the estimate exact for a quadratic.
    normals = math.sqrt(n_pairs) * np.linalg.qr(rng.standard_normal((n_pairs, size)))[0]
    return _secant_descent(partial(_stein, objective, normals, width), starts, width)


def exact_minimum(
    smoothed: Function, args: tuple, starts: list[np.ndarray], width: float
) -> np.ndarray | None:
    """The same for a closed form `smoothed(x, width, *args)`, which may add its gradient."""
    paired = isinstance(smoothed(starts[0].copy(), width, *args), tuple)
    return _descended(Objective(smoothed, (width, *args), paired).at, starts, width)


def _descended(evaluate: Function, starts: list[np.ndarray], width: float) -> np.ndarray | None:
    start = min(map(evaluate, starts), key=lambda point: point.value)
    if not math.isfinite(start.value):
        return None
    return descend(evaluate, start, _STAGE_TOL, _STAGE_STEPS, first_step=width)[0].x


def _mean(objective: Objective, shifts: np.ndarray, x: np.ndarray) -> Point:
    points = [objective.at(x + shift) for shift in shifts]
    value = sum(point.value for point in points) / len(points)
    gradient = np.mean([point.gradient for point in points], axis=0)
    return Point(x, value if math.isfinite(value) else math.inf, gradient)


def _is_rugged(objective: Objective, x: np.ndarray, shifts: np.ndarray, width: float) -> bool:
    """Whether gradients vary far more than the values' differences account for.

    Opposite samples cancel the quadratic part of f from both. About one of their own minima they
    would cancel the ripples too, so the centre is moved a little.
    """
    x = x + 0.05 * shifts.mean(axis=0)
    pairs = [(objective.at(x + shift), objective.at(x - shift)) for shift in shifts]
    gradients = np.var([a.gradient + b.gradient for a, b in pairs], axis=0, ddof=1).sum()
    values = np.mean(np.square([a.value - b.value for a, b in pairs]))
    return bool(width**2 * gradients > _RUGGED_DEGREE * values)


@dataclass(frozen=True)
class _Estimate(Point):
    """F and ∇F, with the squared length that the gradient would have by chance."""

    noise: float

    def stands_out(self, deviations: float) -> bool:
        bar = 1 + deviations * math.sqrt(2 / len(self.x))  # of χ² over its degrees of freedom
        return bool(self.gradient @ self.gradient > bar * self.noise)


def _stein(objective: Objective, normals: np.ndarray, width: float, x: np.ndarray) -> _Estimate:
    n_pairs, size = normals.shape
    values = np.empty((n_pairs, 2))
    for pair, normal in zip(values, normals, strict=True):
        pair[:] = objective.value(x + width * normal), objective.value(x - width * normal)
        if not math.isfinite(pair[0] + pair[1]):
            return _Estimate(x, math.inf, np.zeros(size), math.inf)
    slopes = (values[:, 0] - values[:, 1]) / (2 * width)
    gradient = slopes @ normals / n_pairs
    variance = np.square(slopes - normals @ gradient).sum() / (n_pairs - size)
    return _Estimate(x, values.mean(), gradient, variance * size / n_pairs)


def _secant_descent(
    estimate: Function, starts: list[np.ndarray], width: float
) -> np.ndarray | None:
    """Barzilai–Borwein steps until the gradient is lost in its noise.

    They need no line search, which would read the ripples that remain in the mean of values.
    """
    here = min(map(estimate, starts), key=lambda point: point.value)
    if not math.isfinite(here.value):
        return None
    if not here.stands_out(2):
        return here.x
    length = width
    for _ in range(_STEIN_STEPS):
        step = -length * here.gradient / np.linalg.norm(here.gradient)
        there = estimate(here.x + step)
        if not math.isfinite(there.value):
            break
        curvature = (there.gradient - here.gradient) @ step / length**2
        here, slope = there, np.linalg.norm(there.gradient)
        length = min(3 * length, slope / curvature if curvature > 0 else math.inf)
        if not here.stands_out(0) or length < _STAGE_TOL * width:
            break
    return here.x
