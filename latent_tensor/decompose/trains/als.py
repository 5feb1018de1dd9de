"""TT-ALS: the train of given ranks, or of a given error, that lies nearest a tensor."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from latent_tensor.decompose.trains.adaptive import adapt_ranks
from latent_tensor.decompose.trains.exact import Steps, exact_steps
from latent_tensor.decompose.trains.sampled import SampledSteps, probed, spread_probe
from latent_tensor.decompose.trains.skeleton import skeleton_cores
from latent_tensor.decompose.trains.sketched import MAPS, SketchedSteps
from latent_tensor.decompose.trains.svd import tensor_train
from latent_tensor.decompose.trains.sweeps import Cores, check_size, resized, sweep
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.linalg.truncation import ROUNDING
from latent_tensor.tensors.format import brief
from latent_tensor.tensors.networks.chain import Chain
from latent_tensor.tensors.networks.gauge import centred, oriented, shift_left
from latent_tensor.tensors.networks.ranks import train_ranks
from latent_tensor.tensors.networks.train import TensorTrain
from latent_tensor.tensors.sparse import SparseTensor
from latent_tensor.tensors.target import Target, as_target

_LEAST_TOL, _LEAST_SPARSE_TOL = 1e-13, 1e-6  # a sparse fit's error is a difference of norms
_MOST_POWER = 256  # of two: a start whose scale is further out gives only its directions
_POOR_START = 0.5  # a squared error from which a sketch's noise may hide the way down


def tt_als(
    tensor: Any,
    rank: int | Sequence[int] | None = None,
    *,
    tol: float | None = None,
    sketch: str | None = None,
    n_samples: int | None = None,
    start: TensorTrain | None = None,
    max_iter: int = 500,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = -1,
) -> TensorTrain:
    """Fit a train by least squares on one core after another (Holtz, Rohwedder and Schneider 2012).

    Args:
        tensor: An array or a sparse one, whose unlisted entries are zero.
        rank: One for all bonds, or one for each; by default those of `start`.
        tol: A relative error to meet with low ranks. `rank` is then the most to use.
        sketch: Solve each step on fibres drawn by "leverage" scores, or on a "gaussian",
            "sparse-sign" or "train" map of them. With "leverage", a large array is never read
            whole, and the errors are estimates.
        n_samples: The rows of a sketched step. By default, enough to add about 3% to the error.
        start: A train to improve on. By default TT-SVD, with a sketch on a part of an array.
        max_iter: The most sweeps, each in one direction.
        random_state: The seed.
        n_jobs: Threads. The result does not depend on their number.
    """
    max_iter, rng = as_count(max_iter, "max_iter"), as_generator(random_state)
    _check_options(rank, tol, sketch, n_samples, start)
    with open_cpu(n_jobs) as device:
        target, estimate = (sketch == "leverage" and probed(tensor, rng)) or (
            _checked(tensor),
            None,
        )
        ranks = _ranks(target.shape, rank, tol, n_samples, start)
        goal = None if tol is None else _goal(tol, target)
        if target.norm == 0 or len(target.shape) == 1:
            return tensor_train(tensor, 1, n_jobs=n_jobs)
        if sketch is None:
            steps = exact_steps(target, device)
        elif sketch == "leverage":
            steps = SampledSteps(target, estimate, n_samples, rng, device)
        else:
            steps = SketchedSteps(target, sketch, n_samples, rng, device)
        cores = None if start is None else _centred(start / target.scale)
        if cores is None or (not steps.exact and not steps.loss(cores, 0) < _POOR_START):
            whole = steps.exact or not (estimate or _is_even(target.tensor, rng))
            most = None if rank is None and goal else ranks
            own = _centred(_start(target, most, goal, whole, rng, n_jobs))
            cores = own if cores is None else min(own, cores, key=lambda x: steps.loss(x, 0))
        fit = _Fit(steps, max_iter)
        if goal is None:
            cores, loss = fit.refine(resized(cores, ranks, rng))
        else:
            cores = resized(
                cores, train_ranks(np.minimum([*map(len, cores), 1], ranks), target.shape), rng
            )
            cores, loss = adapt_ranks(fit.refine, cores, ranks, goal, target.norm**2, rng)
    cores[0] = cores[0] * target.scale
    history = (*fit.errors[:-1], loss**0.5)
    converged = fit.settled if goal is None else loss <= goal
    return TensorTrain(oriented(cores), labels=target.labels, history=history, converged=converged)


class _Fit:
    """Runs of sweeps, and the least error of each run after each of its sweeps."""

    def __init__(self, steps: Steps, max_iter: int) -> None:
        self.steps, self.max_iter, self.errors, self.settled = steps, max_iter, list[float](), False

    def refine(self, cores: Cores) -> tuple[Cores, float]:
        """The best cores met, and their loss. The centre is at the start, before and after."""
        least = last = math.inf if self.steps.exact else self.steps.loss(cores, 0)
        best, cores, centre = list(cores), list(cores), 0
        for count in range(max(1, self.max_iter - len(self.errors))):
            forward = count % 2 == 0
            sweep(cores, self.steps.solve, forward, solved=count > 0)
            loss = self.steps.loss(cores, len(cores) - 1 if forward else 0)
            if loss < least:
                best, least, centre = list(cores), loss, forward * (len(cores) - 1)
            self.errors.append(least**0.5)
            self.settled, last = loss <= ROUNDING or self.steps.settled(last, loss), loss
            if self.settled:
                break
        for mode in range(centre, 0, -1):
            shift_left(best, mode)
        return best, least


def _check_options(rank: Any, tol: Any, sketch: Any, n_samples: Any, start: Any) -> None:
    if start is not None and not isinstance(start, TensorTrain):
        raise ValueError(f"start must be a TensorTrain, not {type(start).__name__}.")
    if rank is None and tol is None and start is None:
        raise ValueError("Give a rank, a relative error tol to meet, or a train to start from.")
    if sketch not in (kinds := (None, "leverage", *MAPS)):
        raise ValueError(f"sketch must be one of {kinds}, not {sketch!r:.40}.")
    if sketch is not None and tol is not None:
        raise ValueError("A sketched fit cannot keep to a tol. Give a rank alone.")
    if sketch is None and n_samples is not None:
        raise ValueError("n_samples needs a sketch, such as sketch='leverage'.")


def _checked(tensor: Any) -> Target:
    target = as_target(tensor)
    if not isinstance(target.tensor, np.ndarray | SparseTensor):
        raise ValueError(
            f"TT-ALS needs an array or a sparse tensor. For a {type(tensor).__name__}, use "
            "tensor_train."
        )
    if target.missing is not None:
        raise ValueError("The tensor has NaN or masked entries. Use tt_complete.")
    return target


def _ranks(
    shape: tuple[int, ...], rank: Any, tol: Any, n_samples: Any, start: TensorTrain | None
) -> tuple[int, ...]:
    """Those to fit, or under a tolerance the most."""
    if start is not None and start.shape != shape:
        raise ValueError(f"start has the shape {brief(start.shape)}, not {brief(shape)}.")
    if rank is None:
        rank = start.rank if start is not None and tol is None else 2**31
    ranks = train_ranks(rank, shape)
    if tol is None:
        check_size(shape, ranks)
    if n_samples is not None:
        as_count(n_samples, "At these ranks n_samples", 2 * max(a * b for a, b in pairwise(ranks)))
    return ranks


def _goal(tol: Any, target: Target) -> float:
    if isinstance(target.tensor, SparseTensor) and as_tolerance(tol) < _LEAST_SPARSE_TOL:
        raise ValueError(
            f"For a sparse tensor, TT-ALS measures no tol under {_LEAST_SPARSE_TOL:g}. Use "
            "tensor_train."
        )
    return max(as_tolerance(tol), _LEAST_TOL) ** 2


def _is_even(tensor: Any, rng: np.random.Generator) -> bool:
    """Whether uniform samples meet the tensor's weight."""
    return isinstance(tensor, np.ndarray) and spread_probe(tensor, rng) is not None


def _start(
    target: Target, ranks: Any, goal: float | None, whole: bool, rng: Any, n_jobs: int | None
) -> TensorTrain:
    tensor = target.tensor
    if not whole:
        return TensorTrain(skeleton_cores(tensor, ranks, rng))
    return tensor_train(tensor, ranks, tol=goal and goal**0.5, random_state=rng, n_jobs=n_jobs)


def _centred(start: Chain) -> Cores:
    cores, power = centred(start.cores, 0)
    return [np.ldexp(cores[0], power if abs(power) <= _MOST_POWER else 0), *cores[1:]]
