"""TT-SVD, and the front door of the tensor-train decomposition."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from latent_tensor.decompose.multilinear.inputs import in_own_bases
from latent_tensor.decompose.trains.budget import Budget
from latent_tensor.decompose.trains.gaps import fit_with_gaps
from latent_tensor.decompose.trains.rounding import rounded
from latent_tensor.decompose.trains.sparse import sparse_cores
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.linalg.truncation import RESOLVED
from latent_tensor.tensors import CP, SparseTensor, Tucker, implicit
from latent_tensor.tensors.format import check_cells
from latent_tensor.tensors.networks.chain import Chain
from latent_tensor.tensors.networks.cores import opened
from latent_tensor.tensors.networks.gauge import from_left
from latent_tensor.tensors.networks.train import TensorTrain
from latent_tensor.tensors.target import Target, as_target

# Whether a wide unfolding must be kept whole is first asked of so many runs of its columns, which
# together hold this share of them.
_N_RUNS, _SAMPLED = 16, 1 / 32


def tensor_train(
    tensor: Any,
    rank: int | Sequence[int] | None = None,
    *,
    tol: float | None = None,
    randomised: bool = True,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = -1,
) -> TensorTrain:
    """Write a tensor as T[i, j, …] ≈ G₀[0, i] @ G₁[:, j] @ …, by TT-SVD (Oseledets 2011).

    Args:
        tensor: An array, a sparse one, any format or any `Contractible`. NaN and masked entries
            are missing, and are estimated.
        rank: The most to keep at every bond, or at each. It is clipped to what the shape allows.
        tol: The relative error to stay within. `converged` is False if `rank` is too low for it.
        randomised: Iterate on a random subspace wherever that is quicker than the whole spectrum.
            The error is measured all the same, and is about 0.1% higher at most.
        random_state: The seed of those subspaces.
        n_jobs: Threads. The result does not depend on their number.
    """
    if rank is None and tol is None:
        raise ValueError("Give a rank, or a relative error tol to stay within, or both.")
    rng = as_generator(random_state)
    with open_cpu(n_jobs) as device:
        if isinstance(tensor, Chain | CP | Tucker):
            budget = Budget.of(tensor.shape, rank, tol)
            return budget.train(partial(_format_cores, tensor, device=device), tensor.labels)
        target = _listed(tensor)
        if target.missing is not None:
            return fit_with_gaps(target, rank, tol, random_state=rng, n_jobs=n_jobs)

        def sweep(budget: Budget) -> list[np.ndarray]:
            if isinstance(target.tensor, SparseTensor):
                cores = sparse_cores(target.tensor, budget, randomised, rng, device)
            else:
                cores = _dense_cores(target, budget, rng if randomised else None, device)
            return [*cores[:-1], cores[-1] * target.scale]

        return Budget.of(target.shape, rank, tol).train(sweep, target.labels)


def _listed(tensor: Any) -> Target:
    """The data as an array or a list of entries."""
    target = as_target(tensor)
    if isinstance(target.tensor, np.ndarray | SparseTensor):
        return target
    whole = tensor if hasattr(tensor, "to_dense") else implicit(tensor)
    return replace(as_target(whole.to_dense()), labels=target.labels)


def _dense_cores(
    target: Target, budget: Budget, rng: np.random.Generator | None, device: Cpu
) -> list[np.ndarray]:
    rest, cores = target.tensor.reshape(1, -1), []
    for m, size in enumerate(target.shape[:-1]):
        before, weight = len(rest), budget.kept * target.norm**2
        rest = rest.reshape(before * size, -1)
        if stays_whole(rest, budget.rank(m), budget.allowed(m, weight)):
            basis = np.eye(len(rest))
        else:
            basis, rest = budget.cut(m, rest, weight, device, rng)
        cores.append(basis.reshape(before, size, -1))
    return [*cores, rest[:, :, None]]


def stays_whole(matrix: np.ndarray, rank: int | None, allowed: float | None) -> bool:
    """Whether no row can go. More columns only add weight, so a sample of them can prove it."""
    height, width = matrix.shape
    if rank is not None and (rank < height or allowed is None):
        return rank >= height
    run = int(width * _SAMPLED / _N_RUNS)
    if allowed is None or run < height:
        return False
    sample = np.hstack([matrix[:, i * width // _N_RUNS :][:, :run] for i in range(_N_RUNS)])
    weights = np.linalg.eigvalsh(sample @ sample.T)
    return bool(weights[0] > allowed + RESOLVED * weights[-1])


def _format_cores(tensor: Chain | CP | Tucker, budget: Budget, device: Cpu) -> list[np.ndarray]:
    """A format with factors is decomposed in their spans, which changes no singular value."""
    if isinstance(tensor, Chain):
        return rounded(opened(tensor.cores), budget, device)
    small, lifts = in_own_bases(tensor, 1.0, device)
    if isinstance(small, CP):
        check_cells((small.rank, max(small.shape), small.rank), "A core")
        cores = [np.eye(small.rank)[:, None] * factor for factor in small.factors]
        cores[0] = from_left(small.weights[None], cores[0])
        cores[-1] = cores[-1].sum(axis=2, keepdims=True)
        cores = rounded(cores, budget, device)
    else:
        cores = _dense_cores(target := as_target(small), budget, None, device)
        cores[-1] = cores[-1] * target.scale
    return [lift(core) for lift, core in zip(lifts, cores, strict=True)]
