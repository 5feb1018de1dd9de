"""Symmetric CP of any order and rank: power steps, many starts, clustering, joint refinement.

The plan for ranks above the dimension is that of Anandkumar, Ge and Janzamin (2014). Here the
starts run on what the fit so far leaves, so that they also find what it has missed.
"""

import math
from dataclasses import replace

import numpy as np

from latent_tensor.decompose.deflation import Remainder, cluster_heads, unit
from latent_tensor.decompose.orthogonal import NEGLIGIBLE, iterate
from latent_tensor.decompose.refinement import ROUNDING, Fit, refine
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.arguments import as_count
from latent_tensor.tensors import CP
from latent_tensor.tensors.format import check_cells, frobenius
from latent_tensor.tensors.symmetric import check_symmetric
from latent_tensor.tensors.target import Target

MAX_RANK = 4096  # a step inverts a matrix of this size
_SPARE = 4  # vectors beyond the rank, at least, in the start and in an exchange
_START_STEPS, _START_TOLERANCE = 8, 1e-2
_TRIAL_STEPS, _TRIAL_TOLERANCE = 40, 1e-3
_MAX_EXCHANGES, _PATIENCE = 30, 3
# An exchange is tried where the remainder has a component of this share of the least loss.
_WORTH_TRYING = 0.3
# A ridge during an exchange parts the pairs that grow without bound and cancel.
_RESTRAINT = 0.003
_NEARLY_REDUNDANT = 0.02  # a loss, as a share of the largest
_CANCELLED = 1e-5  # an error below this, taken as a difference of squares, has few right digits


def symmetric_cp(
    target: Target,
    rank: int,
    start: CP | None,
    max_iter: int,
    tol: float,
    rng: np.random.Generator,
    device: Cpu,
) -> CP:
    """Fit `target.tensor` ≈ Σᵢ λᵢ vᵢ⊗…⊗vᵢ with unit vᵢ and falling |λᵢ|, by least squares.

    Weights may be negative at even orders. Components that the tensor lacks get a weight of zero.
    """
    tensor = as_symmetric(target, rank, device)
    if tensor.order == 2:
        fit = _eigenpairs(tensor, rank, max_iter, tol, rng)
    else:
        vectors = simultaneous_start(tensor, rank, rng) if start is None else start.factors[0]
        fit = complete(tensor, vectors, rank, max_iter, tol, rng)
    return to_cp(fit, target, rank, rng)


def as_symmetric(target: Target, rank: int, device: Cpu) -> Remainder:
    """Check that a target is whole and symmetric, and that the rank is within the limits."""
    check_cells((target.shape[0], 8 * as_count(rank, "rank", most=MAX_RANK)), "The work space")
    check_symmetric(target.complete().on(device))
    return Remainder.of(target, device)


def simultaneous_start(tensor: Remainder, rank: int, rng: np.random.Generator) -> np.ndarray:
    """At most `rank` orthonormal vectors. Orthogonality keeps them on different components."""
    starts = rng.standard_normal((tensor.dimension, min(tensor.dimension, rank + _SPARE)))
    weights, vectors = iterate(tensor, starts, _START_STEPS, _START_TOLERANCE)
    return vectors[:, weights >= NEGLIGIBLE * weights[0]][:, :rank]


