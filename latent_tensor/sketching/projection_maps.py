"""Random maps from tensors to k numbers, with E‖f(x)‖² = ‖x‖² (Rakhshan and Rabusseau 2020).

Output i is the inner product of x with the i-th of k independent random tensors. The scale is
shared out over their cores: as one number it would overflow at high order.
"""

import math
from collections.abc import Sequence

import numpy as np

from latent_tensor.tensors.format import brief

MAX_NUMBERS = 2**30  # in a map: 8 GiB


def draw_train_map(
    shape: Sequence[int], n_components: int, rank: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """k trains with N(0, 1) cores, times 1/√(k R^(N−1)): a (k, rank, size, rank) array a mode."""
    shapes = part_shapes("tt", shape, n_components, rank)
    cores = [rng.normal(scale=core[-1] ** -0.5, size=core) for core in shapes]
    cores[0] /= n_components**0.5
    return cores


def draw_cp_map(
    shape: Sequence[int], n_components: int, rank: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """k CP tensors with N(0, 1) factors, times 1/√(k R): a (k, rank, size, 1) array a mode."""
    factors = [rng.standard_normal(x) for x in part_shapes("cp", shape, n_components, rank)]
    factors[0] /= (n_components * rank) ** 0.5
    return factors


def draw_gaussian_map(
    shape: Sequence[int], n_components: int, rng: np.random.Generator
) -> np.ndarray:
    """k whole N(0, 1) tensors, times 1/√k, as a (cells, k) matrix."""
    (matrix,) = part_shapes("gaussian", shape, n_components, 1)
    return rng.normal(scale=n_components**-0.5, size=matrix)


def part_shapes(kind: str, shape: Sequence[int], k: int, rank: int) -> list[tuple[int, ...]]:
    """The shapes of a map's arrays. One past the limit is refused, before it is allocated."""
    ranks = [1, *[rank] * (len(shape) - 1), 1]
    shapes: dict[str, list[tuple[int, ...]]] = {
        "tt": [(k, ranks[m], size, ranks[m + 1]) for m, size in enumerate(shape)],
        "cp": [(k, rank, size, 1) for size in shape],
        "gaussian": [(math.prod(shape), k)],
    }
    if sum(map(math.prod, shapes[kind])) > MAX_NUMBERS:
        remedy = "Use kind='tt'" if kind == "gaussian" else "Lower the rank, split long modes"
        raise ValueError(
            f"A {kind} map from shape {brief(tuple(shape))} to {k:,} outputs is past the limit of "
            f"{MAX_NUMBERS:,} numbers. {remedy}, or ask for fewer outputs."
        )
    return shapes[kind]


def variance_bound(kind: str, order: int, n_components: int, rank: int) -> float:
    """The most that the variance of ‖f(x)‖² / ‖x‖² can be; infinite past a float's range."""
    if kind == "gaussian" or order == 1:
        return 2 / n_components
    first, later = (3, 1 + 2 / rank) if kind == "tt" else (1 + 2 / rank, 3)
    with np.errstate(over="ignore"):
        return float(first * np.float64(later) ** (order - 1) - 1) / n_components
