"""Rounding: a train of lower ranks from a train.

Nothing is orthogonalised. At each bond a small matrix stands for all the cores to its right, and
one sweep projects the cores on the leading vectors that it shows. The matrix is exact, or a sketch.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from latent_tensor.decompose.trains.budget import Budget
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.roots import cholesky_root
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.linalg.truncation import ROUNDING, truncate
from latent_tensor.tensors.networks.cores import Cores, right_roots
from latent_tensor.tensors.networks.gauge import from_left, from_right
from latent_tensor.tensors.networks.powers import levelled, split_power, with_power
from latent_tensor.tensors.networks.ranks import random_cores
from latent_tensor.tensors.networks.train import TensorTrain

Choice = Callable[[int, np.ndarray], np.ndarray]

_LEAST_PIVOT = 1e-8  # roots only choose and weigh directions, for which seven digits do
_BASIS_PIVOT = 1e-3  # a basis is then orthogonal to 13 digits
_SPARE = 8  # a sketch has half as many directions again as the rank, and these


def round_train(
    train: TensorTrain, rank: Any, tol: Any, randomised: bool, random_state: Any, n_jobs: int | None
) -> TensorTrain:
    """As `TensorTrain.round`."""
    if randomised and (rank is None or tol is not None):
        raise ValueError("Randomised rounding needs a rank, and cannot keep to a tol.")
    budget = Budget.of(train.shape, rank, 0 if rank is None and tol is None else tol)
    cores = train.cores
    with open_cpu(n_jobs) as device:
        if randomised and budget.ranks:
            cores = _sketched(cores, budget.ranks, as_generator(random_state), device)
        found = budget.train(partial(rounded, cores, device=device), train.labels)
    return replace(found, history=()) if randomised else found


def rounded(cores: Cores, budget: Budget, device: Cpu) -> list[np.ndarray]:
    """The TT-SVD of a train, from left to right."""
    cores, power = levelled(cores)
    roots = [factor for factor, _ in right_roots(cores[1:], _LEAST_PIVOT, device)][::-1]

    def leading(m: int, image: np.ndarray) -> np.ndarray:
        return budget.cut(m, image, float(np.vdot(image.T, image.T)), device)[0]

    return _projected(cores, power, roots, leading, device)


def _sketched(
    cores: Cores, ranks: Sequence[int], rng: np.random.Generator, device: Cpu
) -> list[np.ndarray]:
    """Project on the ranges that a random train shows (Al Daas et al. 2023)."""
    cores, power = levelled(cores)
    widths = [min(r + r // 2 + _SPARE, len(x)) for r, x in zip(ranks[1:], cores[1:], strict=False)]
    probes = random_cores([core.shape[1] for core in cores], widths, rng)
    sketches = [np.ones((1, 1))]
    for core, probe in zip(cores[:0:-1], probes[:0:-1], strict=True):
        half = from_right(core, sketches[-1]).reshape(len(core), -1)
        sketches.append(split_power(half @ probe.reshape(len(probe), -1).T)[0])

    def spanning(_: int, image: np.ndarray) -> np.ndarray:
        return truncate(image, allowed=ROUNDING * np.vdot(image.T, image.T), device=device).basis

    return _projected(cores, power, sketches[:0:-1], spanning, device)


def _projected(
    cores: Cores, power: int, rights: Cores, choose: Choice, device: Cpu
) -> list[np.ndarray]:
    """Project each core on the basis that `choose` takes from its product with `rights`."""
    carried, result = np.ones((1, 1)), []
    for m, right in enumerate(rights):
        columns = from_left(carried, cores[m], device).reshape(-1, len(right))
        if found := cholesky_root(columns, _BASIS_PIVOT, device):  # choose in its small axes
            factor, pivots = found
            axes = choose(m, factor @ right)
            mix = np.zeros((len(right), axes.shape[1]))
            mix[pivots] = np.linalg.solve(factor[:, pivots], axes)
            basis, projection = columns @ mix, axes.T @ factor
        else:
            basis = choose(m, (right.T @ columns.T).T)
            projection = basis.T @ columns
        result.append(basis.reshape(len(carried), -1, basis.shape[1]))
        carried, own = split_power(projection)
        power += own
    return with_power([*result, from_left(carried, cores[-1])], power)
