"""The score functions of any smooth density, by differences along each vector."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from latent_tensor.moments.scores import Score, Sums
from latent_tensor.tensors.algebra import finite

Function: TypeAlias = Callable[[np.ndarray], Any]

# As shares of the scale: the step along a vector, and that of a gradient from the log density.
_STEP, _GRADIENT_STEP = 0.02, 1e-3
_BLOCK = 2**18  # numbers in a call of the user's function


class DensityScore(Score):
    """Scores of a density that is smooth and positive everywhere. Give one of its two functions.

    Args:
        log_density: From points (samples, d) to log p, (samples,), up to a constant.
        gradient: From points to ∇ log p, (samples, d). It takes 4d times fewer calls.
        scale: A length over which the density changes shape: one number, or one for each feature.
            By default each column's deviation, and 1 where that is zero.
    """

    def __init__(
        self,
        log_density: Function | None = None,
        *,
        gradient: Function | None = None,
        scale: Any = None,
    ) -> None:
        if not callable(log_density if gradient is None else gradient):
            raise ValueError("Give log_density or gradient, as a function of (samples, d) points.")
        self._log_density, self._gradient = log_density, gradient
        self._scale = None if scale is None else finite(scale, "The scale").copy()
        if self._scale is not None:
            if self._scale.ndim > 1 or not (self._scale > 0).all():
                raise ValueError("The scale must be a positive number, or one for each feature.")
            self.dimension = len(self._scale) if self._scale.ndim else None

    def _sums(self, rows: np.ndarray, weights: np.ndarray, order: int) -> Iterator[Sums]:
        scale = (rows - rows[0]).std(axis=0) if self._scale is None else self._scale
        scale = np.broadcast_to(np.where(scale > 0, scale, 1), rows.shape[1])
        step = 1 + _BLOCK // rows.shape[1]
        for at in range(0, len(rows), step):
            some = partial(self._along, rows[at : at + step], weights[at : at + step], scale, order)
            yield partial(np.apply_along_axis, some, 0)

    def _along(
        self, rows: np.ndarray, weights: np.ndarray, scale: np.ndarray, order: int, v: np.ndarray
    ) -> np.ndarray:
        """Σ y Sₘ(I, v, …, v), from the series in t of ∇p(x + t v) / p(x)."""
        if order > 1 and not v.any():  # differences would give their rounding, in any units
            return np.zeros(len(v))
        step = _STEP / (np.linalg.norm(v / scale) or 1)
        places = np.arange(-3.0, 4) if order > 1 else np.zeros(1)
        gradients = [self._slopes(rows + place * step * v, scale) for place in places]
        # The Taylor coefficients of ∇ log p, of the slope of log p along v, and of p itself.
        series = np.tensordot(np.linalg.inv(np.vander(places, increasing=True)), gradients, 1)
        slopes, density = series[:order] @ (step * v), [weights]
        for n in range(1, order):
            density.append((slopes[:n] * density[::-1]).mean(axis=0))
        total = sum(density[order - 1 - j] @ series[j] for j in range(order))
        return (-1) ** order * math.factorial(order - 1) / step ** (order - 1) * total

    def _slopes(self, points: np.ndarray, scale: np.ndarray) -> np.ndarray:
        if self._gradient is not None:
            return _checked(self._gradient(points), points.shape, "gradient")
        log_density: Any = self._log_density
        slopes = np.zeros(points.shape)
        for j, step in enumerate(_GRADIENT_STEP * scale):
            for place, weight in ((-2, 1), (-1, -8), (1, 8), (2, -1)):
                moved = points.copy()
                moved[:, j] += place * step
                logs = _checked(log_density(moved), points.shape[:1], "log_density")
                slopes[:, j] += weight / (12 * step) * logs
        return slopes


def _checked(result: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    values = np.atleast_1d(np.asarray(result, float))
    if values.shape != shape:
        raise ValueError(f"{name} must return the shape {shape}, not {values.shape}.")
    if not np.isfinite(values).all():
        raise ValueError(
            f"{name} is not finite near a sample. Score functions need a density that is smooth "
            "and positive everywhere."
        )
    return values
