"""What `scipy.optimize.minimize` hands to a method, and what it expects back."""

import copy
import inspect
import math
import warnings
from enum import IntEnum
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, OptimizeWarning

from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.optimize.objective import Function, Objective, Point

# A little under the relative tolerance of SciPy's L-BFGS-B, and its limit on iterations.
_TOLERANCE, _ITERATIONS = 1e-9, 15_000


class Status(IntEnum):
    """Why a search ended. The numbers are those of SciPy's BFGS, where it has one."""

    CONVERGED = 0
    EXHAUSTED = 1
    BLOCKED = 2
    UNBOUNDED = 4
    STOPPED = 99


_MESSAGES = {
    Status.CONVERGED: "Converged: no lower point was found.",
    Status.EXHAUSTED: "Reached maxiter while the function was still falling.",
    Status.BLOCKED: "The gradient points downhill, but no step lowers the function. Check that jac "
    "matches fun, and that fun is smooth and finite near x.",
    Status.UNBOUNDED: "The function appears to fall without bound.",
    Status.STOPPED: "The callback raised StopIteration.",
}


def starting_point(objective: Objective, x0: Any) -> Point:
    """Evaluate a copy of `x0`, where the function must be finite."""
    x = np.atleast_1d(x0)
    if x.ndim != 1 or not x.size or x.dtype.kind not in "biuf" or not np.isfinite(x).all():
        raise ValueError(f"x0 must be a number or a vector of finite numbers, not {x0!r:.60}.")
    point = objective.at(x.astype(np.float64))
    if not math.isfinite(point.value):
        raise ValueError("fun or its gradient is not finite at x0. Start from another point.")
    return point


def read_limits(tol: Any, maxiter: Any) -> tuple[float, int]:
    """Check both, taking None for the default and a float such as 1e4 for a count."""
    if isinstance(maxiter, float) and maxiter.is_integer():
        maxiter = int(maxiter)
    return (
        _TOLERANCE if tol is None else as_tolerance(tol),
        _ITERATIONS if maxiter is None else as_count(maxiter, "maxiter", least=0),
    )


def check_extras(bounds: Any, constraints: Any, unknown: dict[str, Any]) -> None:
    """Refuse what would change the answer, and warn of other options as SciPy does."""
    if bounds is not None or constraints:
        raise ValueError(
            "This method takes no bounds or constraints. Change variables (exp keeps one "
            "positive), or use SciPy's L-BFGS-B or trust-constr."
        )
    if names := [
        name for name, value in unknown.items() if value is not None and value is not False
    ]:
        warnings.warn(f"Unknown solver options: {', '.join(names)}", OptimizeWarning, stacklevel=3)


class Iterations:
    """Counts iterations, and shows each to a callback of either of SciPy's signatures."""

    def __init__(self, callback: Function | None = None, restore: Function = copy.deepcopy) -> None:
        self.count, self._callback, self._restore = 0, callback, restore
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function, not {callback!r:.40}.")
        try:
            names = set(inspect.signature(callback).parameters) if callback else set()
        except ValueError:  # some built-ins have no signature
            names = set()
        self._wants_result = names == {"intermediate_result"}

    def stops_at(self, point: Point) -> bool:
        """Count one, and say whether the callback asks to stop."""
        self.count += 1
        try:
            if self._callback and self._wants_result:
                result = OptimizeResult(x=self._restore(point).x, fun=point.value, nit=self.count)
                self._callback(intermediate_result=result)
            elif self._callback:
                self._callback(self._restore(point).x)
        except StopIteration:
            return True
        return False


def as_result(point: Point, status: Status, objective: Objective, nit: int) -> OptimizeResult:
    """The fields that SciPy's gradient methods return."""
    point = objective.restore(point)
    return OptimizeResult(
        x=point.x,
        fun=point.value,
        jac=point.gradient,
        success=status is Status.CONVERGED,
        status=int(status),
        message=_MESSAGES[status],
        nit=nit,
        nfev=objective.nfev,
        njev=objective.njev,
        nhev=objective.nhev,
    )
