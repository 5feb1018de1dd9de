"""TT-SVD, and the front door of the tensor-train decomposition."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from latent_tensor.decompose.trains.budget import Budget
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.linalg.truncation import truncate
from latent_tensor.tensors.networks.train import TensorTrain
from latent_tensor.tensors.target import as_target


def tensor_train(
    tensor: Any,
    rank: int | Sequence[int] | None = None,
    *,
    tol: float | None = None,
    randomised: bool = True,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = -1,
) -> TensorTrain:
    """Write a tensor as a train."""
    rng = as_generator(random_state)
    with open_cpu(n_jobs) as device:
        target = as_target(tensor).complete()
        budget = Budget.of(target.shape, rank, tol)

        def sweep(budget: Budget) -> list[np.ndarray]:
            rest, cores = np.asarray(target.tensor).reshape(1, -1), []
            for m, size in enumerate(target.shape[:-1]):
                weight = budget.kept * target.norm**2
                cut = truncate(
                    rest.reshape(len(rest) * size, -1),
                    rank=budget.rank(m),
                    allowed=budget.allowed(m, weight),
                    rng=rng,
                    device=device,
                )
                budget.spend(cut.discarded, weight)
                cores.append(cut.basis.reshape(len(rest), size, -1))
                rest = cut.core
            return [*cores, rest[:, :, None] * target.scale]

        return budget.train(sweep, target.labels)
