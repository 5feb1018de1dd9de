"""Random maps from tensors to k numbers, with E‖f(x)‖² = ‖x‖² (Rakhshan and Rabusseau 2020).

Output i is the inner product of x with the i-th of k independent random tensors. The scale is
shared out over their cores: as one number it would overflow at high order.
"""

from collections.abc import Sequence

import numpy as np

from latent_tensor.tensors.format import check_cells


def draw_train_map(
    shape: Sequence[int], n_components: int, rank: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """k trains with N(0, 1) cores, times 1/√(k R^(N−1)): a (k, rank, size, rank) array a mode."""
    ranks = [1, *[rank] * (len(shape) - 1), 1]
    shapes = [(n_components, ranks[m], size, ranks[m + 1]) for m, size in enumerate(shape)]
    check_cells((sum(k * a * size * b for k, a, size, b in shapes),), "A random map")
    cores = [rng.normal(scale=core[-1] ** -0.5, size=core) for core in shapes]
    cores[0] /= n_components**0.5
    return cores


def draw_cp_map(
    shape: Sequence[int], n_components: int, rank: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """k CP tensors with N(0, 1) factors, times 1/√(k R): a (size, k, rank) array for each mode."""
    check_cells((sum(shape), n_components, rank), "A random map")
    factors = [rng.standard_normal((size, n_components, rank)) for size in shape]
    factors[0] /= (n_components * rank) ** 0.5
    return factors
