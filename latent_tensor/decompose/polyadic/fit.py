"""`cp`: check, start, sweep, and put the components in order."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from latent_tensor.decompose.polyadic.compression import compressed_start
from latent_tensor.decompose.polyadic.exchange import descend
from latent_tensor.decompose.polyadic.partial import PartialLeastSquares
from latent_tensor.decompose.polyadic.sampled import sampled_cp
from latent_tensor.decompose.polyadic.starts import random_start
from latent_tensor.decompose.polyadic.sweeps import Descent
from latent_tensor.decompose.polyadic.updates import LeastSquares
from latent_tensor.decompose.sketched import polish
from latent_tensor.decompose.symmetric.fit import symmetric_cp
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.sketching import TensorSketch
from latent_tensor.tensors import CP
from latent_tensor.tensors.format import check_cells
from latent_tensor.tensors.target import Target, as_target

MAX_RANK = 10_000


def cp(
    tensor: Any,
    rank: int,
    *,
    nonnegative: bool = False,
    symmetric: bool = False,
    unlisted: str = "zero",
    n_samples: int | None = None,
    start: CP | None = None,
    max_iter: int = 500,
    tol: float = 1e-7,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = -1,
) -> CP:
    """Fit T ≈ Σᵣ λᵣ aᵣ⊗bᵣ⊗… by least squares, with unit vectors and falling weights λᵣ.

    Args:
        tensor: An array, a sparse one, a long table, or any `Contractible`. NaN and masked entries
            are missing, and do not count.
        rank: How many components.
        nonnegative: Allow no negative number in a factor.
        symmetric: Give every mode the same factor. Weights may then be negative.
        unlisted: What the entries that a sparse tensor does not list are: "zero" or "missing".
        n_samples: Solve each step on this many fibres, drawn by their leverage scores.
        start: A `CP` to go on from.
        max_iter: The most sweeps over the tensor.
        tol: Sweeps end when they change the error by less than this share of it.
        random_state: The seed of the starts.
        n_jobs: Threads. The result does not depend on them.
    """
    rank, max_iter = as_count(rank, "rank", most=MAX_RANK), as_count(max_iter, "max_iter")
    tol, rng, target = as_tolerance(tol), as_generator(random_state), as_target(tensor)
    check_cells((sum(target.shape), rank), "Factors")
    only_listed = target.lists_observed(unlisted)
    partial = only_listed or target.missing is not None
    _check_choices(partial, nonnegative, symmetric, n_samples is not None)
    n_samples = None if n_samples is None else as_count(n_samples, "n_samples", least=rank)
    start = None if start is None else _checked_start(start, target, rank)

    with open_cpu(n_jobs) as device:
        if len(target.shape) == 1 or target.norm == 0:
            found = _in_order(_without_sweeps(target, rank, nonnegative))
        elif symmetric:
            found = symmetric_cp(target, rank, start, max_iter, tol, rng, device)
        else:
            problem = (
                PartialLeastSquares(target, only_listed, nonnegative, device)
                if partial
                else LeastSquares(target, nonnegative, device)
            )
            found = _in_order(_by_sweeps(problem, rank, start, n_samples, max_iter, tol, rng))
    found = replace(found, weights=found.weights * target.scale, labels=target.labels)
    if isinstance(tensor, TensorSketch):
        return polish(tensor, found, nonnegative=nonnegative, max_iter=max_iter)
    return found


def _by_sweeps(
    problem: LeastSquares,
    rank: int,
    start: CP | None,
    n_samples: int | None,
    max_iter: int,
    tol: float,
    rng: np.random.Generator,
) -> CP:
    factors, settled = _first_factors(problem, rank, start, rng)
    if n_samples is not None:
        found = sampled_cp(problem, factors, n_samples, max_iter, tol, rng)
    elif settled:
        found = Descent(problem, factors).run(max_iter, tol).result()
    else:
        found = descend(problem, factors, max_iter, tol, rng).result()
    return _as_singular_vectors(found) if found.order == 2 and not problem.nonnegative else found


def _first_factors(
    problem: LeastSquares, rank: int, start: CP | None, rng: np.random.Generator
) -> tuple[list[np.ndarray], bool]:
    """Factors to sweep from, and whether the search among local minima is over."""
    target, nonnegative = problem.target, problem.nonnegative
    if start is not None:
        factors = [start.factors[0] * start.weights, *start.factors[1:]]
        return [np.array(abs(f) if nonnegative else f, order="C") for f in factors], True
    if isinstance(problem, PartialLeastSquares):
        return problem.first_factors(rank, rng), False
    if isinstance(target.tensor, np.ndarray) and not nonnegative:
        return compressed_start(target, rank, rng, problem.device), True
    return random_start(target.shape, rank, nonnegative, rng), False


def _without_sweeps(target: Target, rank: int, nonnegative: bool) -> CP:
    """A vector is its own component, and a tensor of zeros has none."""
    factors, error = [np.zeros((size, rank)) for size in target.shape], 0.0
    if target.norm != 0:
        vector = np.asarray(target.tensor)
        factors[0][:, 0] = np.maximum(vector, 0) if nonnegative else vector
        error = math.dist(vector, factors[0][:, 0]) / target.norm
    return CP(None, factors, history=(error,))


def _as_singular_vectors(found: CP) -> CP:
    """The factors of a matrix can be mixed at will. Choose the orthogonal ones."""
    (left, one), (right, other) = map(np.linalg.qr, found.factors)
    u, values, vt = np.linalg.svd(one * found.weights @ other.T, full_matrices=False)
    padding = (0, 0), (0, found.rank - len(values))
    factors = np.pad(left @ u * values, padding), np.pad(right @ vt.T, padding)
    return replace(found, weights=None, factors=factors)


def _in_order(found: CP) -> CP:
    """Unit columns by falling weight. Each leans to the positive side, but for the last mode's."""
    weights, scales = found.weights, []
    for factor in found.factors:
        squares = np.einsum("ir,ir->r", factor, factor)
        signs = np.copysign(1.0, np.einsum("ir,ir->r", factor, abs(factor)))
        scales.append(signs / np.sqrt(np.where(squares > 0, squares, 1)))
        weights = weights * signs * np.sqrt(squares)
    scales[-1] *= np.where(weights < 0, -1, 1)
    order = np.argsort(-abs(weights), kind="stable")
    factors = [
        factor.take(order, 1) * s[order] for factor, s in zip(found.factors, scales, strict=True)
    ]
    weights = abs(weights[order])
    for factor in factors:
        factor[:, weights == 0] = len(factor) ** -0.5
    return replace(found, weights=weights, factors=factors)


def _check_choices(partial: bool, nonnegative: bool, symmetric: bool, sampled: bool) -> None:
    if symmetric and (nonnegative or sampled):
        raise ValueError("A symmetric fit can be neither nonnegative nor sampled.")
    if partial and (symmetric or sampled):
        raise ValueError("A symmetric or sampled fit needs every entry, and some are missing.")


def _checked_start(start: Any, target: Target, rank: int) -> CP:
    start = start if isinstance(start, CP) else CP(*start)
    if start.shape != target.shape or start.rank != rank:
        raise ValueError(f"start must have shape {target.shape} and rank {rank}, unlike {start}.")
    return replace(start, weights=start.weights / target.scale)
