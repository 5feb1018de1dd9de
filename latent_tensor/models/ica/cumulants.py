"""The cumulants of whitened samples, each contraction one pass of a kernel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from latent_tensor.kernels.sources import sum_powers
from latent_tensor.models.panels import Panels
from latent_tensor.tensors import Symmetric


@dataclass
class Cumulant(Symmetric):
    """The third or fourth cumulant of whitened samples: Σᵢ κᵢ vᵢ⊗…⊗vᵢ for independent sources vᵢᵀz.

    It may be estimated from some of the samples that were whitened.
    """

    panels: Panels
    degree: int
    on_pass: Callable[[], object]
    n_passes: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.panels.size,) * self.degree

    def along(self, vectors: np.ndarray) -> np.ndarray:
        self.n_passes += 1
        self.on_pass()
        lengths = np.sqrt((vectors**2).sum(axis=0))
        units = vectors / (lengths + (lengths == 0))
        images = self.panels.average(sum_powers, units.T, self.degree)[:, : len(vectors)]
        return images.T * lengths ** (self.degree - 1)
