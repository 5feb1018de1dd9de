"""Add components by splitting those whose samples are least like one Gaussian."""

from dataclasses import dataclass, replace

import numpy as np

from latent_tensor.kernels.threads import Workers
from latent_tensor.models.gaussians.births import find_births
from latent_tensor.models.gaussians.family import Family
from latent_tensor.models.mixtures import Parameters

_LABELLED_CELLS = 2**22  # shares held at a time
_LEAST_TRIED, _TRIED_PER_FEATURE = 1024, 20  # samples on which a component's split is tried
_POWER_STEPS, _TOLERANCE = 6, 3e-4
# In few dimensions halves overlap, and EM is slow to undo the harm of a hard cut.
_FEW_FEATURES, _LONG_STEPS, _SHORT_STEPS = 8, 12, 4
_THREADED_CELLS = 2**14  # in a component's samples; below, threads wait for the interpreter


@dataclass(frozen=True)
class Split:
    """Two components, with weights that sum to 1, and their gain in corrected log-likelihood."""

    halves: Parameters
    gain: float


def find_splits(
    samples: np.ndarray, mixture: Parameters, family: Family, rng: np.random.Generator
) -> list[Split]:
    """The best split found for each component: in two parts, or of a rare cluster from it."""
    (n, d), k = samples.shape, len(mixture[0])
    scores, labels = _deal(samples, mixture, family, rng)
    alone = replace(family, workers=Workers(1), tick=lambda: None)
    most = max(_LEAST_TRIED, _TRIED_PER_FEATURE * d)
    groups = [np.flatnonzero(labels == c) for c in range(k)]
    tried = [rng.choice(rows, most, replace=False) if len(rows) > most else rows for rows in groups]
    guess = rng.standard_normal((d,))

    def halves(c: int, share: float, mean: np.ndarray) -> Parameters:
        return np.array([1 - share, share]), np.array([mixture[1][c], mean]), mixture[2][[c, c]]

    def split(c: int) -> Split:
        if len(groups[c]) < 2:
            return Split(halves(c, 0.5, mixture[1][c]), -np.inf)
        return _split(samples[tried[c]], len(groups[c]), alone, guess)

    threaded = min(n // k, most) * d >= _THREADED_CELLS
    splits = (family if threaded else alone).workers.map(split, range(k))
    births = find_births(samples, scores, labels, mixture, family)
    for c, count, mean, gain in zip(*births, strict=True):
        if gain > max(splits[c].gain, 0):
            splits[c] = Split(halves(c, min(count / len(groups[c]), 0.5), mean), gain)
    return splits


def with_splits(mixture: Parameters, splits: list[Split], chosen: np.ndarray) -> Parameters:
    """The mixture with the halves of the `chosen` components after the others."""
    parts = [tuple(np.delete(part, chosen, axis=0) for part in mixture)]
    parts += [(splits[c].halves[0] * mixture[0][c], *splits[c].halves[1:]) for c in chosen]
    return tuple(np.concatenate(each) for each in zip(*parts, strict=True))


def _deal(
    samples: np.ndarray, mixture: Parameters, family: Family, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's log-density, and a component drawn by its probabilities.

    The most probable one would cut off the tails, and so make true Gaussians look worth splitting.
    """
    n, size = len(samples), _LABELLED_CELLS // len(mixture[0])
    scores, labels = np.empty(n), np.zeros(n, np.intp)
    for rows in (slice(start, start + size) for start in range(0, n, size)):
        scores[rows], shares = family.posterior(samples[rows], mixture)
        left = rng.random(shares.shape[1])
        for row in shares[:-1]:
            left -= row
            labels[rows] += left > 0
    return scores, labels


def _split(members: np.ndarray, count: int, family: Family, guess: np.ndarray) -> Split:
    """Try a few cuts of some of a component's `count` samples, and take the best on by EM."""
    n = len(members)
    whole = family.from_shares(members, np.ones((1, n)))
    before = family.step(members, whole)[0]
    trials = []
    for side in _cuts(members - whole[1], whole[2][0], guess):
        score, halves = family.step(members, family.from_shares(members, np.array([side, ~side])))
        trials.append((score - family.optimism(n * halves[0]).sum() / n, halves))
    halves = max(trials, key=lambda trial: trial[0])[1]
    n_steps = _LONG_STEPS if members.shape[1] < _FEW_FEATURES else _SHORT_STEPS
    fit = family.climb(members, halves, _TOLERANCE, n_steps)
    one, *two = family.optimism(n * np.append(1, fit.parameters[0]))
    return Split(fit.parameters, (fit.score - before - (sum(two) - one) / n) * count)


def _cuts(centred: np.ndarray, covariance: np.ndarray, guess: np.ndarray) -> list[np.ndarray]:
    """Ways to part samples in two, as masks.

    They lie across the widest direction; across the column that is nearest to having two values;
    and, for a full covariance, across the direction of least kurtosis, which parts clusters that
    are long and parallel.
    """
    for _ in range(_POWER_STEPS):
        guess = (centred @ guess) @ centred
        guess /= max(abs(guess).max(), 1e-300)
    lines = [centred @ guess, _most_bimodal(centred)]
    if len(covariance) > 1 and len(centred) > 4 * len(covariance):
        white = centred @ np.linalg.inv(np.linalg.cholesky(covariance)).T
        weighted = white * np.einsum("ij,ij->i", white, white)[:, None]
        axes = np.c_[np.linalg.eigh(weighted.T @ white)[1], weighted.sum(axis=0)]
        lines.append(_most_bimodal(white @ axes))
    return [line > _threshold(line) for line in lines]


def _most_bimodal(columns: np.ndarray) -> np.ndarray:
    """The centred column with the least kurtosis − skewness², which is 1 only for two values."""
    squares = columns * columns
    second = squares.sum(axis=0).clip(1e-100)
    third, fourth = (np.einsum("ij,ij->j", squares, other) for other in (columns, squares))
    excess = (fourth - third**2 / second) / second**2
    return columns[:, np.where(second > 1e-20, excess, np.inf).argmin()]


def _threshold(line: np.ndarray) -> float:
    """The cut of centred values that leaves the least variance on its two sides."""
    ordered, sizes = np.sort(line), np.arange(1, len(line))
    best = (ordered.cumsum()[:-1] ** 2 / (sizes * sizes[::-1])).argmax()
    return (ordered[best] + ordered[best + 1]) / 2
