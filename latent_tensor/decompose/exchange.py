"""The search around a symmetric fit: add what it lacks, exchange what is poor, drop the excess.

Many starts, clustering and joint refinement are the plan of Anandkumar, Ge and Janzamin (2014) for
ranks above the dimension. Here the starts run on what the fit leaves, and so find what it missed.
"""

import math
from dataclasses import replace

import numpy as np

from latent_tensor.decompose.deflation import Remainder, cluster_heads, unit
from latent_tensor.decompose.orthogonal import NEGLIGIBLE
from latent_tensor.decompose.refinement import CANCELLED, ROUNDING, Fit, refine

_LEAST_SPARE, _RANK_PER_SPARE = 4, 8
_GROWING_STEPS, _TRIAL_STEPS, _TRIAL_TOLERANCE = 3, 40, 1e-3
_GROWTH, _GROWING_TOLERANCE = 1.25, 0.03
_MAX_EXCHANGES, _PATIENCE = 12, 3
# An exchange is tried where the remainder has a component of this share of the least loss. Above
# the dimension, or with components this crowded, a wrong fit can leave less: it is always tried.
_WORTH_TRYING, _CROWDED = 0.3, 10
_RESTRAINT = 1e-3  # a penalty during an exchange, which parts pairs that grow and cancel
_THINNING, _THINNING_ROUNDS = 0.01, 8


def complete(
    tensor: Remainder,
    vectors: np.ndarray,
    rank: int,
    max_iter: int,
    tol: float,
    rng: np.random.Generator,
) -> Fit:
    """Add to the vectors up to `rank`, exchange poor ones for better, and refine all together."""

    def settle(fit: Fit) -> Fit:
        return refine(fit, min(max_iter, _TRIAL_STEPS), max(tol, _TRIAL_TOLERANCE))

    fit = Fit.at(tensor, unit(vectors, tensor.dimension**-0.5))
    while fit.rank < rank:  # by stages, so as to stop near the rank of a tensor that has less
        fit = refine(fit, min(max_iter, _TRIAL_STEPS), _GROWING_TOLERANCE)
        grown = _grown(fit, min(rank, math.ceil(_GROWTH * fit.rank)), 0, rng)
        if grown is None:
            break
        fit = grown
    fit = settle(fit)
    n_idle, n_spare = 0, max(_LEAST_SPARE, rank // _RANK_PER_SPARE)
    for _ in range(min(max_iter, _MAX_EXCHANGES)):
        crowding, least = fit.crowding(), fit.losses().min()
        doubtful = fit.rank > tensor.dimension or crowding.max() > _CROWDED
        base = fit
        if n_idle and doubtful:  # the usual trap is a few components that cancel one another
            kept = crowding.argsort()[: max(1, fit.rank - n_idle * n_spare)]
            base = refine(fit.keeping(kept), _GROWING_STEPS, tol)
        grown = _grown(base, rank + n_spare, 0 if doubtful else _WORTH_TRYING * least, rng)
        if grown is None:
            break
        trial = settle(settle(grown.penalised(_RESTRAINT)).pruned(rank))
        gain = trial.explained - fit.explained
        notable = _TRIAL_TOLERANCE * (fit.misfit if fit.misfit > 0 else least**2)
        n_idle = 0 if gain > notable + ROUNDING * fit.explained else n_idle + 1
        fit = replace(trial, history=(*fit.history, fit.explained)) if gain > 0 else fit
        if n_idle == _PATIENCE:
            break
    return _without_excess(refine(fit, max_iter, tol), max_iter, tol, rng)


def _grown(fit: Fit, rank: int, least: float, rng: np.random.Generator) -> Fit | None:
    """Up to `rank` with components of the remainder, if any is heavier than `least`."""
    least = max(least, 2 * NEGLIGIBLE * fit.explained**0.5)
    if fit.misfit <= least**2:
        return None
    weights, vectors = cluster_heads(fit.remainder(), rank - fit.rank, rng)
    vectors = vectors[:, abs(weights) > least]
    if not vectors.size:
        return None
    images = np.hstack([fit.images, fit.tensor.along(vectors)])
    return Fit.at(fit.tensor, np.hstack([fit.vectors, vectors]), images)


def _without_excess(fit: Fit, max_iter: int, tol: float, rng: np.random.Generator) -> Fit:
    """Drop the components without which the fit is as good."""
    rank, enough = fit.rank, fit.explained * (1 - 10 * ROUNDING)
    while fit.rank > 1:
        trial = fit.pruned(fit.rank - 1)
        if trial.explained < enough:
            if not _may_be_shorter(fit, rng):
                break
            trial = refine(_thinned(fit), max_iter, tol)
        if trial.explained < enough:
            break
        fit = replace(trial, history=fit.history)
    return fit if fit.rank == rank else refine(fit, max_iter, tol)


def _may_be_shorter(fit: Fit, rng: np.random.Generator) -> bool:
    """Whether the fit is exact, with dependent vectors. With independent ones it is unique."""
    if fit.misfit > CANCELLED**2 or np.linalg.eigvalsh(fit.overlaps)[0] > CANCELLED:
        return False
    probe = rng.standard_normal((fit.tensor.dimension, 1))
    return bool(np.linalg.norm(fit.remainder().along(probe)) < CANCELLED)


def _thinned(fit: Fit) -> Fit:
    """With fewer components, after a penalty on Σ |weights| has drained those that can go."""
    for _ in range(_THINNING_ROUNDS):
        fit = refine(fit.penalised(_THINNING), _GROWING_STEPS, 0)
    sizes = abs(fit.weights)
    n_left = min(int((sizes > _THINNING * sizes.mean()).sum()), fit.rank - 1)
    return fit.keeping(sizes.argsort()[-max(n_left, 1) :])
