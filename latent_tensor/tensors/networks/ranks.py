"""The ranks of a train, and a random one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from latent_tensor.linalg.arguments import as_count
from latent_tensor.tensors.format import check_cells


def train_ranks(rank: Any, shape: Sequence[int]) -> tuple[int, ...]:
    """Read one number, order − 1 or order + 1 of them as order + 1 ranks that the shape allows."""
    n_bonds = len(shape) - 1
    several = np.iterable(rank) and not isinstance(rank, str)
    given = [as_count(x, "rank") for x in rank] if several else [as_count(rank, "rank")] * n_bonds
    ranks = [1, *given, 1] if len(given) == n_bonds else given
    if len(ranks) != n_bonds + 2 or ranks[0] != 1 or ranks[-1] != 1:
        raise ValueError(
            f"rank needs one number, one for each of the {n_bonds} bonds, or those between two "
            f"ones; not {rank!r:.80}."
        )
    for m, size in enumerate(shape):
        ranks[m + 1] = min(ranks[m + 1], ranks[m] * int(size))
    for m in reversed(range(len(shape))):
        ranks[m] = min(ranks[m], ranks[m + 1] * int(shape[m]))
    return tuple(ranks)


def random_cores(shape: Sequence[int], rank: Any, rng: np.random.Generator) -> list[np.ndarray]:
    """The Gaussian cores of a train whose expected squared norm is one."""
    ranks = train_ranks(rank, shape)
    shapes = list(zip(ranks, shape, ranks[1:], strict=False))
    check_cells(max(shapes, key=math.prod), "A core")
    return [rng.standard_normal(x) / math.sqrt(x[1] * x[2]) for x in shapes]
