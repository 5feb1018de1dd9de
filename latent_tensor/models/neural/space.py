"""The whitened coordinates in which a network is fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.sample_panels import PANEL
from latent_tensor.linalg import whiten
from latent_tensor.models.neural.directions import CrossMoment
from latent_tensor.models.neural.problem import Problem
from latent_tensor.models.neural.targets import Targets
from latent_tensor.models.panels import Panels
from latent_tensor.models.units import Units
from latent_tensor.moments import cumulant
from latent_tensor.moments.scores import Score

_LEAST_VARIANCE = 1e-9  # of a direction of standardised features that counts
_BIAS_PRIOR = 0.3  # of the weight decay on other weights


@dataclass(frozen=True)
class Space:
    """z = (1, `matrix`ᵀ(x − `mean`)), with the weight decay's `prior` on each coordinate."""

    mean: np.ndarray
    matrix: np.ndarray
    prior: np.ndarray

    @classmethod
    def of(cls, data: np.ndarray, cpu: Cpu) -> Self:
        units = Units.of(data)
        covariance = cumulant(data, 2, n_jobs=cpu.workers.n_threads).to_dense()
        correlations = covariance / units.scale / units.scale[:, None]
        if not correlations.trace() > _LEAST_VARIANCE:
            return cls(units.centre, np.zeros((data.shape[1], 1)), np.ones(2))
        matrix = whiten(correlations, min(data.shape)).matrix
        matrix = matrix[:, (matrix**2).sum(axis=0) < 1 / _LEAST_VARIANCE]
        # Signs that follow the data, so that rounding or other units give the same network.
        matrix = matrix * np.copysign(1, np.cos(np.arange(len(matrix))) @ matrix)
        prior = np.r_[_BIAS_PRIOR, (matrix**2).sum(axis=0)]
        return cls(units.centre, matrix / units.scale[:, None], prior)

    def problem(
        self, data: np.ndarray, targets: Targets, kind: int, cpu: Cpu, on_pass: Callable[[], object]
    ) -> Problem:
        panels = Panels.of(data, self.mean, np.pad(self.matrix, ((0, 0), (1, 0))), cpu)
        panels.array[:, :PANEL] = 1
        return Problem(panels, targets.rows, targets.labels is not None, kind, self.prior, on_pass)

    def cross_moment(self, density: Score, data: np.ndarray) -> CrossMoment:
        """Derivatives by z, from the density's by x."""
        centred = data - self.mean
        inverse = centred.T @ (centred @ self.matrix) / len(data)
        return lambda target, order: density.cross_moment(data, target, order).project(inverse)
