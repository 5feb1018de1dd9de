"""The coordinates in which a mixture is fitted, and the least variance in each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.mixtures import Parameters

_FAR = 1e100  # deviations; beyond, a squared distance could overflow
_SORTED, _QUANTILES, _TIE = 1024, 64, 1e-12
# The median gap between neighbouring quantiles of a Gaussian is a 20th of its deviation.
_GAPS_PER_DEVIATION, _NARROWEST = 20, 1e-3
_LEAST_SCALE, _MOST_SCALE = 1e-140, 1e140  # variances, floored, must fit a float64


@dataclass(frozen=True)
class Units:
    """A sample is x = centre + scale · z; both are (d,)."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, data: np.ndarray, shared: bool, cpu: Cpu) -> Self:
        """Mean 0 and variance 1: in each column, or if the scale is `shared`, on average."""
        first, n = data[0].astype(float), len(data)  # so that a constant's mean is exact
        with np.errstate(all="ignore"):
            centre = first + cpu.sum_rows(lambda r: (data[r] - first).sum(axis=0), data.shape) / n

        def squares(rows: slice) -> np.ndarray:
            block = data[rows] - centre
            return np.einsum("ij,ij->j", block, block)

        scale = np.sqrt(cpu.sum_rows(squares, data.shape) / n)
        varying = scale != 0
        varying[~varying] = (data[:, ~varying] != first[~varying]).any(axis=0)
        if not np.all((scale[varying] > _LEAST_SCALE) & (scale[varying] < _MOST_SCALE)):
            raise ValueError(
                f"Each column's deviation must be 0, or from {_LEAST_SCALE:g} to {_MOST_SCALE:g}. "
                "Rescale the data."
            )
        if not varying.any():
            return cls(centre, np.ones_like(scale))
        if shared:
            return cls(centre, np.full_like(scale, np.sqrt(np.mean(scale**2))))
        return cls(centre, np.where(varying, scale, np.median(scale[varying])))

    def standardise(self, data: np.ndarray, cpu: Cpu) -> np.ndarray:
        """z for each row, as float64."""
        samples, inverse = np.empty(data.shape), 1 / self.scale

        def fill(rows: slice) -> None:
            with np.errstate(over="ignore"):
                block = np.subtract(data[rows], self.centre, out=samples[rows])
                block *= inverse
            block.clip(-_FAR, _FAR, out=block)

        cpu.map_rows(fill, data.shape)
        return samples

    def apply(self, mixture: Parameters) -> Parameters:
        """The mixture of z, from that of x."""
        weights, means, covariances = mixture
        return weights, (means - self.centre) / self.scale, covariances / self._squares(covariances)

    def restore(self, mixture: Parameters) -> Parameters:
        """The mixture of x, from that of z."""
        weights, means, covariances = mixture
        return weights, self.centre + self.scale * means, covariances * self._squares(covariances)

    def _squares(self, covariances: np.ndarray) -> np.ndarray:
        return np.outer(self.scale, self.scale) if covariances.shape[1] > 1 else self.scale**2


def resolution(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each standardised column, the variance that its floor is a share of, and its grain.

    The grain is the square of the step in a rounded column, where most values are tied; else 0.
    Other columns take their variance where the values are dense. That follows from the gaps between
    quantiles, so neither outliers nor the distances between tight clusters raise it.
    """
    ordered = np.sort(samples[:: -(-len(samples) // _SORTED)], axis=0)
    levels = np.arange(_QUANTILES + 1) * (len(ordered) - 1) // _QUANTILES
    gaps = np.sort(np.diff(ordered[levels], axis=0), axis=0)
    n_ties = (gaps < _TIE).sum(axis=0)
    middle = gaps[np.minimum((n_ties + _QUANTILES) // 2, _QUANTILES - 1), range(gaps.shape[1])]
    dense = np.where(n_ties < _QUANTILES, _GAPS_PER_DEVIATION * middle, 1).clip(_NARROWEST, 1)
    steps = np.diff(ordered, axis=0)
    tied, least = (steps < _TIE).mean(axis=0), steps.min(axis=0, where=steps >= _TIE, initial=_FAR)
    grain = np.where((tied > 0.5) & (tied < 1) & (least > _NARROWEST), least, 0)
    return np.where(grain > 0, grain, dense) ** 2, grain**2
