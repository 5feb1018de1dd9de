"""The fourth moment of sparse sums, corrected so that only the atoms' own powers remain."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.moments.averages import Moment
from latent_tensor.moments.builders import moment
from latent_tensor.tensors import Symmetric


@dataclass(frozen=True)
class AtomMoment(Symmetric):
    """T(v, v, v, v) = E (z·v)⁴ − `spherical` ‖v‖⁴ + (`offset`·v)⁴, over the `rows` z."""

    rows: np.ndarray
    spherical: float
    offset: np.ndarray
    device: Cpu = field(default_factory=Cpu)

    @classmethod
    def of(cls, white: np.ndarray, mean: np.ndarray, rivalry: float, device: Cpu) -> Self:
        """Σᵢ λᵢ aᵢ⊗aᵢ⊗aᵢ⊗aᵢ for centred, whitened sums of atoms aᵢ that had this `mean`.

        Independent codes have a `rivalry` c of 0, and T is the fourth cumulant. When exactly s of k
        are non-zero, each makes the others less likely, and c = (k − s) / (s (k − 1)). T is the
        fourth derivative of M^c / c, for the moment generating function M.
        """
        rows = white + rivalry * mean
        return cls(rows, 3 * (1 - rivalry), (rivalry**3 * (1 - rivalry)) ** 0.25 * mean, device)

    def on_sphere(self) -> Self:
        """Of the rows' directions, less the Gaussian's: biased, but steady on few samples."""
        size, squares = self.dimension, np.einsum("ij,ij->i", self.rows, self.rows)
        rows = self.rows * np.sqrt(size / (squares + 1e-12))[:, None]
        return replace(self, rows=rows, spherical=3 * size / (size + 2), offset=0 * self.offset)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.rows.shape[1],) * 4

    def along(self, vectors: np.ndarray) -> np.ndarray:
        images = self._raw.contract([vectors] * 4, 0)
        images -= self.spherical * (vectors**2).sum(axis=0) * vectors
        return images + np.outer(self.offset, (self.offset @ vectors) ** 3)

    @cached_property
    def _raw(self) -> Moment:
        return moment(self.rows, 4, n_jobs=self.device.workers.n_threads)
