"""Cores in a row: what trains and rings share."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from latent_tensor.kernels.devices import open_cpu
from latent_tensor.tensors.algebra import finite, shared_labels
from latent_tensor.tensors.format import brief
from latent_tensor.tensors.linear import Linear
from latent_tensor.tensors.networks import cores as arithmetic
from latent_tensor.tensors.networks.base import Network
from latent_tensor.tensors.networks.pairs import Node
from latent_tensor.tensors.networks.powers import split_power, with_power


@dataclass(frozen=True, repr=False, eq=False)
class Chain(Linear, Network):
    """T[i, j, …] = trace(cores[0][:, i] @ cores[1][:, j] @ …), for (rank, size, rank) cores.

    Has `+`, `-`, `*` and `/` by a number, and `*` cell by cell. Ranks add or multiply.
    """

    cores: Sequence[np.ndarray]

    _closed: ClassVar[bool] = True  # whether the outer ranks may exceed one
    __array_ufunc__ = None  # so that a NumPy number times a chain comes here

    def __post_init__(self) -> None:
        vars(self).update(cores=as_cores(self.cores, ("size",), self._closed))
        super().__post_init__()

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(core.shape[1] for core in self.cores)

    @property
    def nodes(self) -> list[Node]:
        if (n := len(self.cores)) == 1:
            return [Node(np.einsum("aia->i", self.cores[0]), (0,))]
        return [Node(x, (f"r{m}", m, f"r{(m + 1) % n}")) for m, x in enumerate(self.cores)]

    @property
    def n_parameters(self) -> int:
        return sum(core.size for core in self.cores)

    @property
    def rank(self) -> tuple[int, ...]:
        """The first axis of each core, and the last axis of the last."""
        return (*(len(core) for core in self.cores), len(self.cores[0]))

    def norm(self) -> float:
        """The Frobenius norm. That of a difference is right to about 1e-15 of its terms'."""
        with open_cpu(-1) as device:
            return arithmetic.norm(self.cores, device)

    def inner(self, other: Any) -> float:
        """The sum over all cells of the products with another tensor."""
        if not isinstance(other, Chain):
            return super().inner(other)
        self._shared_labels(other)
        with open_cpu(1):
            return arithmetic.inner(self.cores, other.cores)

    def __add__(self, other: Any) -> "Chain":
        if not isinstance(other, Chain):
            return NotImplemented
        labels, kind = self._shared_labels(other), type(self if self._closed else other)
        return kind(arithmetic.added(self.cores, other.cores, kind._closed), labels=labels)

    def __mul__(self, other: Any) -> "Chain":
        if isinstance(other, Chain):
            labels, kind = self._shared_labels(other), type(self if self._closed else other)
            return kind(arithmetic.multiplied(self.cores, other.cores), labels=labels)
        if not isinstance(other, numbers.Real):
            return NotImplemented
        if not math.isfinite(other):
            raise ValueError(f"A tensor can be scaled by a finite number, not {other!r}.")
        (last, own), (fraction, power) = split_power(self.cores[-1]), math.frexp(other)
        cores = with_power([*self.cores[:-1], last * fraction], own + power)
        return type(self)(cores, labels=self.labels)

    __rmul__ = __mul__

    def _shared_labels(self, other: "Chain") -> Any:
        if self.shape != other.shape:
            raise ValueError(f"The shapes {brief(self.shape)} and {brief(other.shape)} differ.")
        return shared_labels([self.labels, other.labels])

    def _at(self, indices: np.ndarray) -> np.ndarray:
        with open_cpu(-1) as device:
            return arithmetic.entries(self.cores, indices, device)

    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, {f"core{m}": core for m, core in enumerate(self.cores)}

    @classmethod
    def _from_parts(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls([arrays[f"core{m}"] for m in range(len(arrays))])

    def _details(self) -> str:
        return f"rank={brief(self.rank)}"


class TensorRing(Chain):
    """A chain whose last core is joined to the first."""


def as_cores(given: Any, axes: tuple[str, ...], closed: bool) -> list[np.ndarray]:
    """Check cores that have `axes` between their two ranks, and give them as C-ordered float64."""
    cores = [finite(core, "A core") for core in given] if np.iterable(given) else []
    shapes = [core.shape for core in cores]
    if not cores or any(len(shape) != len(axes) + 2 or 0 in shape for shape in shapes):
        raise ValueError(
            f"A list of (rank, {', '.join(axes)}, rank) cores is needed, with none empty; not the "
            f"shapes {shapes!s:.200}."
        )
    if not closed and (shapes[0][0], shapes[-1][-1]) != (1, 1):
        raise ValueError(
            f"A train begins and ends at rank 1, not {shapes[0][0]} and {shapes[-1][-1]}. A "
            "TensorRing may have other outer ranks."
        )
    for m, shape in enumerate(shapes):
        if shape[-1] != shapes[n := (m + 1) % len(shapes)][0]:
            raise ValueError(
                f"Core {m} ends at rank {shape[-1]}, and core {n} begins at rank {shapes[n][0]}."
            )
    return cores
