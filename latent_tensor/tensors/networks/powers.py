"""Powers of two, held apart from a chain's cores: a product of many leaves a float's range."""

import math
from collections.abc import Sequence

import numpy as np

# Powers come out in multiples of this, so that ordinary cores are left as they are.
_STEP = 128
_ROOM = 900  # the largest power that one core takes back


def split_power(array: np.ndarray) -> tuple[np.ndarray, int]:
    """An array with entries of a safe size, and the power of two by which it was divided."""
    power = _STEP * round(math.frexp(abs(array).max())[1] / _STEP)
    return (np.ldexp(array, -power) if power else array), power


def times_power(number: float, power: int) -> float:
    """number × 2^power, which is infinite past a float's range."""
    with np.errstate(over="ignore"):
        return float(np.ldexp(number, power))


def with_power(cores: Sequence[np.ndarray], power: int, centre: int = -1) -> list[np.ndarray]:
    """The cores times 2^power: the centre alone if it has the room, and else all evenly."""
    cores = list(cores)
    cores[centre], own = split_power(cores[centre])
    power += own
    if abs(power) <= _ROOM:
        cores[centre] = np.ldexp(cores[centre], power) if power else cores[centre]
        return cores
    shares = np.diff([power * m // len(cores) for m in range(len(cores) + 1)])
    with np.errstate(over="ignore"):  # the format's own check names it
        return [np.ldexp(core, share) for core, share in zip(cores, shares, strict=True)]


def levelled(cores: Sequence[np.ndarray]) -> tuple[list[np.ndarray], int]:
    """The chain over a power of two, where what lies left of each bond index has a safe size.

    Each index has a power of its own, since the terms of a sum may hold theirs in different cores.
    """
    if _is_safe(cores):
        return list(cores), 0
    logs, taken, result = np.zeros(len(cores[0])), np.zeros(len(cores[0]), int), []
    for m, core in enumerate(cores):
        largest = abs(core).max(axis=1)
        relative = core / np.where(largest > 0, largest, 1)[:, None]
        with np.errstate(divide="ignore"):
            squares = 2 * np.log2(largest) + np.log2(np.square(relative).sum(axis=1))
        alive = np.isfinite(logs)[:, None, None]
        logs = np.logaddexp2.reduce(2 * logs[:, None] + squares, axis=0) / 2
        logs = logs if m < len(cores) - 1 else np.full(len(logs), logs.max())
        powers = _STEP * np.round(np.where(np.isfinite(logs), logs, 0) / _STEP).astype(int)
        result.append(np.ldexp(core * alive, taken[:, None, None] - powers))
        taken = powers
    return result, int(taken[0])


def _is_safe(cores: Sequence[np.ndarray]) -> bool:
    """Whether no product of neighbouring cores' norms is far from one."""
    norms = np.sqrt([np.vdot(core, core) for core in cores])
    return bool(1e-30 < norms.min() <= norms.max() < 1e30 and abs(np.log2(norms)).sum() < 3 * _STEP)
