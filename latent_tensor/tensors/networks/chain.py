"""Cores in a row: what trains and rings share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from latent_tensor.tensors.format import brief
from latent_tensor.tensors.networks.base import Network
from latent_tensor.tensors.networks.pairs import Node


@dataclass(frozen=True, repr=False, eq=False)
class Chain(Network):
    """T[i, j, …] = trace(cores[0][:, i] @ cores[1][:, j] @ …), for (rank, size, rank) cores."""

    cores: Sequence[np.ndarray]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(core.shape[1] for core in self.cores)

    @property
    def nodes(self) -> list[Node]:
        n = len(self.cores)
        return [Node(x, (f"r{m}", m, f"r{(m + 1) % n}")) for m, x in enumerate(self.cores)]

    @property
    def rank(self) -> tuple[int, ...]:
        """The first axis of each core, and the last axis of the last."""
        return (*(len(core) for core in self.cores), len(self.cores[0]))

    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, {f"core{m}": core for m, core in enumerate(self.cores)}

    @classmethod
    def _from_parts(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls([arrays[f"core{m}"] for m in range(len(arrays))])

    def _details(self) -> str:
        return f"rank={brief(self.rank)}"


class TensorRing(Chain):
    """A chain whose last core is joined to the first."""
