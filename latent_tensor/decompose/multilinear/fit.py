"""The front door of the Tucker decomposition."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from latent_tensor.decompose.multilinear.cores import orient, trim
from latent_tensor.decompose.multilinear.inputs import as_problem
from latent_tensor.decompose.multilinear.refining import Fit, Problem, clip_ranks, refine
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.linalg.slabs import NARROW
from latent_tensor.sketching import TensorSketch
from latent_tensor.tensors import Tucker
from latent_tensor.tensors.format import check_cells
from latent_tensor.tensors.modes import memory_order
from latent_tensor.tensors.target import as_target

# Under a tolerance, sweeps only buy slices to drop: small gains buy none.
_SETTLED_WITHIN_TOL = 1e-2


def tucker(
    tensor: Any,
    rank: int | Sequence[int] | None = None,
    *,
    tol: float | None = None,
    unlisted: str = "zero",
    max_iter: int = 500,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = -1,
) -> Tucker:
    """Write a tensor as T ≈ core ×₀ U₀ ×₁ U₁ …, with orthonormal factors.

    Truncates one mode after another, then refines by orthogonal iteration while that pays.

    Args:
        tensor: An array, a sparse one, any format or any `Contractible`. NaN and masked entries
            are missing: they are left out of the error, and the result estimates them.
        rank: The core's size in every mode, or in each. It is clipped to what the shape allows.
        tol: The relative error to stay within, at ranks as low as are found. Beside `rank`, that
            is the most to keep, and `converged` is False if it is too little.
        unlisted: What the entries that a sparse tensor does not list are: "zero" or "missing".
        max_iter: The most sweeps.
        random_state: The seed of the random subspaces.
        n_jobs: Threads. The result does not depend on their number.
    """
    if rank is None and tol is None:
        raise ValueError("Give a rank, or a relative error tol to stay within, or both.")
    tol = None if tol is None else as_tolerance(tol)
    max_iter, rng = as_count(max_iter, "max_iter", 0), as_generator(random_state)
    axes = _quickest_axes(tensor) if isinstance(tensor, np.ndarray) else None
    with open_cpu(n_jobs) as device:
        target = as_target(tensor if axes is None else tensor.transpose(axes))
        axes = axes or list(range(len(target.shape)))
        only_listed = target.lists_observed(unlisted)
        if isinstance(tensor, TensorSketch):  # its entries are estimates: their error says nothing
            target = replace(target, norm=math.nan)
        if tol is not None and math.isnan(target.norm):
            raise ValueError("A tol needs the exact norm, which is not known. Give a rank.")
        ranks = None if rank is None else clip_ranks(_as_ranks(rank, axes), target.shape)
        check_cells((sum(target.shape), max(ranks or [1])), "A table of factors")
        problem, scale, lifts = as_problem(target, only_listed, rng, device)
        fit = _fit(problem, ranks and clip_ranks(ranks, problem.shape), tol, max_iter)
        lifted = [lift(factor) for lift, factor in zip(lifts, fit.factors, strict=True)]
        fit = orient(replace(fit, factors=lifted), device)
        if ranks and tol is None:
            fit = _padded(fit, ranks, rng)
    errors = (math.sqrt(loss / problem.weight) if problem.weight else 0.0 for loss in fit.losses)
    return Tucker(
        fit.core.transpose(np.argsort(axes)) * scale,
        [fit.factors[position] for position in np.argsort(axes)],
        labels=target.labels,
        history=() if math.isnan(target.norm) else tuple(errors),
        converged=fit.converged,
    )


def _fit(problem: Problem, ranks: list[int] | None, tol: float | None, max_iter: int) -> Fit:
    if tol is None:
        return refine(problem, problem.start(ranks or ()), max_iter)
    least = 10 * problem.resolution**0.5
    if tol < least and least > 1e-12:
        raise ValueError(
            f"The error of a large sparse or implicit tensor cannot be measured below {least:.0e}. "
            "Give a larger tol, or a rank."
        )
    # The margin keeps rounding from carrying the error past the tolerance.
    allowed = (max(tol**2 * (1 - 1e-6) - problem.resolution, problem.resolution)) * problem.weight
    if ranks:
        fit = refine(problem, problem.start(ranks), max_iter, enough=allowed)
    else:
        fit = problem.start_within(allowed, max_iter)
    while fit.loss <= allowed:
        # Where entries are missing, only a sweep tells the true loss of what is left.
        trimmed = problem.sweep(trim(fit, allowed, problem.device))
        trimmed = refine(problem, trimmed, max_iter, _SETTLED_WITHIN_TOL)
        if trimmed.loss > allowed:
            break
        fit, n_cells = trimmed, fit.core.size
        if fit.core.size == n_cells:
            break
    return replace(fit, converged=fit.loss <= allowed)


def _quickest_axes(array: np.ndarray) -> list[int]:
    """Memory's order, which needs no copy; but a short last mode slows every product."""
    axes = memory_order(array)
    if axes and array.shape[axes[-1]] < NARROW:
        axes.sort(key=lambda mode: array.shape[mode] >= NARROW)
    return axes


def _as_ranks(rank: Any, axes: list[int]) -> list[int]:
    ranks = list(rank) if np.iterable(rank) and not isinstance(rank, str) else [rank] * len(axes)
    if len(ranks) != len(axes):
        raise ValueError(f"rank needs one number, or one for each of the {len(axes)} modes.")
    return [as_count(ranks[mode], "rank") for mode in axes]


def _padded(fit: Fit, ranks: list[int], rng: np.random.Generator) -> Fit:
    """Reach the ranks that were asked for with idle columns, where the data have fewer."""
    if fit.core.shape == tuple(ranks):
        return fit
    check_cells(tuple(ranks), "A core")
    gaps, factors = [(0, a - b) for a, b in zip(ranks, fit.core.shape, strict=True)], []
    for factor, (_, gap) in zip(fit.factors, gaps, strict=True):
        basis = np.linalg.qr(np.hstack([factor, rng.standard_normal((len(factor), gap))]))[0]
        factors.append(np.hstack([factor, basis[:, factor.shape[1] :]]))
    return replace(fit, core=np.pad(fit.core, gaps), factors=factors)