def complete(
    tensor: Remainder,
    vectors: np.ndarray,
    rank: int,
    max_iter: int,
    tol: float,
    rng: np.random.Generator,
) -> Fit:
    """Add to the vectors up to `rank`, exchange poor ones for better, and refine all together."""

    def settle(fit: Fit, ridge: float = 0) -> Fit:
        fit = Fit.at(tensor, fit.vectors, fit.images, ridge) if ridge else fit
        return refine(fit, min(max_iter, _TRIAL_STEPS), max(tol, _TRIAL_TOLERANCE))

    fit = Fit.at(tensor, unit(vectors, tensor.dimension**-0.5))
    fit = settle(fit) if fit.rank == rank or rank <= tensor.dimension else fit
    while fit.rank < rank and (grown := _grown(fit, rank - fit.rank, 0, rng)):
        fit = settle(grown) if grown.rank == rank else refine(grown, 3, _TRIAL_TOLERANCE)
    n_idle = 0
    for _ in range(min(max_iter, _MAX_EXCHANGES)):
        grown = _grown(fit, max(_SPARE, rank // 8), _WORTH_TRYING * fit.losses().min(), rng)
        if grown is None:
            break
        trial = settle(settle(grown, _RESTRAINT).pruned(rank))
        scale = fit.misfit if fit.misfit > 0 else fit.losses().min() ** 2
        gain = trial.explained - fit.explained
        n_idle = 0 if gain > _TRIAL_TOLERANCE * scale + ROUNDING * fit.explained else n_idle + 1
        fit = replace(trial, history=(*fit.history, fit.explained)) if gain > 0 else fit
        if n_idle == _PATIENCE:
            break
    return _without_excess(refine(fit, max_iter, tol), max_iter, tol)


def _grown(fit: Fit, n_wanted: int, least: float, rng: np.random.Generator) -> Fit | None:
    """With up to `n_wanted` components of the remainder, if any is heavier than `least`."""
    least = max(least, 2 * NEGLIGIBLE * fit.explained**0.5)
    if fit.misfit <= least**2:
        return None
    weights, vectors = cluster_heads(fit.remainder(), n_wanted, rng)
    vectors = vectors[:, abs(weights) > least]
    if not vectors.size:
        return None
    images = np.hstack([fit.images, fit.tensor.along(vectors)])
    return Fit.at(fit.tensor, np.hstack([fit.vectors, vectors]), images)


def _without_excess(fit: Fit, max_iter: int, tol: float) -> Fit:
    """Drop the components without which the fit is as good."""
    enough = fit.explained * (1 - 10 * ROUNDING)
    while fit.rank > 1 and (losses := fit.losses()).min() <= _NEARLY_REDUNDANT * losses.max():
        trial = replace(fit.pruned(fit.rank - 1), converged=fit.converged)
        if trial.explained < enough and not fit.misfit > _CANCELLED**2:
            trial = refine(trial, min(max_iter, _TRIAL_STEPS), tol)
        if trial.explained < enough:
            break
        fit = replace(trial, history=fit.history)
    return fit


def _eigenpairs(
    matrix: Remainder, rank: int, max_iter: int, tol: float, rng: np.random.Generator
) -> Fit:
    """The eigenpairs of greatest magnitude, by subspace iteration."""
    size, history = matrix.dimension, [-math.inf]
    images = rng.standard_normal((size, min(size, 2 * rank + 8 * _SPARE)))
    for _ in range(max_iter):
        basis = np.linalg.qr(images)[0]
        images = matrix.along(basis)
        values, axes = np.linalg.eigh(basis.T @ images)
        axes = axes[:, np.argsort(-abs(values))[:rank]]
        fit = Fit.at(matrix, basis @ axes, images @ axes)
        history.append(fit.explained)
        if converged := history[-1] - history[-2] <= max(ROUNDING, tol * fit.misfit):
            break
    return replace(fit, history=tuple(history[1:-1]), converged=converged or len(values) == size)


def to_cp(fit: Fit, target: Target, rank: int, rng: np.random.Generator) -> CP:
    """On the scale of `target.tensor`, in a stable order and sign, padded with zero weights."""
    tensor, falling = fit.tensor, np.argsort(-abs(fit.weights), kind="stable")
    weights, vectors = fit.weights[falling] * tensor.scale, fit.vectors[:, falling]
    weights[abs(weights) <= NEGLIGIBLE * abs(weights[0])] = 0
    if tensor.order % 2:
        weights, vectors = abs(weights), vectors * np.copysign(1, weights)
    else:
        vectors = vectors * np.sign(vectors[abs(vectors).argmax(axis=0), range(fit.rank)])
    if fit.rank < rank:
        spare = rng.standard_normal((tensor.dimension, rank - fit.rank))
        if rank <= tensor.dimension:
            spare = np.linalg.qr(np.hstack([vectors, spare]))[0][:, fit.rank :]
        weights, vectors = np.pad(weights, (0, rank - fit.rank)), np.hstack([vectors, unit(spare)])
    found = CP(weights, (vectors,) * tensor.order)
    if math.isnan(tensor.total):
        return replace(found, converged=fit.converged)
    errors = [max(tensor.total - x, 0) ** 0.5 for x in (*fit.history, fit.explained)]
    if errors[-1] < _CANCELLED and isinstance(target.tensor, np.ndarray):
        errors[-1] = frobenius(found.to_dense() - target.tensor) / tensor.scale
    return replace(found, history=tuple(errors), converged=fit.converged)
