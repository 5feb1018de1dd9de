"""Checks of the numbers that every method takes."""

import math
import numbers
from typing import Any


def as_count(value: Any, name: str, least: int = 1, most: float = math.inf) -> int:
    """A whole number in a range, or an error that names the parameter."""
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if whole and least <= int(value) <= most:
        return int(value)
    limit = "up" if most == math.inf else f"to {most:,}"
    raise ValueError(f"{name} must be a whole number from {least} {limit}, not {value!r:.40}.")


def as_tolerance(value: Any, name: str = "tol") -> float:
    """A relative tolerance."""
    if isinstance(value, numbers.Real) and 0 <= float(value) < math.inf:
        return float(value)
    raise ValueError(f"{name} must be a number from 0 up, not {value!r:.40}.")


def as_shape(shape: Any, least: int = 1) -> tuple[int, ...]:
    """The sizes of one mode or more."""
    if isinstance(shape, str) or not hasattr(shape, "__len__") or len(shape) == 0:
        raise ValueError(f"shape must list the size of one mode or more, not {shape!r:.40}.")
    return tuple(as_count(size, "The size of a mode", least, 2**63 - 1) for size in shape)
