"""What every format that is a graph of cores shares."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from latent_tensor.kernels.blas import single_threaded_blas
from latent_tensor.tensors.algebra import shared_labels
from latent_tensor.tensors.contraction import other_factors
from latent_tensor.tensors.format import Format, as_real, brief
from latent_tensor.tensors.networks.batches import contract_vectors, entries_at
from latent_tensor.tensors.networks.factors import nodes_of
from latent_tensor.tensors.networks.norms import norm_by_roots, seems_cancelled
from latent_tensor.tensors.networks.pairs import Legs, Node
from latent_tensor.tensors.networks.scaling import BATCH, Scaled, scaled_product
from latent_tensor.tensors.sparse import SparseTensor
from latent_tensor.tensors.target import as_target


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
        """The Frobenius norm: the root of an inner product or, where its terms cancel, by QR."""
        nodes, modes = self.nodes, self.output
        norm = self._overlap(nodes, modes).root()
        with single_threaded_blas():
            exact = norm_by_roots(nodes, modes) if seems_cancelled(norm, nodes) else None
        return norm if exact is None else exact

    def inner(self, other: Any) -> float:
        """Σ self · other over all cells, for any format, or an array, dense or sparse."""
        nodes, labels = nodes_of(other), getattr(other, "labels", None)
        if nodes is None:
            target = as_target(other).complete()
            other, labels = target.tensor, target.labels
        if tuple(other.shape) != self.shape:
            raise ValueError(
                f"An inner product needs equal shapes, not {brief(self.shape)} and "
                f"{brief(tuple(other.shape))}."
            )
        shared_labels([self.labels, labels])
        modes = getattr(other, "output", tuple(range(self.order)))
        if nodes is not None:
            return float(self._overlap(nodes, modes).value())
        scale = Node(np.array(target.scale), ())
        if isinstance(other, SparseTensor):
            lists = [Node(x, ("entry",)) for x in (self._at(other.indices), other.values)]
            with single_threaded_blas():
                return (
                    float(scaled_product([*lists, scale], ()).value()) if other.n_entries else 0.0
                )
        if not isinstance(other, np.ndarray):
            raise ValueError(f"An inner product cannot read {other!r:.60}. Make it dense first.")
        return float(self._overlap([Node(other, modes), scale], modes).value())

    def contract(self, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
        """As `Contractible.contract`."""
        shape, legs = self.shape, list(self.output)
        others, kept = other_factors(shape, factors, mode), legs.pop(mode)
        if not others:
            return self._to_dense()[:, None]
        vectors = [
            Node(as_real(factor, "A factor"), (leg, BATCH))
            for factor, leg in zip(others, legs, strict=True)
        ]
        result = np.empty((shape[mode], others[0].shape[1]))
        with single_threaded_blas():
            return contract_vectors([*self.nodes, *vectors], (kept,), result)

    def draw(self, ax: Any = None) -> Any:
        """The diagram of the cores, as by `lt.plots.plot_network`."""
        from latent_tensor.report.plots.networks import plot_network

        return plot_network(self, ax=ax)

    def _overlap(self, nodes: Sequence[Node], modes: Legs) -> Scaled:
        """The inner product with other nodes, whose legs `modes` meet ours."""
        ours = dict(zip(modes, self.output, strict=True))
        twins = [Node(x, tuple([ours.get(n, ("twin", n)) for n in legs])) for x, legs in nodes]
        with single_threaded_blas():
            return scaled_product([*self.nodes, *twins], ())

    def _at(self, indices: np.ndarray) -> np.ndarray:
        with single_threaded_blas():
            return entries_at(self.nodes, self.output, indices)

    def _to_dense(self) -> np.ndarray:
        nodes = self.nodes
        with single_threaded_blas():
            dense = scaled_product(nodes, self.output).value()
        return np.array(dense, order="C", copy=len(nodes) == 1 or None)
