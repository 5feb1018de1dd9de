"""The caller's function: checked, counted, and given the derivatives that it lacks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Function = Callable[..., Any]
_DIFFERENCES = "2-point", "3-point", "cs"  # SciPy's ways to ask for differences


@dataclass(frozen=True)
class Point:
    """A place with the function's value and gradient. Where either fails, the value is +∞."""

    x: np.ndarray
    value: float
    gradient: np.ndarray

    @property
    def size(self) -> float:
        """The unit of steps from here: the coordinates' root mean square, and at least 1."""
        return max(1.0, float(np.linalg.norm(self.x)) / math.sqrt(len(self.x)))


class Objective:
    """`fun(x, *args)` with `jac`, `hess` and `hessp` as `scipy.optimize.minimize` takes them.

    Attributes:
        origin, units: A point's x stands for the caller's parameters origin + units·x.
        has_gradient: Whether the gradient is the caller's.
        precision: The relative rounding of the coarsest floats that the caller has returned.
    """

    def __init__(
        self, fun: Function, args: Any = (), jac: Any = None, hess: Any = None, hessp: Any = None
    ) -> None:
        if not callable(fun):
            raise TypeError(f"fun must be a function of x, not {fun!r:.40}.")
        self._fun, self.args = fun, args if isinstance(args, tuple) else (args,)
        self._paired = jac is True
        self._jac = None if self._paired else _derivative(jac, "jac")
        self._hess, self._hessp = _derivative(hess, "hess"), _derivative(hessp, "hessp")
        self.has_gradient = self._paired or self._jac is not None
        self.precision = float(np.finfo(np.float64).eps)
        self.origin: Any = 0.0
        self.units: Any = 1.0
        self.nfev = self.njev = self.nhev = 0

    def restore(self, point: Point) -> Point:
        """A copy in the caller's units."""
        return Point(self._given(point.x), point.value, point.gradient / self.units)

    def centre(self, point: Point, factors: np.ndarray) -> Point:
        """Move the origin to a point, multiply the units, and give that point anew."""
        self.origin, self.units = self._given(point.x), self.units * factors
        moved = Point(np.zeros_like(point.x), point.value, point.gradient * factors)
        # Differences in the new units give a better gradient, unless they leave the domain.
        return min(self.at(moved.x), moved, key=lambda point: point.value)

    def value(self, x: np.ndarray) -> float:
        """f(x), with +∞ for NaN."""
        return self._call(x)[0]

    def at(self, x: np.ndarray) -> Point:
        """f(x) and ∇f(x)."""
        value, gradient = self._call(x)
        if not math.isfinite(value):
            return Point(x, value, np.full_like(x, np.nan))
        self.njev += not self._paired
        if self.has_gradient:
            gradient = self._jac(self._given(x), *self.args) if self._jac else gradient
            gradient = self.units * self._floats(gradient, len(x), "The gradient")
        else:
            gradient = self._slopes(x, value)
        return Point(x, value if np.isfinite(gradient).all() else math.inf, gradient)

    def hessian_product(self, point: Point) -> Callable[[np.ndarray], np.ndarray]:
        """The map u → ∇²f·u, for unit vectors."""
        x, size, units = point.x, len(point.x), self.units
        if self._hess:
            self.nhev += 1
            matrix = self._hess(self._given(x), *self.args)
            if size == 1 or not hasattr(matrix, "shape"):
                matrix = np.atleast_2d(matrix @ np.eye(1) if hasattr(matrix, "nnz") else matrix)
            if matrix.shape != (size, size):
                raise ValueError(f"hess must return shape {size, size}, not {matrix.shape}.")
            return lambda u: units * self._floats(matrix @ (units * u), size, "hess")
        # Differences of differences need a longer step to rise above rounding.
        step = point.size * self.precision ** (0.45 if self.has_gradient else 0.25)

        def product(u: np.ndarray) -> np.ndarray:
            if not self._hessp:
                return (self.at(x + step * u).gradient - point.gradient) / step
            self.nhev += 1
            return units * self._floats(
                self._hessp(self._given(x), u * units, *self.args), size, "hessp"
            )

        return product

    def third_derivative(self, point: Point, u: np.ndarray) -> np.ndarray:
        """∇³f(u, u, ·) for a unit vector, from two gradients."""
        step = point.size * self.precision**0.2
        ahead, behind = self.at(point.x + step * u), self.at(point.x - step * u)
        return (ahead.gradient + behind.gradient - 2 * point.gradient) / step**2

    def _given(self, x: np.ndarray) -> np.ndarray:
        return self.origin + self.units * x

    def _call(self, x: np.ndarray) -> tuple[float, Any]:
        self.nfev += 1
        self.njev += self._paired
        try:
            value, gradient = self._fun(self._given(x), *self.args), None
        except OverflowError:  # `math` raises where NumPy gives infinity
            return math.inf, None
        if self._paired:
            if not isinstance(value, tuple | list) or len(value) != 2:
                raise ValueError("With jac=True, fun must return the value and the gradient.")
            value, gradient = value
        if not isinstance(value, float):
            value = self._floats(value, 1, "The value of fun")[0]
        return math.inf if math.isnan(value) else float(value), gradient

    def _slopes(self, x: np.ndarray, value: float) -> np.ndarray:
        """Central differences, or one-sided ones at the edge of the function's domain."""
        slopes, moved = np.empty_like(x), x.copy()
        for i, step in enumerate(self.precision ** (1 / 3) * np.maximum(1, abs(x))):
            moved[i] = x[i] + step
            ahead = self.value(moved) - value
            moved[i] = x[i] - step
            behind = value - self.value(moved)
            moved[i] = x[i]
            rises = [rise for rise in (ahead, behind) if math.isfinite(rise)]
            slopes[i] = sum(rises) / (len(rises) * step) if rises else math.nan
        return slopes

    def _floats(self, returned: Any, size: int, what: str) -> np.ndarray:
        array = np.asarray(returned)
        if array.size != size or array.dtype.kind not in "biuf":
            raise ValueError(
                f"{what} must hold {size} real number{'s' * (size > 1)}, not {returned!r:.60}."
            )
        if array.dtype.kind == "f" and array.itemsize < 8:
            self.precision = max(self.precision, float(np.finfo(array.dtype).eps))
        return array.astype(np.float64).ravel()


def _derivative(given: Any, name: str) -> Function | None:
    if callable(given):
        return given
    if given is None or given is False or (isinstance(given, str) and given in _DIFFERENCES):
        return None
    raise TypeError(f"{name} must be a function, or None for differences; not {given!r:.40}.")
