"""Score functions Sₘ = (−1)ᵐ ∇ᵐp / p, and their cross-moments with a target.

By Stein's identity E[f(x) Sₘ(x)] = E[∇ᵐf(x)] (Janzamin, Sedghi and Anandkumar 2015).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from latent_tensor.linalg.arguments import as_count
from latent_tensor.tensors import Implicit, Symmetric, implicit
from latent_tensor.tensors.algebra import finite

# Takes vectors (d, n), and gives Σ y Sₘ(x)(I, v, …, v) for each, over some of the samples.
Sums: TypeAlias = Callable[[np.ndarray], np.ndarray]


class Score(ABC):
    """The score functions of one density p, at orders 1 to 4."""

    dimension: int | None = None

    def cross_moment(self, data: Any, target: Any, order: int) -> Implicit:
        """The mean of y Sₘ(x), as an implicit tensor: each contraction is a pass over the samples.

        Args:
            data: x, (samples, d).
            target: y, (samples,).
            order: m, from 1 to 4.
        """
        order, rows = as_count(order, "order", 1, 4), self._rows(data)
        weights = finite(target, "The target")
        if weights.shape != rows.shape[:1]:
            raise ValueError(
                f"The target needs one number for each of the {len(rows):,} samples, not the "
                f"shape {weights.shape}. Take several outputs one at a time."
            )
        parts = tuple(self._sums(rows, weights / len(rows), order))
        moment = _ScoreMoment(parts, rows.shape[1], order)
        return implicit(moment.along(np.ones((rows.shape[1], 1)))[:, 0] if order == 1 else moment)

    def at(self, point: Any, order: int) -> Implicit:
        """Sₘ(x) at one point, (d,), as an implicit tensor."""
        return self.cross_moment([point], [1], order)

    @abstractmethod
    def _sums(self, rows: np.ndarray, weights: np.ndarray, order: int) -> Iterable[Sums]:
        """Parts that add up to the weighted sum over the rows."""

    def _rows(self, data: Any) -> np.ndarray:
        rows = finite(data, "The data")
        if rows.ndim != 2 or not rows.size or self.dimension not in (None, rows.shape[1]):
            raise ValueError(
                f"The data must have shape (samples, {self.dimension or 'd'}), not {rows.shape}."
            )
        return rows


@dataclass(frozen=True)
class _ScoreMoment(Symmetric):
    parts: tuple[Sums, ...]
    size: int
    degree: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,) * self.degree

    def along(self, vectors: np.ndarray) -> np.ndarray:
        return sum((part(vectors) for part in self.parts), np.zeros(vectors.shape))
