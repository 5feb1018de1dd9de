"""From a start to a good optimum: split up to k components, then split and merge."""

from dataclasses import replace

import numpy as np

from latent_tensor.models.gaussians.family import Family
from latent_tensor.models.gaussians.merging import merge_down
from latent_tensor.models.gaussians.splitting import find_splits, with_splits
from latent_tensor.models.mixtures import Ascent, Parameters

_TOLERANCE, _FEW_STEPS, _MANY_STEPS = 3e-4, 8, 30
_MAX_ROUNDS, _PATIENCE = 16, 3  # exchanges in all; and single ones that may fail in a row
_LEAST_COUNT = 3  # a component of the start that draws fewer samples came from noise
# From here, diagonal components are so much easier to fit that they often find better clusters.
_MANY_FEATURES = 8
# The search sees this many samples, unless there are fewer than twice as many.
_LEAST_SAMPLES, _SAMPLES_PER_COMPONENT, _SAMPLES_PER_FEATURE = 8192, 1000, 30


def search(
    samples: np.ndarray,
    start: Parameters,
    k: int,
    family: Family,
    rng: np.random.Generator,
) -> Parameters:
    """A mixture of k components near a good optimum, from a diagonal one of k or fewer."""
    n, d = samples.shape
    for_each = _SAMPLES_PER_FEATURE * d if family.kind == "full" else 0
    size = max(_LEAST_SAMPLES, k * max(_SAMPLES_PER_COMPONENT, for_each))
    few = samples if n < 2 * size else samples[np.sort(rng.choice(n, size, replace=False))]
    # A full covariance would mould itself to the errors of the start.
    simple, width = replace(family, kind="diag") if family.is_dense else family, -(-k // 3)
    weights, *rest = simple.climb(few, start, _TOLERANCE, _FEW_STEPS).parameters
    alive = weights >= min(_LEAST_COUNT / len(few), weights.max())
    start = weights[alive] / weights[alive].sum(), *(part[alive] for part in rest)

    def settled(mixture: Parameters, family: Family, samples: np.ndarray = few) -> Ascent:
        grown = grow(samples, family.constrained(mixture), k, family, rng)
        return family.climb(samples, grown, _TOLERANCE, _MANY_STEPS)

    best = settled(start, family)
    if family.is_dense and d >= _MANY_FEATURES and k > 1:
        other = exchange(few, settled(start, simple), width, 1, simple, rng)
        other = settled(other.parameters, family)
        best = best if _gain(other, best, len(few), family) > 0 else other
    best = exchange(few, best, width, _PATIENCE, family, rng)
    if few is not samples:  # a rare cluster may show only among all samples
        best = exchange(samples, settled(best.parameters, family, samples), 1, 1, family, rng)
    return best.parameters


def grow(
    samples: np.ndarray, mixture: Parameters, k: int, family: Family, rng: np.random.Generator
) -> Parameters:
    """Split the half of the components that gain most, and again, until there are k."""
    while (size := len(mixture[0])) < k:
        splits = find_splits(samples, mixture, family, rng)
        order = np.argsort([-split.gain for split in splits], kind="stable")
        wider = with_splits(mixture, splits, order[: min(k - size, -(-size // 2))])
        mixture = family.climb(samples, wider, _TOLERANCE, _FEW_STEPS).parameters
    return mixture


def exchange(
    samples: np.ndarray,
    best: Ascent,
    width: int,
    patience: int,
    family: Family,
    rng: np.random.Generator,
) -> Ascent:
    """Split `width` components and merge as many pairs, for as long as that gains.

    After a failure the width halves, and from 1 the next best split is tried.
    """
    k, splits, n_failures = len(best.parameters[0]), None, 0
    for _ in range(_MAX_ROUNDS if k > 1 else 0):
        splits = splits or find_splits(samples, best.parameters, family, rng)
        gains = np.array([split.gain for split in splits])
        chosen = np.argsort(-gains, kind="stable")[: (gains > 0).sum()][n_failures:][:width]
        if len(chosen) == 0 or n_failures == patience:
            break
        wider = with_splits(best.parameters, splits, chosen)
        wider = family.climb(samples, wider, _TOLERANCE, _FEW_STEPS).parameters
        fit = family.climb(samples, merge_down(samples, wider, k, family), _TOLERANCE, _MANY_STEPS)
        if (gain := _gain(best, fit, len(samples), family)) > 0:
            best = fit
        if gain > 2 * _TOLERANCE:
            splits, n_failures = None, 0
        else:
            width, n_failures = max(1, len(chosen) // 2), n_failures + (len(chosen) == 1)
    return best


def _gain(old: Ascent, new: Ascent, n: int, family: Family) -> float:
    """In mean log-likelihood, less any rise in optimism.

    Without that, components of a few samples would win: they have any likelihood one wants.
    """
    before, after = (family.optimism(n * fit.parameters[0]).sum() for fit in (old, new))
    return new.score - old.score - max(after - before, 0) / n
