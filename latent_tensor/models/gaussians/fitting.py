"""From data to a mixture: standardise, take the moments, search, and climb."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.gaussians.family import Family
from latent_tensor.models.gaussians.search import grow, search
from latent_tensor.models.gaussians.start import Spread, moment_start
from latent_tensor.models.mixtures import Ascent, Parameters
from latent_tensor.models.resolution import Resolution
from latent_tensor.models.units import Units

_LEAST_FLOOR = 1e-14  # of a column's variance; less is lost to rounding


@dataclass(frozen=True)
class Problem:
    """Standardised samples, and the mixtures of k components that may describe them.

    Attributes:
        blurred: The family of the search, with ties spread out. They would else decide it: a
            component that narrows onto them gains more than one that finds a cluster.
    """

    units: Units
    samples: np.ndarray
    spread: Spread
    k: int
    family: Family
    blurred: Family
    cpu: Cpu

    @classmethod
    def of(
        cls,
        data: np.ndarray,
        k: int,
        kind: str,
        is_round: bool,
        reg_covar: float,
        cpu: Cpu,
        tick: Callable[[], Any] = lambda: None,
    ) -> Self:
        """Unless the components are round, each column has its own units."""
        units = Units.of(data, is_round)
        samples = units.standardise(data, cpu)
        resolution, spread = Resolution.of(samples), Spread.of(samples, cpu)
        floor = max(reg_covar, _LEAST_FLOOR) * resolution.spread**2
        family, least = Family(kind, floor, cpu.workers, tick), resolution.least(len(data) / k)
        blurred = family.with_floors(floor + resolution.blur, least)
        spread = spread if is_round else spread.evened(k)
        return cls(units, samples, spread, k, family.with_floors(floor, least), blurred, cpu)

    def start(self, rng: np.random.Generator) -> Parameters:
        """The moments' estimate, of at most k components."""
        weights, means, variances = moment_start(self.samples, self.spread, self.k, rng, self.cpu)
        return weights, means, variances + self.family.floor.mean()

    def completed(self, start: Parameters, rng: np.random.Generator) -> Parameters:
        """The start, with splits for the components that it lacks."""
        return grow(self.samples, self.family.constrained(start), self.k, self.family, rng)

    def refined(
        self, start: Parameters, tol: float, max_iter: int, rng: np.random.Generator
    ) -> Ascent:
        found = search(self.samples, start, self.k, self.blurred, rng)
        return self.family.climb(self.samples, found, tol, max_iter)

    def restored(self, mixture: Parameters) -> Parameters:
        """The result, in the data's own units."""
        return self.units.restore(self.family.shrunk(mixture, len(self.samples)))
