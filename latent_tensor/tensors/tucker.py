"""The Tucker format: a small core, multiplied by a matrix along each mode."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.tensors.contraction import other_factors
from latent_tensor.tensors.dense import balanced_split, khatri_rao
from latent_tensor.tensors.factored import Factored, as_part
from latent_tensor.tensors.format import brief, frobenius
from latent_tensor.tensors.labels import as_labels
from latent_tensor.tensors.modes import contract, multiply

_BLOCK_NUMBERS = 2**18  # gathered rows that stay in the cache


@dataclass(frozen=True, repr=False, eq=False)
class Tucker(Factored):
    """T = core ×₀ factors[0] ×₁ factors[1] …

    Attributes:
        core: An array whose shape is the `rank`.
        factors: A (size, rank) array for each mode. `factor(mode)` gives one with its labels.
    """

    core: np.ndarray
    factors: Sequence[np.ndarray]

    def __post_init__(self) -> None:
        core = as_part(self.core, "The core")
        factors = [as_part(factor, "A factor") for factor in self.factors]
        shapes = [factor.shape for factor in factors]
        wanted = [(rank,) for rank in core.shape]
        if not shapes or [s[1:] for s in shapes] != wanted or any(0 in s for s in shapes):
            raise ValueError(
                f"A core of shape {brief(core.shape)} needs a (size, rank) factor for each of its "
                f"modes, and none empty; not the shapes {shapes!s:.200}."
            )
        labels = as_labels(self.labels, tuple(size for size, _ in shapes))
        vars(self).update(core=core, factors=tuple(factors), labels=labels)

    def __iter__(self) -> Iterator[Any]:
        """`core, factors = tucker`. They are copies, as TensorLy writes to what it unpacks."""
        yield self.core.copy()
        yield [factor.copy() for factor in self.factors]

    @property
    def rank(self) -> tuple[int, ...]:
        return self.core.shape

    @property
    def n_parameters(self) -> int:
        return self.core.size + sum(factor.size for factor in self.factors)

    def norm(self) -> float:
        triangles = [np.linalg.qr(factor.astype(float)).R for factor in self.factors]
        return frobenius(multiply(self.core, triangles, Cpu()))

    def contract(self, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
        """As `Contractible.contract`."""
        theirs, ours = other_factors(self.shape, factors, mode), list(self.factors)
        own = ours.pop(mode)
        reduced: list[Any] = [a.T @ b for a, b in zip(ours, theirs, strict=True)]
        reduced.insert(mode, None)
        return own @ contract(self.core, reduced, mode, n_jobs=1)

    def _at(self, indices: np.ndarray) -> np.ndarray:
        split, entries = balanced_split(self.rank), np.empty(len(indices))
        matrix = self.core.reshape(int(np.prod(self.rank[:split])), -1)
        step = max(1, _BLOCK_NUMBERS // sum(matrix.shape))
        for start in range(0, len(indices), step):
            columns = indices[start : start + step].T
            rows = [
                np.ascontiguousarray(f[i].T) for f, i in zip(self.factors, columns, strict=True)
            ]
            ones = np.ones((1, columns.shape[1]))
            left, right = khatri_rao([ones, *rows[:split]]), khatri_rao([ones, *rows[split:]])
            entries[start : start + step] = np.einsum("re,re->e", left, matrix @ right)
        return entries

    def _to_dense(self) -> np.ndarray:
        return multiply(self.core, self.factors, Cpu())

    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, {"core": self.core} | {f"factor{m}": f for m, f in enumerate(self.factors)}

    @classmethod
    def _from_parts(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(arrays["core"], [arrays[f"factor{m}"] for m in range(len(arrays) - 1)])

    def _details(self) -> str:
        return f"rank={brief(self.rank)}"
