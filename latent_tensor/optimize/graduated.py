"""Gaussian smoothing with continuation (Mobahi 2016)."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.optimize.convention import (
    Iterations,
    Status,
    as_result,
    check_extras,
    read_limits,
    starting_point,
)
from latent_tensor.optimize.descent import descend, verdict
from latent_tensor.optimize.objective import Function, Objective, Point
from latent_tensor.optimize.smoothing import MOST_STEIN_DIMENSIONS, exact_minimum, sampled_minimum
from latent_tensor.optimize.units import at_zero, in_fitting_units

_FIRST_WIDTH = 8  # times the start's size: too wide wastes a stage, too narrow misses the basin
_REACH = 8  # in place of that size, in units that were measured within one basin
_GLANCE_TOL, _GLANCE_STEPS = 1e-4, 100  # of the descent that values a stage's end
_SHORT_STEP = 0.01  # of a width or of 1, to keep a descent in its basin
_FINAL = Status.UNBOUNDED, Status.STOPPED


def continuation(
    fun: Function,
    x0: Any,
    args: Any = (),
    *,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    tol: float | None = None,
    callback: Function | None = None,
    maxiter: int | None = None,
    width: float | None = None,
    n_stages: int = 12,
    smoothed: Function | None = None,
    random_state: Any = 0,
    **unknown: Any,
) -> OptimizeResult:
    """Follow the minimum of E f(x + width·z), z ~ N(0, I), as the width halves, and end on f.

    The result is never above that of the local search from `x0`, which `n_stages=0` gives. Call
    it directly, or pass it as `method` to `scipy.optimize.minimize`, whose arguments these are.
    Bounds and constraints are refused, and Hessians are not used.

    Args:
        tol: A search of f ends when the value or x changes by less, relatively. 1e-9 by default.
        callback: Sees the best point so far after each stage; `nit` counts stages.
        maxiter: The most steps in one search of f. 15,000 by default.
        width: The first standard deviation. By default, 8 times the larger of 1 and the root
            mean square of `x0`.
        n_stages: How many widths.
        smoothed: A closed form `smoothed(x, width, *args)` to use in place of samples. It returns
            the value, or a tuple of the value and the gradient.
        random_state: The seed of the samples.
    """
    check_extras(bounds, constraints, unknown)
    tol, maxiter = read_limits(tol, maxiter)
    n_stages = as_count(n_stages, "n_stages", least=0, most=100)
    if width is not None and not as_tolerance(width, "width"):
        raise ValueError("width must be above 0. For no smoothing, give n_stages=0.")
    if smoothed is not None and not callable(smoothed):
        raise TypeError(f"smoothed must be a function of x and the width, not {smoothed!r:.40}.")
    objective, rng = Objective(fun, args, jac, hess, hessp), as_generator(random_state)
    if np.size(x0) > MOST_STEIN_DIMENSIONS and not (objective.has_gradient or smoothed):
        raise ValueError(f"Over {MOST_STEIN_DIMENSIONS:,} parameters need jac or smoothed.")
    stages = Iterations(callback, objective.restore)
    with np.errstate(all="ignore"):  # samples may leave the function's domain
        origin = starting_point(objective, x0)

        def search(start: Point) -> tuple[Point, Status]:
            size = start.size if start is origin else _REACH
            widths = (width or _FIRST_WIDTH * size) / 2.0 ** np.arange(n_stages)
            # A width or a closed form holds in the caller's units only, and a function that has
            # fallen to 0 is seldom at a merely local minimum.
            if start is not origin and (width or smoothed or at_zero(start, origin, tol)):
                widths = widths[:0]
            return _follow(objective, start, widths, smoothed, tol, maxiter, stages, rng)

        best, status = in_fitting_units(search, objective, origin, tol)
        return as_result(best, status, objective, stages.count)


def _follow(
    objective: Objective,
    start: Point,
    widths: np.ndarray,
    smoothed: Function | None,
    tol: float,
    maxiter: int,
    stages: Iterations,
    rng: np.random.Generator,
) -> tuple[Point, Status]:
    """The better of the local search from `start`, and of that from the best stage's end."""
    best, status = descend(objective.at, start, tol, maxiter)
    rival, path = replace(start, value=np.inf), start.x
    for scale in widths:
        if status in _FINAL:
            break
        # A width that blurs away all detail may lead off, so the best point competes.
        starts = [path] if path is best.x else [path, best.x]
        if smoothed:
            end = exact_minimum(smoothed, objective.args, starts, scale)
        else:
            end = sampled_minimum(objective, starts, scale, rng)
        if end is not None and not any(end is x for x in starts):
            below, outcome = _glance(objective, end, scale, maxiter)
            rival = below if below.value < rival.value else rival
            if below.value < best.value:
                best, status = below, outcome
        path = path if end is None else end
        if stages.stops_at(best):
            status = Status.STOPPED
    # The best glance may yet pass the first search, which had many more steps.
    if np.isfinite(rival.value) and status not in _FINAL:
        rival, outcome = descend(objective.at, rival, tol, maxiter, first_step=_SHORT_STEP)
        if rival.value <= best.value:
            best, status = rival, outcome
    if status is Status.CONVERGED:
        status = verdict(objective.at, best, tol, objective.precision)
    return best, status


def _glance(
    objective: Objective, x: np.ndarray, width: float, maxiter: int
) -> tuple[Point, Status]:
    """Roughly the bottom of the basin of f that holds x."""
    point = objective.at(x)
    if not np.isfinite(point.value):
        return Point(x, np.inf, point.gradient), Status.BLOCKED
    steps, first_step = min(maxiter, _GLANCE_STEPS), _SHORT_STEP * min(width, 1)
    return descend(objective.at, point, _GLANCE_TOL, steps, first_step=first_step)
