"""The fourth moment of sparse sums, corrected so that only the atoms' own powers remain."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.tensors import Symmetric

_CHUNK, _LEAST_ROWS = 2**16, 256  # products that stay in the cache; rows that repay BLAS


@dataclass(frozen=True)
class AtomMoment(Symmetric):
    """T(v, v, v, v) = E (z·v)⁴ − `spherical` ‖v‖⁴ + (`offset`·v)⁴, over float32 `rows` z."""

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
        rows = (white + rivalry * mean).astype(np.float32, copy=False)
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
        single, step = vectors.astype(np.float32), max(_LEAST_ROWS, _CHUNK // vectors.shape[1])

        def cubes(run: slice) -> np.ndarray:
            total = np.zeros(vectors.shape)
            for start in range(run.start, run.stop, step):
                rows = self.rows[start : min(start + step, run.stop)]
                overlaps = rows @ single
                overlaps *= overlaps * overlaps
                total += rows.T @ overlaps
            return total

        images = self.device.sum_rows(cubes, (len(self.rows), vectors.shape[1] // 2))
        images = images / len(self.rows) - self.spherical * (vectors**2).sum(axis=0) * vectors
        return images + np.outer(self.offset, (self.offset @ vectors) ** 3)
