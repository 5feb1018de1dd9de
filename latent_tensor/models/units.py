"""The coordinates in which a mixture is fitted."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.gaussians import describe_columns
from latent_tensor.kernels.runtime import read_only
from latent_tensor.models.mixtures import Parameters

_FAR = 1e100  # deviations; beyond, a squared distance could overflow
_LEAST_SCALE, _MOST_SCALE = 1e-130, 1e130  # variances, floored, must fit a float64


@dataclass(frozen=True)
class Units:
    """A sample is x = centre + scale · z; both are (d,)."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, data: np.ndarray, shared: bool = False) -> Self:
        """Mean 0 and variance 1: in each column, or if the scale is `shared`, on average.

        NaN is a gap. A constant column takes the median scale.
        """
        centre, scale, varying = describe_columns(read_only(np.ascontiguousarray(data)))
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
