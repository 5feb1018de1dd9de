"""Any graph of cores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from latent_tensor.tensors.networks.base import Network
from latent_tensor.tensors.networks.pairs import Legs, Node


@dataclass(frozen=True, repr=False, eq=False)
class TensorNetwork(Network):
    """Cores, with a name for each of their axes. Axes of one name are joined.

    The integers 0, 1, … name the tensor's modes, and strings name the bonds, which are summed over.
    """

    cores: Sequence[np.ndarray]
    legs: Sequence[Legs]

    @property
    def nodes(self) -> list[Node]:
        return [Node(core, tuple(legs)) for core, legs in zip(self.cores, self.legs, strict=True)]

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = {x: n for array, legs in self.nodes for x, n in zip(legs, array.shape, strict=True)}
        return tuple(sizes[m] for m in range(sum(isinstance(x, int) for x in sizes)))

    def _parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"legs": self.legs}, {f"core{i}": core for i, core in enumerate(self.cores)}

    @classmethod
    def _from_parts(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls([arrays[f"core{i}"] for i in range(len(arrays))], values["legs"])
