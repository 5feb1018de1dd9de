"""Moves of a train's centre, which every sweep is made of. They replace items of a list of cores.

A core is left-orthogonal if its (rank · size, rank) matrix has orthonormal columns, and
right-orthogonal if its (rank, size · rank) matrix has orthonormal rows. Where all cores are so on
their side of a centre, that core has the train's norm, and truncating it truncates the train.
"""

from collections.abc import Sequence

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.slabs import times
from latent_tensor.linalg.truncation import orthonormalise, truncate
from latent_tensor.tensors.networks.powers import levelled, split_power

_SMALL = 2**15  # cells of a core for which neither threads nor our kernels pay


def shift_right(
    cores: list[np.ndarray],
    m: int,
    *,
    rank: int | None = None,
    allowed: float | None = None,
    device: Cpu | None = None,
) -> float:
    """Make core m left-orthogonal, at the cost of core m + 1. Returns the weight discarded.

    Given `rank` or `allowed`, the bond is cut by `linalg.truncation.choose_rank`.
    """
    before, size, after = cores[m].shape
    basis, carried, discarded = _split(cores[m].reshape(-1, after), rank, allowed, device)
    cores[m], cores[m + 1] = basis.reshape(before, size, -1), from_left(carried, cores[m + 1])
    return discarded


def shift_left(
    cores: list[np.ndarray],
    m: int,
    *,
    rank: int | None = None,
    allowed: float | None = None,
    device: Cpu | None = None,
) -> float:
    """Make core m right-orthogonal, at the cost of core m − 1. Else as `shift_right`."""
    before, size, after = cores[m].shape
    basis, carried, discarded = _split(cores[m].reshape(before, -1).T, rank, allowed, device)
    cores[m] = np.ascontiguousarray(basis.T).reshape(-1, size, after)
    cores[m - 1] = from_right(cores[m - 1], carried.T)
    return discarded


def centred(cores: Sequence[np.ndarray], centre: int) -> tuple[list[np.ndarray], int]:
    """The canonical cores of the train over a power of two, and that power."""
    moved, power = levelled(cores)
    steps = [(shift_right, m, m + 1) for m in range(centre)]
    steps += [(shift_left, m, m - 1) for m in range(len(moved) - 1, centre, -1)]
    for shift, m, neighbour in steps:
        shift(moved, m)
        moved[neighbour], own = split_power(moved[neighbour])
        power += own
    return moved, power


def oriented(cores: list[np.ndarray]) -> list[np.ndarray]:
    """The same train, where each column of every core but the last has a positive largest entry.

    The cores are overwritten, since copies cost a fifth of a large rounding.
    """
    before = np.ones((1, 1))
    for core in cores[:-1]:
        ends = before * np.array([core.max(axis=1), core.min(axis=1)])
        after = np.where(ends.max(axis=(0, 1)) < -ends.min(axis=(0, 1)), -1.0, 1.0)
        core *= (before * after)[:, None]
        before = after[:, None]
    cores[-1] *= before[:, None]
    return cores


def from_left(matrix: np.ndarray, core: np.ndarray, device: Cpu | None = None) -> np.ndarray:
    """matrix @ core[:, i] for each i."""
    rows = core.reshape(len(core), -1)
    rows = times(matrix, rows[None], device) if device and rows.size > _SMALL else matrix @ rows
    return rows.reshape(-1, *core.shape[1:])


def from_right(core: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """core[:, i] @ matrix for each i."""
    return (core.reshape(-1, len(matrix)) @ matrix).reshape(*core.shape[:-1], -1)


def _split(
    matrix: np.ndarray, rank: int | None, allowed: float | None, device: Cpu | None
) -> tuple[np.ndarray, np.ndarray, float]:
    if rank is None and allowed is None:
        return *orthonormalise(matrix), 0.0
    cut = truncate(matrix, rank=rank, allowed=allowed, device=device)
    return cut.basis, cut.core, cut.discarded
