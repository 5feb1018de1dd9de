"""The CP format: a weighted sum of outer products."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np

from latent_tensor.kernels.device import Array
from latent_tensor.tensors.contraction import other_factors
from latent_tensor.tensors.dense import balanced_split, khatri_rao
from latent_tensor.tensors.format import Format


@dataclass(frozen=True, repr=False, eq=False)
class CP(Format):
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
        scale = float(abs(self.weights).max()) or 1.0  # squares of extreme weights would overflow
        overlaps = reduce(np.multiply, (factor.T @ factor for factor in self.factors))
        return (
            scale * max(float((self.weights / scale) @ overlaps @ (self.weights / scale)), 0) ** 0.5
        )

    def contract(self, factors: Sequence[Array], mode: int) -> Array:
        """As `Contractible.contract`."""
        theirs, ours = (other_factors(self.shape, f, mode) for f in (factors, self.factors))
        overlaps = (a.T @ b for a, b in zip(ours, theirs, strict=True))
        return self.factors[mode] @ reduce(np.multiply, overlaps, self.weights[:, None])

    def _at(self, indices: np.ndarray) -> np.ndarray:
        rows = (factor[column] for factor, column in zip(self.factors, indices.T, strict=True))
        return reduce(np.multiply, rows) @ self.weights

    def _to_dense(self) -> np.ndarray:
        split = balanced_split(self.shape)
        left = khatri_rao([self.weights[None], *self.factors[:split]])
        right = khatri_rao([np.ones((1, self.rank)), *self.factors[split:]])
        return (left @ right.T).reshape(self.shape)

    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, {"weights": self.weights} | {f"factor{m}": f for m, f in enumerate(self.factors)}

    @classmethod
    def _from_parts(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(arrays["weights"], tuple(arrays[f"factor{m}"] for m in range(len(arrays) - 1)))

    def _details(self) -> str:
        return f"rank={self.rank}"
