"""The tensor power method (Anandkumar, Ge, Hsu, Kakade and Telgarsky 2014)."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from latent_tensor.decompose.sketched import polish
from latent_tensor.decompose.symmetric.deflation import Remainder, one_at_a_time
from latent_tensor.decompose.symmetric.exchange import complete
from latent_tensor.decompose.symmetric.fit import as_symmetric, formed, simultaneous_start, to_cp
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.sketching import TensorSketch
from latent_tensor.tensors import CP
from latent_tensor.tensors.format import brief
from latent_tensor.tensors.target import Target, as_target

MAX_ITER, TOLERANCE = 200, 1e-7
_SKETCH_STEPS = 6  # more would only fit its noise


def power_method(
    tensor: Any,
    rank: int,
    *,
    simultaneous: bool = True,
    max_iter: int = MAX_ITER,
    tol: float = TOLERANCE,
    random_state: Any = 0,
    n_jobs: int | None = -1,
) -> CP:
    """Write a symmetric tensor as T ≈ Σᵢ λᵢ vᵢ⊗…⊗vᵢ, with unit vᵢ and falling |λᵢ|.

    Power steps v ← T(I, v, …, v) find the components, and a joint least-squares refinement
    finishes them. So they are orthogonal only as far as the tensor's are, and there may be more of
    them than dimensions. Weights are negative only at even orders.

    Args:
        tensor: Of order three or more: an array, a sparse one, or any `Contractible`, such as a
            moment or a sketch.
        rank: How many components. Those that the tensor lacks get a weight of zero.
        simultaneous: Whether all vectors step together. If not, each is the best of several
            restarts, taken on to convergence and subtracted before the next.
        max_iter: The most steps of the refinement, and of each vector that is found alone.
        tol: The refinement ends when a step lowers the squared error by less than this share.
        random_state: The seed of the starts.
        n_jobs: Threads. The result is the same for any number.
    """
    max_iter, tol = as_count(max_iter, "max_iter"), as_tolerance(tol)
    target, rng = formed(as_higher_order(tensor), rank), as_generator(random_state)
    with open_cpu(n_jobs) as device:
        whole = as_symmetric(target, rank, device)
        if simultaneous:
            start = simultaneous_start(whole, rank, rng)
        else:
            start = one_at_a_time(whole, min(rank, whole.dimension), max_iter, rng)
        return finish(target, whole, start, rank, max_iter, tol, rng)


def finish(
    target: Target,
    whole: Remainder,
    start: np.ndarray,
    rank: int,
    max_iter: int,
    tol: float,
    rng: np.random.Generator,
) -> CP:
    """The result for the caller, from vectors near some of the components."""
    if isinstance(target.tensor, TensorSketch):
        # Its norm and its contractions are separate estimates, so their difference is no error.
        whole, n_steps = replace(whole, total=math.nan), min(max_iter, _SKETCH_STEPS)
        fit = complete(whole, start, rank, n_steps, tol, rng)
        found = polish(target.tensor, to_cp(fit, target, rank, rng), max_iter=max_iter)
    else:
        found = to_cp(complete(whole, start, rank, max_iter, tol, rng), target, rank, rng)
    if not found.converged:
        warnings.warn(
            f"The power method did not converge in {max_iter} steps. The tensor may have no best "
            f"fit of rank {rank}. Try another rank or seed, or a larger max_iter.",
            stacklevel=3,
        )
    return replace(found, weights=found.weights * target.scale, labels=target.labels)


def as_higher_order(tensor: Any) -> Target:
    """Read a tensor with every entry and at least three modes."""
    target = as_target(tensor).complete()
    if len(target.shape) < 3:
        raise ValueError(
            f"The power method needs three modes or more, not the shape {brief(target.shape)}. "
            "For a matrix, use cp(symmetric=True)."
        )
    return target
