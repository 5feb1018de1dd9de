"""How narrow a Gaussian may be in each column. On tied values the likelihood has no bound."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from latent_tensor.kernels.gaussians import factorise

_SORTED, _QUANTILES, _TIE = 1024, 64, 1e-14
# The median gap between neighbouring quantiles of a Gaussian is a 20th of its deviation.
_GAPS_PER_DEVIATION, _NARROWEST = 20, 1e-9
_ROUNDED = 0.25  # of the values repeat another
_NEUTRAL = 0.2  # with this much added, two Gaussians fit a fair coin no better than one
_UNIFORM = 1 / 12  # the variance of a uniform distribution of width 1


@dataclass(frozen=True)
class Resolution:
    """Three lengths for each standardised column.

    Attributes:
        spread: The deviation where values are dense. It follows from the gaps between quantiles, so
            neither outliers nor the distances between tight clusters raise it.
        step: The least gap between values, in a rounded column; else 0.
        reach: How far from the commonest value lie half as many others as share it. That is the
            step if rounding is all, and more beside a spike, such as that of blank pixels.
    """

    spread: np.ndarray
    step: np.ndarray
    reach: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray) -> Self:
        """From some rows of (samples, columns), where NaN is a gap."""
        few = samples[:: -(-len(samples) // _SORTED)].T.copy()
        if len(flat := np.flatnonzero(~(np.fmax.reduce(few, 1) > np.fmin.reduce(few, 1)))):
            whole = samples[:, flat]  # the other values may be rare
            few[flat, 0], few[flat, -1] = np.fmin.reduce(whole), np.fmax.reduce(whole)
        few.sort()
        columns, last = np.arange(len(few)), np.maximum((few == few).sum(axis=1) - 1, 0)
        levels = np.arange(_QUANTILES + 1) * last[:, None] // _QUANTILES
        gaps = np.sort(np.diff(few[columns[:, None], levels]))
        middle = gaps[columns, _QUANTILES - 1 - (gaps > _TIE).sum(axis=1) // 2]
        spread = np.where(middle > _TIE, _GAPS_PER_DEVIATION * middle, 1)
        step, reach = np.zeros((2, len(few)))
        steps = np.diff(few)
        varying = (steps > _TIE).any(axis=1)
        if (rounded := varying & ((steps <= _TIE).sum(axis=1) > _ROUNDED * last)).any():
            steps = steps[rounded]
            step[rounded] = steps.min(axis=1, where=steps > _TIE, initial=np.inf)
            reach[rounded] = _reach(few[rounded], steps, last[rounded] + 1)
            # A constant may vary in new samples, and then as the other columns do.
            step[~varying] = np.median(step[varying])
        return cls(spread.clip(_NARROWEST, 1), step, np.maximum(step, np.minimum(reach, spread)))

    def least(self, count: float) -> np.ndarray:
        """The least variances of a component of `count` samples: rounding's, or one stray's."""
        return np.maximum(_UNIFORM * self.step**2, min(_UNIFORM, 1 / count) * self.reach**2)

    @property
    def blur(self) -> np.ndarray:
        """Variances that, once added, leave little to gain by narrowing onto tied values."""
        return np.maximum(_NEUTRAL * self.step**2, _UNIFORM * self.reach**2)


def raised(covariances: np.ndarray, least: np.ndarray) -> np.ndarray:
    """(k, d, d) or (k, 1, d), with each column's variance, given those before, at least `least`."""
    k, n_rows, d = covariances.shape
    lifts = factorise(np.ones(k), np.zeros((k, d)), covariances, least)[2][:, None]
    return covariances + (lifts * np.eye(d) if n_rows > 1 else lifts)


def _reach(ordered: np.ndarray, steps: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each sorted row, which has so many numbers before its NaNs."""
    rows, places = np.arange(len(ordered)), np.arange(steps.shape[1])
    runs = places - np.maximum.accumulate(np.where(steps <= _TIE, -1, places), axis=1)
    counts, commonest = runs.max(axis=1) + 1, ordered[rows, runs.argmax(axis=1)]
    distances = np.sort(abs(ordered - commonest[:, None]))
    return distances[rows, counts + np.minimum(counts, sizes - counts) // 2]
