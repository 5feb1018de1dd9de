"""Completion: a train from some of its entries."""

import math
import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from latent_tensor.decompose.trains.als import tt_als
from latent_tensor.decompose.trains.held_out import Search, Trial, n_plenty
from latent_tensor.decompose.trains.listed import Listed
from latent_tensor.decompose.trains.shrinkage import Shrinkage
from latent_tensor.decompose.trains.sweeps import Cores, check_size
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors.networks.gauge import oriented
from latent_tensor.tensors.networks.ranks import train_ranks
from latent_tensor.tensors.networks.train import TensorTrain
from latent_tensor.tensors.sparse import SparseTensor
from latent_tensor.tensors.target import Target, as_target

MAX_UNKNOWNS = 2**12  # in a slice, whose Gram matrix then takes 128 MiB
_HELD_SHARE, _MOST_HELD = 0.1, 2**15
_LEAST_HELD = 3  # fewer judge nothing, and the fitted entries must serve
_ENOUGH_TO_WARN = 20
# With so many times more observations than are plenty, some rounds on those few come first.
_SURPLUS, _FIRST_ROUNDS = 3, 30
_LEAST_TOL = 1e-13
_SETTLED = 2e-3  # the share of the squared error that a round must gain, once all entries are in


def tt_complete(
    observed: Any,
    rank: int | Sequence[int] | None = None,
    *,
    tol: float = 1e-7,
    max_iter: int = 1000,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = -1,
) -> TensorTrain:
    """Fit a train to the observed entries, so that it estimates the others.

    A tenth of the observations are held out at first, to set the regularisation and the ranks.

    Args:
        observed: A sparse tensor or long table that lists the observations, zeros among them; or
            an array with NaN or a mask for the others.
        rank: One for all bonds, or one for each. By default, those that predict best.
        tol: The relative error on held-out entries at which to stop.
        max_iter: The most sweeps with entries held out, and then the most with all.
        random_state: The seed.
        n_jobs: Threads. The result does not depend on their number.
    """
    goal = max(as_tolerance(tol), _LEAST_TOL) ** 2
    n_rounds, rng = -(-as_count(max_iter, "max_iter") // 2), as_generator(random_state)
    target = as_target(observed)
    shape, (indices, values) = target.shape, _observations(target)
    ranks = train_ranks(1 if rank is None else rank, shape)
    _check_ranks(shape, ranks)
    unit = target.norm / math.sqrt(len(values))
    if values.min() == values.max() or len(shape) == 1:
        return _without_structure(target, indices, values)
    if rank is not None and len(values) == math.prod(shape):
        return tt_als(observed, ranks, max_iter=max_iter, random_state=rng, n_jobs=n_jobs)
    values = values / unit
    n_held, order = min(int(_HELD_SHARE * len(values)), _MOST_HELD), rng.permutation(len(values))
    with open_cpu(n_jobs) as device:

        def part(first: float, stop: float) -> Listed:
            chosen = np.flatnonzero((first <= order) & (order < stop))
            return Listed(indices.take(chosen, axis=0), values[chosen], shape, device, unit=True)

        whole, found = part(0, math.inf), None
        wanted = None if rank is None and n_held >= _LEAST_HELD else ranks
        held = part(0, n_held) if n_held >= _LEAST_HELD else whole
        if len(values) > _SURPLUS * (plenty := n_plenty(shape, wanted)):
            first = part(n_held, n_held + plenty)
            search = Search(first, held, goal, min(n_rounds, _FIRST_ROUNDS), rng)
            found = search.run(wanted)
        if found is None or found.noise > goal:
            search = Search(
                whole if held is whole else part(n_held, math.inf), held, goal, n_rounds, rng
            )
            found = search.run(wanted, found)
        cores, history, settled = _on_all(whole, found, goal, n_rounds)
    unseen = len(values) < math.prod(shape) and n_held >= _ENOUGH_TO_WARN
    failed = unseen and found.noise >= search.constant.noise and history[-1] ** 2 > goal
    if failed:
        warnings.warn(
            "The train predicts held-out entries no better than their mean does. There may be too "
            "few observations, or no structure of low rank in this order of the modes.",
            stacklevel=2,
        )
    cores = [core * math.sqrt(core.shape[1]) for core in cores]
    cores[0] *= unit * target.scale
    converged = settled and not failed
    return TensorTrain(oriented(cores), labels=target.labels, history=history, converged=converged)


def _on_all(
    whole: Listed, found: Trial, goal: float, n_rounds: int
) -> tuple[Cores, tuple[float, ...], bool]:
    """Rounds on every observation. Returns the cores, their errors, and whether those settled."""
    steps, cores, losses = Shrinkage(whole, found.noise, found.strength), found.cores, [math.inf]
    if not found.weights:  # the mean, since nothing predicted better
        return cores, (whole.loss(cores) ** 0.5,), True
    settled = False
    while not settled and len(losses) <= n_rounds:
        cores = steps.sweeps(cores)
        losses.append(whole.loss(cores, last=False))
        steps.noise = min(found.noise, steps.expected_noise(cores, losses[-1]))
        settled = losses[-1] <= goal or losses[-1] > (1 - _SETTLED) * losses[-2]
    return cores, tuple(loss**0.5 for loss in losses[1:]), settled


def _observations(target: Target) -> tuple[np.ndarray, np.ndarray]:
    tensor, missing = target.tensor, target.missing
    if isinstance(tensor, SparseTensor):
        known: Any = slice(None) if missing is None else ~missing
        indices, values = tensor.indices[known], tensor.values[known]
    elif isinstance(tensor, np.ndarray):
        known = np.ones(tensor.shape, bool) if missing is None else ~missing
        indices, values = np.ascontiguousarray(np.argwhere(known)), tensor[known]
    else:
        raise ValueError(
            f"Completion needs an array or a sparse tensor, not a {type(tensor).__name__}."
        )
    if not len(values):
        raise ValueError("No entry of the tensor is observed.")
    return indices, values


def _check_ranks(shape: tuple[int, ...], ranks: tuple[int, ...]) -> None:
    check_size(shape, ranks)
    if (most := max(left * right for left, right in pairwise(ranks))) > MAX_UNKNOWNS:
        raise ValueError(
            f"In completion, two neighbouring ranks may have a product of {MAX_UNKNOWNS:,}, not "
            f"{most:,}. Give a lower rank, or none."
        )


def _without_structure(target: Target, indices: np.ndarray, values: np.ndarray) -> TensorTrain:
    """For a constant, and for a vector, whose other entries are the mean."""
    cores = [np.ones((1, size, 1)) for size in target.shape]
    cores[0] *= values.mean() * target.scale
    cores[0][0, indices[:, 0], 0] = values * target.scale
    return TensorTrain(cores, labels=target.labels, history=(0.0,))
