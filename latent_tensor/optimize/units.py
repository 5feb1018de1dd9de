"""Search again where the parameters' units turn out to be far from those that were assumed."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from latent_tensor.optimize.convention import Status
from latent_tensor.optimize.objective import Objective, Point

_MOST_GROUPS = 100  # beyond so many parameters, neighbours share a unit
# A unit is 8 times the step that changes f by this share of its level: for a bowl, about all of it.
_SHARE, _STEPS_PER_UNIT = 1 / 64, 8
_RUNGS = 20  # of factors of 4, each way
_ALIKE = 100  # the factor by which a search's steps may be off
_MOST_SEARCHES = 6
_FINEST = 1e-9  # the least unit, as a share of its parameter: steps must outlast its rounding
_ZERO = 1e-9  # of the function's fall


def in_fitting_units(
    search: Callable[[Point], tuple[Point, Status]], objective: Objective, start: Point, tol: float
) -> tuple[Point, Status]:
    """Run `search`, and again from its end while new units give a real gain.

    In wrong units, differences and trial steps miss a slope, and a stall passes for a minimum.
    The caller's units come first because a measured unit can mislead too: this way it does no harm.
    """
    point, status = search(start)
    for _ in range(_MOST_SEARCHES - 1):
        if status not in (Status.CONVERGED, Status.BLOCKED):
            break
        fall = start.value - point.value
        factors = _measure(objective, point, abs(point.value) or _ZERO * fall or 1.0)
        factors = np.maximum(factors, _FINEST * abs(objective.restore(point).x) / objective.units)
        # Where f has fallen to 0 every unit looks small, and steps in proportion to x have served.
        reach = replace(point, x=point.x / factors).size if at_zero(point, start, tol) else 1
        if abs(np.log(factors * reach / point.size)).max() < np.log(_ALIKE):
            break
        start = objective.centre(point, factors)
        point, outcome = search(start)
        slight = max(tol * abs(point.value), 100 * objective.precision * (fall + abs(point.value)))
        if start.value - point.value <= slight and outcome is not Status.STOPPED:
            break
        status = outcome
    return point, status


def at_zero(point: Point, start: Point, tol: float) -> bool:
    """Whether the value is as nothing beside its fall."""
    return abs(point.value) < max(tol, _ZERO) * (start.value - point.value)


def _measure(objective: Objective, point: Point, level: float) -> np.ndarray:
    """Each parameter's unit, as a multiple of its present one; 1 where it has no effect."""
    size = len(point.x)
    factors, rung = np.ones(size), 0
    for group in np.array_split(np.arange(size), min(size, _MOST_GROUPS)):
        step = np.zeros(size)
        step[group] = 1 / _STEPS_PER_UNIT
        if (found := _rung(objective, point, step, _SHARE * level, rung)) is not None:
            factors[group], rung = 4.0**found, found
    return factors


def _rung(
    objective: Objective, point: Point, step: np.ndarray, change: float, rung: int
) -> int | None:
    """The k, sought from `rung`, at which x ± 4ᵏ·step first changes f by more than `change`."""

    def passes(k: int) -> bool:
        values = (objective.value(point.x + sign * 4.0**k * step) for sign in (1, -1))
        return any(abs(value - point.value) > change for value in values)

    if passes(rung):
        return next((k for k in range(rung, -_RUNGS, -1) if not passes(k - 1)), None)
    return next((k for k in range(rung + 1, _RUNGS) if passes(k)), None)
