"""Tensor networks with a planted structure."""

from collections.abc import Mapping, Sequence

import numpy as np

from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors.format import check_cells
from latent_tensor.tensors.networks.general import TensorNetwork


def make_network(
    shape: Sequence[int],
    edges: Mapping[tuple[int, ...], int],
    *,
    random_state: int | np.random.Generator | None = 0,
) -> TensorNetwork:
    """Draw standard Gaussian cores. Core m holds mode m, and higher numbers are internal cores.

    Args:
        edges: The rank of the bond between each pair of cores, or among three or more.
    """
    axes: list[dict[int | str, int]] = [
        {m: as_count(size, "A mode's size")} for m, size in enumerate(shape)
    ]
    if not isinstance(edges, Mapping) or not all(isinstance(ends, tuple) for ends in edges):
        raise ValueError(f"edges must map tuples of cores to ranks, not be {edges!r:.60}.")
    internal = {core for ends in edges for core in ends} - set(range(len(axes)))
    axes += [{} for _ in internal]
    for ends, rank in edges.items():
        cores = sorted({as_count(core, "A core's number", 0, len(axes) - 1) for core in ends})
        bond = "-".join(map(str, cores))
        if len(cores) < max(2, len(ends)) or bond in axes[cores[0]]:
            raise ValueError(f"The edge {ends} must join different cores, and be given once.")
        for core in cores:
            axes[core][bond] = as_count(rank, "A rank")
    for sizes in axes:
        check_cells(tuple(sizes.values()), "A core")
    rng = as_generator(random_state)
    arrays = [rng.standard_normal(tuple(sizes.values())) for sizes in axes]
    return TensorNetwork(arrays, [tuple(sizes) for sizes in axes])
