"""The CP format: a weighted sum of outer products."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from latent_tensor.kernels.device import Array


@dataclass(frozen=True, repr=False)
class CP:
    """T = Σᵣ weights[r] · factors[0][:, r] ⊗ factors[1][:, r] ⊗ …"""

    weights: Array
    factors: tuple[Array, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(factor) for factor in self.factors)

    @property
    def rank(self) -> int:
        return len(self.weights)

    @property
    def n_parameters(self) -> int:
        return self.rank * (1 + sum(self.shape))

    def norm(self) -> float:
        """The Frobenius norm."""
        scale = float(abs(self.weights).max()) or 1.0  # squares of extreme weights would overflow
        overlaps = reduce(np.multiply, (factor.T @ factor for factor in self.factors))
        return (
            scale * max(float((self.weights / scale) @ overlaps @ (self.weights / scale)), 0) ** 0.5
        )

    def at(self, indices: Array) -> Array:
        """The entries at an (entries, order) array of indices."""
        columns = np.asarray(indices).T
        rows = (factor[column] for factor, column in zip(self.factors, columns, strict=True))
        return reduce(np.multiply, rows) @ self.weights

    def to_dense(self) -> Array:
        """The whole array."""
        *leading, last = self.factors
        return (
            reduce(lambda left, factor: left[..., None, :] * factor, leading, self.weights) @ last.T
        )

    def __repr__(self) -> str:
        return f"CP(shape={self.shape}, rank={self.rank})"
