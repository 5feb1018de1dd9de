"""Low ranks at which alternating fits meet a tolerance."""

from collections.abc import Callable, Sequence

import numpy as np

from latent_tensor.decompose.trains.sweeps import Cores, resized
from latent_tensor.tensors.networks.gauge import shift_right
from latent_tensor.tensors.networks.ranks import train_ranks

# From cores to better ones and their squared relative error. All have their centre at the start.
Refine = Callable[[Cores], tuple[Cores, float]]


def adapt_ranks(
    refine: Refine,
    cores: Cores,
    most: Sequence[int],
    goal: float,
    weight: float,
    rng: np.random.Generator,
) -> tuple[Cores, float]:
    """Grow ranks until the loss is at most `goal`, then spend what is left of that on cutting them.

    `weight` is the tensor's squared norm.
    """
    shape, (cores, loss) = [core.shape[1] for core in cores], refine(cores)
    while loss > goal:
        now = np.array([*map(len, cores), 1])
        ranks = train_ranks(np.minimum(now + 1 + now // 2, most), shape)
        if ranks == tuple(now):
            return cores, loss
        cores, loss = refine(resized(cores, ranks, rng))
    while (ranks := _trimmed(cores, (goal - loss) * weight)) != (*map(len, cores), 1):
        smaller, its_loss = refine(resized(cores, ranks, rng))
        if its_loss > goal:
            break
        cores, loss = smaller, its_loss
    return cores, loss


def _trimmed(cores: Cores, allowed: float) -> tuple[int, ...]:
    """Drop the directions with the least weight for each number saved, up to a weight in all."""
    cores, shape, weights = list(cores), [core.shape[1] for core in cores], [[1.0]]
    for mode in range(len(cores) - 1):
        matrix = cores[mode].reshape(-1, cores[mode].shape[2])
        weights.append((np.linalg.svd(matrix, compute_uv=False) ** 2).tolist())
        shift_right(cores, mode)
    weights.append([1.0])

    def price(bond: int) -> float:
        saved = len(weights[bond - 1]) * shape[bond - 1] + shape[bond] * len(weights[bond + 1])
        return weights[bond][-1] / saved

    while bonds := [m for m, kept in enumerate(weights) if len(kept) > 1 and kept[-1] <= allowed]:
        allowed -= weights[min(bonds, key=price)].pop()
    return train_ranks(list(map(len, weights)), shape)
