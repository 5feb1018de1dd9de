"""The front door of the hierarchical Tucker decomposition."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from latent_tensor.decompose.multilinear.fit import tucker
from latent_tensor.decompose.multilinear.tree_svd import TreeSweep, tidied
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors import SparseTensor, implicit
from latent_tensor.tensors.networks.base import Network
from latent_tensor.tensors.networks.tree import HierarchicalTucker, Tree
from latent_tensor.tensors.target import Target, as_target

_SMALL_CELLS = 2**23  # a sparse or factored tensor this small is formed


def hierarchical_tucker(
    tensor: Any,
    rank: int | Mapping[Any, int] | None = None,
    *,
    tol: float | None = None,
    tree: Any = None,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = -1,
) -> HierarchicalTucker:
    """Write a tensor as a tree of orthonormal bases: one for each mode and each group of modes.

    A large tensor that is sparse, factored or implicit gets its leaves from `tucker`, and is never
    formed. A network is formed.

    Args:
        tensor: An array, a sparse one, any format or any `Contractible`, with no missing entry.
        rank: The most to keep for every group, or a mapping like the result's `rank`. It is
            clipped to what the shape allows.
        tol: The relative error to stay within. `converged` is False if `rank` is too low for it.
        tree: Nested tuples of modes, such as ((0, 2), (1, 3)). By default it is balanced.
        random_state: The seed of the random subspaces.
        n_jobs: Threads. The result does not depend on their number.
    """
    if rank is None and tol is None:
        raise ValueError("Give a rank, or a relative error tol to stay within, or both.")
    tol, rng = None if tol is None else min(as_tolerance(tol), 1), as_generator(random_state)
    with open_cpu(n_jobs) as device:
        given = as_target(tensor).complete()
        order, layout = len(given.shape), Tree.of(tree, len(given.shape))
        ranks, target, leaves = _as_ranks(rank, layout), _formed(tensor, given), None
        if target is None:
            share, most = tol and tol * (order / len(layout.walk)) ** 0.5, ranks and ranks[:order]
            leaves = tucker(tensor, most, tol=share, random_state=rng, n_jobs=n_jobs)
            target = as_target(leaves.core)
        array = np.ascontiguousarray(target.tensor.transpose(layout.modes[-1]))
        sweep = TreeSweep(array, target.norm, leaves.error**2 if leaves else 0, layout, rng, device)
        cores, lost = sweep.fit(ranks, tol)
        if leaves:
            cores[:order] = map(np.matmul, leaves.factors, cores[:order])
        *cores, root = tidied(cores, layout)
    return HierarchicalTucker(
        [*cores, root[..., 0] * target.scale],
        layout.nested,
        labels=given.labels,
        history=() if math.isnan(lost) else (lost**0.5,),
        converged=sweep.is_within(lost, tol),
    )


def _formed(tensor: Any, target: Target) -> Target | None:
    """The data as an array, unless they are better left as they are."""
    if isinstance(target.tensor, np.ndarray):
        return target
    if not isinstance(tensor, Network) and math.prod(target.shape) > _SMALL_CELLS:
        return None
    if isinstance(target.tensor, SparseTensor):
        return Target(target.tensor.to_dense(), target.norm, target.scale)
    return as_target((tensor if hasattr(tensor, "to_dense") else implicit(tensor)).to_dense())


def _as_ranks(rank: Any, tree: Tree) -> list[int] | None:
    """For each node but the root."""
    groups = tree.modes[:-1]
    if not isinstance(rank, Mapping):
        return None if rank is None else [as_count(rank, "rank")] * len(groups)
    given = {frozenset(np.ravel(modes).tolist()): size for modes, size in rank.items()}
    if len(rank) != len(groups) or set(given) != set(map(frozenset, groups)):
        raise ValueError(f"rank needs one number, or one for each of the groups {groups!s:.300}.")
    return [as_count(given[frozenset(modes)], "rank") for modes in groups]
