"""Leave saddles, degenerate ones too, by third derivatives (Anandkumar and Ge 2016)."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from latent_tensor.linalg.seeds import as_generator
from latent_tensor.optimize.convention import (
    Iterations,
    Status,
    as_result,
    check_extras,
    read_limits,
    starting_point,
)
from latent_tensor.optimize.curvature import MOST_PRODUCTS, krylov_spectrum, whole_spectrum
from latent_tensor.optimize.descent import descend, stalled, verdict
from latent_tensor.optimize.objective import Function, Objective, Point
from latent_tensor.optimize.units import in_fitting_units

_STEPS = np.outer(3.0 ** -np.arange(13), [1, -1]).ravel()  # tried along a line, in a point's size
# Curvatures under these shares of the largest count as null, in one search each.
_FLOORS = 1e-7, 1e-4, 1e-2
_POWER_STEPS, _LANCZOS_POWER_STEPS = 6, 2
# A minimum is plainly strict where the least curvature passes this share of the largest, and
# of the change that the third derivative makes to it over the point's size.
_STRICT = 1e-2
_MOST_BLOCKED = 3  # stalls in a row on a slope, after which the gradient is taken to be wrong


def third_order(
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
    random_state: Any = 0,
    **unknown: Any,
) -> OptimizeResult:
    """Find a point with ∇f = 0, ∇²f ⪰ 0, and no third derivative along the null space of ∇²f.

    Takes quasi-Newton steps until they stall, looks for a way on along the least curvature and
    then along the third derivative, and repeats. Call it directly, or pass it as `method` to
    `scipy.optimize.minimize`, whose arguments these are. Bounds and constraints are refused.

    Args:
        tol: Progress has stalled when the value or x changes by less, relatively. 1e-9 by default.
        maxiter: The most steps in all. 15,000 by default.
        random_state: The seed of the random directions.

    Returns:
        SciPy's result, with `n_escapes`: how often a stalled search was set going again.
    """
    check_extras(bounds, constraints, unknown)
    tol, maxiter = read_limits(tol, maxiter)
    objective, rng = Objective(fun, args, jac, hess, hessp), as_generator(random_state)
    iterations = Iterations(callback, objective.restore)
    escapes: list[bool] = []
    search = partial(_search, objective, tol, maxiter, iterations, rng, escapes)
    with np.errstate(all="ignore"):  # trial steps may leave the function's domain
        point, status = in_fitting_units(search, objective, starting_point(objective, x0), tol)
        result = as_result(point, status, objective, iterations.count)
    result.n_escapes = sum(escapes)
    return result


def _search(
    objective: Objective,
    tol: float,
    maxiter: int,
    iterations: Iterations,
    rng: np.random.Generator,
    escapes: list[bool],
    start: Point,
) -> tuple[Point, Status]:
    """Descend and escape in turn, and add to `escapes` whether each try led on."""
    point, status = descend(objective.at, start, tol, maxiter, iterations)
    settled, n_blocked = False, 0
    while status is Status.CONVERGED:
        status = verdict(objective.at, point, tol, objective.precision)
        n_blocked = n_blocked + 1 if status is Status.BLOCKED else 0
        if settled or n_blocked > _MOST_BLOCKED:
            break
        stall, lower = point, _escape(objective, point, start, tol, rng)
        if lower is stall:
            break
        if lower.value == -math.inf or iterations.count >= maxiter:
            status = Status.UNBOUNDED if lower.value == -math.inf else Status.EXHAUSTED
        elif iterations.stops_at(lower):
            point, status = lower, Status.STOPPED
        else:
            step = float(np.linalg.norm(lower.x - stall.x))
            point, status = descend(objective.at, lower, tol, maxiter, iterations, step)
            # Where the least value is 0, every gain is large beside the value itself.
            slight = stall.value - point.value <= tol**2 * (start.value - point.value)
            settled = slight or stalled(stall, point, start, tol)
            escapes.append(not settled)
    return point, status


def _escape(
    objective: Objective, point: Point, start: Point, tol: float, rng: np.random.Generator
) -> Point:
    """The first real gain along a promising direction, or else the lowest point met.

    The paper takes its step from Lipschitz constants, which no caller knows: this tries many.
    """
    lowest, rounding = point, 16 * objective.precision * abs(point.value)
    for direction in _directions(objective, point, rng):
        trials = point.x + np.outer(point.size * _STEPS, direction)
        values = [objective.value(x) for x in trials]
        if min(values) < lowest.value - rounding:
            lowest = min(lowest, objective.at(trials[np.argmin(values)]), key=lambda p: p.value)
            if lowest.value == -math.inf or not stalled(point, lowest, start, tol):
                break
    return lowest


def _directions(
    objective: Objective, point: Point, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """The direction of least curvature, then nearly null ones with a large third derivative.

    A random null direction has a nonzero cubic term if any has. Power steps
    u ← (|H| + floor·I)⁻¹ ∇³f(u, u, ·) then enlarge it.
    """
    size, product = len(point.x), objective.hessian_product(point)
    formed, draw = size <= MOST_PRODUCTS, rng.standard_normal(size)
    spectrum = whole_spectrum(product, size) if formed else krylov_spectrum(product, draw)
    least, largest = spectrum.values[0], abs(spectrum.values).max()
    yield spectrum.vectors[:, 0]

    cubic = np.linalg.norm(objective.third_derivative(point, spectrum.vectors[:, 0]))
    if least > _STRICT * max(largest, cubic * point.size):
        return
    for share in _FLOORS if formed else _FLOORS[:1]:
        floor = share * largest or 1.0
        direction = spectrum.flatten(rng.standard_normal(size) if formed else draw, floor)
        yield direction
        for _ in range(_POWER_STEPS if formed else _LANCZOS_POWER_STEPS):
            pull = objective.third_derivative(point, direction)
            if not 0 < np.linalg.norm(pull) < math.inf:
                break
            direction = (spectrum if formed else krylov_spectrum(product, pull)).flatten(
                pull, floor
            )
        else:
            yield direction
