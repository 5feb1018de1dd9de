"""What every format that is a graph of cores shares."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from latent_tensor.tensors.contraction import other_factors
from latent_tensor.tensors.format import Format
from latent_tensor.tensors.networks.pairs import Legs, Node, contract_nodes

_BATCH = ("batch",)  # the name of a leg that no network has


class Network(Format):
    """The product of `nodes`, summed over every leg that is not in `output`."""

    @property
    @abstractmethod
    def nodes(self) -> Sequence[Node]: ...

    @property
    def output(self) -> Legs:
        """The leg of each mode."""
        return tuple(range(self.order))

    @property
    def n_parameters(self) -> int:
        return sum(node.array.size for node in self.nodes)

    def norm(self) -> float:
        twins = [
            Node(array, tuple(x if x in self.output else ("twin", x) for x in legs))
            for array, legs in self.nodes
        ]
        return max(float(contract_nodes([*self.nodes, *twins], ())), 0) ** 0.5

    def contract(self, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
        """As `Contractible.contract`."""
        legs = self.output[:mode] + self.output[mode + 1 :]
        others = other_factors(self.shape, factors, mode)
        vectors = [Node(factor, (leg, _BATCH)) for factor, leg in zip(others, legs, strict=True)]
        return contract_nodes([*self.nodes, *vectors], (self.output[mode], _BATCH))

    def _at(self, indices: np.ndarray) -> np.ndarray:
        return self._to_dense()[tuple(indices.T)]

    def _to_dense(self) -> np.ndarray:
        return np.array(contract_nodes(self.nodes, self.output), order="C")
