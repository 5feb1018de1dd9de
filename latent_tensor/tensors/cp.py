"""The CP format: a weighted sum of outer products."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np

from latent_tensor.kernels.device import Array
from latent_tensor.tensors.contraction import other_factors
from latent_tensor.tensors.dense import balanced_split, khatri_rao
from latent_tensor.tensors.factored import Factored, as_part

_BLOCK_NUMBERS = 2**15  # gathered rows that stay in the cache


@dataclass(frozen=True, repr=False, eq=False)
class CP(Factored):
    """T = Σᵣ weights[r] · factors[0][:, r] ⊗ factors[1][:, r] ⊗ …

    Attributes:
        weights: (rank,). None stands for ones, as in TensorLy.
        factors: A (size, rank) array for each mode. `factor(mode)` gives one with its labels.
    """

    weights: Array
    factors: Sequence[Array]

    def __post_init__(self) -> None:
        factors = [as_part(factor, "A factor") for factor in self.factors]
        factors = [factor[:, None] if factor.ndim == 1 else factor for factor in factors]
        shapes = [factor.shape for factor in factors]
        if not shapes or any(len(s) != 2 or 0 in s or s[1] != shapes[0][1] for s in shapes):
            raise ValueError(
                "A CP tensor needs a (size, rank) factor for each mode, with one rank and none "
                f"empty; not the shapes {shapes!s:.200}."
            )
        rank = shapes[0][1]
        weights = np.ones(rank) if self.weights is None else as_part(self.weights, "The weights")
        if weights.shape != (rank,):
            raise ValueError(f"Rank {rank} needs as many weights, not shape {weights.shape}.")
        vars(self).update(weights=weights, factors=tuple(factors))
        super().__post_init__()

    def __iter__(self) -> Iterator[Any]:
        """`weights, factors = cp`. They are copies, as TensorLy writes to what it unpacks."""
        yield self.weights.copy()
        yield [factor.copy() for factor in self.factors]

    @property
    def rank(self) -> int:
        return len(self.weights)

    @property
    def n_parameters(self) -> int:
        return self.rank * (1 + sum(self.shape))

    def norm(self) -> float:
        """The Frobenius norm. Powers of two are kept apart, so no product overflows before it."""
        sizes, powers = np.frexp(self.weights.astype(float))
        cosines = 1.0
        for factor in self.factors:
            shifts = np.frexp(abs(factor).max(axis=0))[1]
            scaled = np.ldexp(factor.astype(float), -shifts)
            gram = scaled.T @ scaled
            lengths = gram.diagonal() ** 0.5
            sizes, carried = np.frexp(sizes * lengths)
            powers = powers + shifts + carried
            lengths = lengths + (lengths == 0)
            cosines = cosines * gram / lengths / lengths[:, None]
        if not sizes.any():
            return 0.0
        top = int(powers[sizes != 0].max())
        sizes = np.ldexp(sizes, powers - top)
        with np.errstate(over="ignore"):
            return float(np.ldexp(max(float(sizes @ cosines @ sizes), 0) ** 0.5, top))

    def contract(self, factors: Sequence[Array], mode: int) -> Array:
        """As `Contractible.contract`."""
        theirs, ours = (other_factors(self.shape, f, mode) for f in (factors, self.factors))
        overlaps = (a.T @ b for a, b in zip(ours, theirs, strict=True))
        return self.factors[mode] @ reduce(np.multiply, overlaps, self.weights[:, None])

    def _at(self, indices: np.ndarray) -> np.ndarray:
        first, *rest = (np.ascontiguousarray(factor, float) for factor in self.factors)
        entries, step = np.empty(len(indices)), max(1, _BLOCK_NUMBERS // self.rank)
        for start in range(0, len(indices), step):
            columns = indices[start : start + step].T
            rows = first.take(columns[0], axis=0)
            for factor, column in zip(rest, columns[1:], strict=True):
                rows *= factor.take(column, axis=0)
            entries[start : start + step] = rows @ self.weights
        return entries

    def _to_dense(self) -> np.ndarray:
        split = balanced_split(self.shape)
        left = khatri_rao([self.weights[None], *self.factors[:split]])
        right = khatri_rao([np.ones((1, self.rank)), *self.factors[split:]])
        return (left @ right.T).reshape(self.shape)

    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, {"weights": self.weights} | {f"factor{m}": f for m, f in enumerate(self.factors)}

    @classmethod
    def _from_parts(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(arrays["weights"], [arrays[f"factor{m}"] for m in range(len(arrays) - 1)])

    def _details(self) -> str:
        return f"rank={self.rank}"
