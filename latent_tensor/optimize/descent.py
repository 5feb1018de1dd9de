"""The local search: SciPy's L-BFGS-B, freed of the function's units and kept out of NaN."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from latent_tensor.optimize.convention import Iterations, Status
from latent_tensor.optimize.objective import Point

_WINDOW = 3  # iterations over which progress is judged: one alone is often short
_MEMORY = 20  # pairs of steps and gradient changes
_LEG = 1e6  # first steps after which the units are chosen anew: L-BFGS-B caps a step at 1e10
_FAR = 1e40  # times the start's size, beyond which a function is taken to have no minimum


def descend(
    evaluate: Callable[[np.ndarray], Point],
    start: Point,
    tol: float,
    maxiter: int,
    iterations: Iterations | None = None,
    first_step: float = 1.0,
) -> tuple[Point, Status]:
    """Go downhill until progress stalls, or `iterations` has counted `maxiter`."""
    iterations, point = iterations or Iterations(), start
    while point.gradient.any():
        if iterations.count >= maxiter:
            return point, Status.EXHAUSTED
        leg = _Leg(evaluate, point, first_step, tol, maxiter, iterations)
        point, status = leg.run()
        if leg.fell_through or point.size > _FAR * start.size:
            return point, Status.UNBOUNDED
        if status is not None:
            return point, status
        first_step = _length(point.x - leg.start.x)
    return point, Status.CONVERGED


def stalled(before: Point, after: Point, origin: Point, tol: float) -> bool:
    """Whether the value or the place has changed by at most `tol`, relatively.

    The value's scale is capped at its fall from `origin`, so that adding a constant to the
    function does not end a search early.
    """
    scale = min(abs(after.value), origin.value - after.value)
    return before.value - after.value <= tol * scale or bool(
        (abs(after.x - before.x) <= tol * (1 + abs(after.x))).all()
    )


def verdict(
    evaluate: Callable[[np.ndarray], Point], point: Point, tol: float, precision: float
) -> Status:
    """Tell a stationary point from one where a search was merely stuck."""
    slope, step = _length(point.gradient), point.size * max(precision**0.25, tol)
    if slope * step <= max(tol, 100 * precision) * abs(point.value):
        return Status.CONVERGED
    direction = point.gradient / slope
    levels_off = evaluate(point.x - step * direction).gradient @ direction < slope / 2
    return Status.CONVERGED if levels_off else Status.BLOCKED


class _Leg:
    """One run of L-BFGS-B, in units where the first step and the first gradient have length 1."""

    def __init__(
        self,
        evaluate: Callable[[np.ndarray], Point],
        start: Point,
        unit: float,
        tol: float,
        maxiter: int,
        iterations: Iterations,
    ) -> None:
        self.evaluate, self.start, self.unit = evaluate, start, unit
        self.tol, self.maxiter, self.iterations = tol, maxiter, iterations
        self.slope = _length(start.gradient)
        self.accepted = deque([start], maxlen=_WINDOW + 1)
        self.latest = self.lowest = start
        self.status: Status | None = Status.CONVERGED
        self.fell_through = False

    def run(self) -> tuple[Point, Status | None]:
        """The end point, and why it is the last; None if another leg should follow."""
        endless = 2**31 - 1
        options = {"ftol": 0, "gtol": 0, "maxcor": _MEMORY, "maxiter": endless, "maxfun": endless}
        minimize(
            self._scaled,
            np.zeros_like(self.start.x),
            method="L-BFGS-B",
            jac=True,
            callback=self._accept,
            options=options | {"maxls": 40},
        )
        last = self.accepted[-1]
        if self.status is not Status.CONVERGED or stalled(last, self.lowest, self.start, self.tol):
            return last, self.status
        # A line search may pass over a lower point than any that the run then reaches.
        return self.lowest, Status.STOPPED if self.iterations.stops_at(self.lowest) else None

    def _scaled(self, offset: np.ndarray) -> tuple[float, np.ndarray]:
        x = self.start.x + self.unit * offset
        point = self.evaluate(x) if offset.any() else self.start
        value, gradient = point.value, point.gradient
        if not math.isfinite(value):
            # Infinity would end the line search; a wall as steep as the way in shortens it.
            self.fell_through |= value < 0
            last = self.accepted[-1]
            value, gradient = last.value + abs(last.gradient @ (x - last.x)), -last.gradient
        else:
            self.latest = point
            self.lowest = point if value < self.lowest.value else self.lowest
        return value / self.slope / self.unit, gradient / self.slope

    def _accept(self, _: np.ndarray) -> None:
        point = self.latest if self.latest.value <= self.accepted[-1].value else self.lowest
        self.accepted.append(point)
        full = len(self.accepted) > _WINDOW
        if self.iterations.stops_at(point):
            self.status = Status.STOPPED
        elif self.fell_through or (full and stalled(self.accepted[0], point, self.start, self.tol)):
            self.status = Status.CONVERGED
        elif self.iterations.count >= self.maxiter:
            self.status = Status.EXHAUSTED
        elif abs(point.x - self.start.x).max() > _LEG * self.unit:
            self.status = None
        else:
            return
        raise StopIteration


def _length(vector: np.ndarray) -> float:
    """The Euclidean norm, safe from overflow and underflow."""
    return float(np.hypot.reduce(vector, initial=0))
