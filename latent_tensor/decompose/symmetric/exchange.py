"""The search around a symmetric fit: add what it lacks, exchange what is poor, drop the excess.

Many starts, clustering and joint refinement are the plan of Anandkumar, Ge and Janzamin (2014) for
ranks above the dimension. Here the starts run on what the fit leaves, and so find what it missed.
"""

import math
from dataclasses import replace

import numpy as np

from latent_tensor.decompose.symmetric.deflation import Remainder, cluster_heads, unit
from latent_tensor.decompose.symmetric.orthogonal import NEGLIGIBLE
from latent_tensor.decompose.symmetric.refinement import CANCELLED, ROUNDING, Fit, looseness, refine

_LEAST_SPARE, _RANK_PER_SPARE = 4, 8
_TRIAL_STEPS, _TRIAL_TOLERANCE = 40, 1e-3
_GROWTH, _GROWING_TOLERANCE = 1.25, 0.03
_MAX_EXCHANGES, _PATIENCE = 16, 4
# An exchange is tried where the remainder has a component of this share of the least loss. Above
# the dimension, or with components this crowded, a wrong fit can leave less: it is always tried.
_WORTH_TRYING, _CROWDED = 0.3, 10
_RESTRAINT = 1e-3  # a penalty during an exchange, which parts pairs that grow and cancel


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
        base, least = fit, _WORTH_TRYING * fit.losses().min()
        doubtful = fit.rank > tensor.dimension or fit.crowding().max() > _CROWDED
        if n_idle and (doubtful or fit.rank > _LEAST_SPARE << n_idle):
            # The usual trap is a few components that cancel, or do the work of fewer.
            base = _without_loosest(fit, _LEAST_SPARE << (n_idle - 1), rng)
        grown = _grown(base, rank + n_spare, 0 if doubtful else least, rng)
        if grown is None:
            break
        while grown.rank <= rank and (more := _grown(grown, rank + n_spare, 0, rng)):
            grown = more
        grown = settle(grown.penalised(_RESTRAINT))
        if n_idle % 2 and grown.rank > rank:
            grown = _without_loosest(grown.pruned(rank + 1), 1, rng)
        trial = settle(grown.pruned(rank))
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
            trial = refine(_without_loosest(fit, 1, rng), min(max_iter, _TRIAL_STEPS), tol)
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


def _without_loosest(fit: Fit, n_dropped: int, rng: np.random.Generator) -> Fit:
    return fit.keeping(looseness(fit, rng).argsort()[: max(1, fit.rank - n_dropped)])
