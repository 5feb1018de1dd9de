"""`tensor_ring`: the fit of a network whose structure is a ring."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from latent_tensor.decompose.networks.fitting import Fit, Stop, fit, polish
from latent_tensor.decompose.networks.growth import Grower, filled, grown
from latent_tensor.decompose.networks.objective import Objective, scaled
from latent_tensor.decompose.networks.web import Web, as_web, bond
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors import TensorRing
from latent_tensor.tensors.format import check_cells
from latent_tensor.tensors.networks.pairs import Node
from latent_tensor.tensors.target import as_target

_EXACT = 1e-26  # the loss that rounding leaves
_STAGE_SWEEPS, _STAGE_GRADIENTS, _STAGE_TOLERANCE = 3, 100, 4e-3
# Up to so many cells, new indices are aimed at the error. Above, that costs more than it gains.
_MOST_AIMED = 2**17
# Planted rings settle within these steps, or else were stuck. With gaps, starts are dear.
_N_RETRIES, _TRIAL_SWEEPS, _TRIAL_GRADIENTS, _MOST_RETRIED = 3, 40, 60, 2**15
_FITTED = 1e-16  # a loss that no other start needs to beat


def tensor_ring(
    tensor: Any,
    rank: int | Sequence[int],
    *,
    unlisted: str = "zero",
    max_iter: int = 500,
    tol: float = 1e-6,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = -1,
) -> TensorRing:
    """Fit T[i, j, …] ≈ trace(G₀[:, i] G₁[:, j] …) by least squares.

    The ranks rise from one in stages, which avoids most of the poor minima of a random start.

    Args:
        tensor: An array, a sparse one or a long table. NaN and masked entries are missing.
        rank: One for all bonds, or the first axis of each core; the first may be repeated last.
        unlisted: What the entries that a sparse tensor does not list are: "zero" or "missing".
        max_iter: The most sweeps at the full ranks, or with missing entries gradient steps.
        tol: They end when they change the error by less than this share of it.
        random_state: The seed of the starts.
        n_jobs: Threads. The result does not depend on them.
    """
    target, rng = as_target(tensor), as_generator(random_state)
    ranks, tol = _ring_ranks(rank, target.shape), as_tolerance(tol)
    stop = Stop(as_count(max_iter, "max_iter"), 2 * tol, _EXACT if tol else 0.0)
    with open_cpu(n_jobs) as device:
        objective = Objective.of(target, unlisted, None, device)
        if objective.total == 0:
            nodes = [Node(np.zeros(size), (m,)) for m, size in enumerate(target.shape)]
            found = Fit(as_web(nodes), (0.0,))
        else:
            found = _fit_ring(objective, ranks, stop, rng)
    return TensorRing(
        _as_cores(scaled(found.web.nodes, objective.scale), ranks),
        labels=target.labels,
        history=tuple(loss**0.5 for loss in found.losses),
        converged=found.converged,
    )


def _fit_ring(objective: Objective, ranks: list[int], stop: Stop, rng: np.random.Generator) -> Fit:
    """A fit that creeps is often in a poor minimum, so others then get a few steps to pass it."""
    found = polish(objective, _start(objective, ranks, stop.goal, rng), stop, rng)
    n_steps = _TRIAL_GRADIENTS if objective.is_partial else _TRIAL_SWEEPS
    is_dear = objective.is_partial and objective.entries.count > _MOST_RETRIED
    for _ in range(0 if is_dear else min(_N_RETRIES, len(found.losses) // n_steps)):
        if len(found.losses) <= n_steps or found.loss <= _FITTED:
            break
        trial = fit(
            objective, _start(objective, ranks, stop.goal, rng), replace(stop, max_iter=n_steps)
        )
        if trial.loss < found.loss:
            rest = polish(
                objective, trial.web, replace(stop, max_iter=stop.max_iter - n_steps), rng
            )
            whole = replace(rest, losses=trial.losses + rest.losses)
            found = min(found, whole, key=lambda x: x.loss)
    return found


def _start(objective: Objective, ranks: list[int], goal: float, rng: np.random.Generator) -> Web:
    """The ranks rise in stages."""
    order, web = len(ranks), objective.rank_one(rng)
    wanted = {(m - 1, m) if m else (0, order - 1): ranks[m] for m in range(order) if order > 1}
    wanted = {(0, 1): math.prod(ranks)} if order == 2 else wanted
    aimed = objective.is_partial or objective.entries.count <= _MOST_AIMED
    n_steps = _STAGE_GRADIENTS if objective.is_partial else _STAGE_SWEEPS
    stage, level = Stop(n_steps, _STAGE_TOLERANCE, goal), 1
    while level < max(wanted.values(), default=1):
        if (found := fit(objective, web, stage)).loss <= goal:
            return found.web
        web, level = found.web, level + 1 + level // 4
        ranks_now = {ends: min(rank, level) for ends, rank in wanted.items()}
        for ends, rank in ranks_now.items() if aimed else ():
            for _ in range(rank - web.rank(*ends)):
                web = grown(web, Grower(objective, web, rng).propose(ends))
        web = filled(web, ranks_now, rng)
    return web


def _as_cores(nodes: Sequence[Node], ranks: list[int]) -> list[np.ndarray]:
    """Cores of the ranks asked for, with zeros for the indices that the tensor does not need."""
    order, cores = len(nodes), []
    for m, node in enumerate(nodes):
        before, after = ranks[m], ranks[(m + 1) % order]
        sizes = {m: len(node.array), bond(m, (m - 1) % order): before}
        sizes[bond(m, (m + 1) % order)] = after if order > 2 else before * after
        whole = Node(np.zeros(tuple(sizes.values())), tuple(sizes))
        legs = (*node.legs, *(leg for leg in sizes if leg not in node.legs))
        array = node.array.reshape(node.array.shape + (1,) * (len(legs) - node.array.ndim))
        whole.arranged(legs)[tuple(map(slice, array.shape))] = array
        # The two bonds of a ring of two cores are one in a fit.
        flipped = order == 2 and m == 1
        core = whole.array.reshape(-1, *((after, before) if flipped else (before, after)))
        cores.append(np.ascontiguousarray(core.transpose((2, 0, 1) if flipped else (1, 0, 2))))
    return cores


def _ring_ranks(rank: Any, shape: tuple[int, ...]) -> list[int]:
    several = np.iterable(rank) and not isinstance(rank, str)
    ranks = [as_count(x, "rank") for x in (rank if several else [rank] * len(shape))]
    if len(ranks) == len(shape) + 1 and ranks[0] == ranks[-1]:
        ranks.pop()
    if len(ranks) != len(shape):
        raise ValueError(f"rank needs one number, or one for each of the {len(shape)} cores.")
    for m, size in enumerate(shape):
        check_cells((ranks[m], size, ranks[(m + 1) % len(shape)]), "A core")
    return ranks
