"""One form for undirected, directed and bipartite graphs: arcs, each from a sender to a receiver.

A bipartite graph's arcs lead from its first side to its second. An undirected edge is half an arc
each way. By chance, nodes i and j then have sentᵢ·receivedⱼ/total arcs in every kind of graph.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from latent_tensor.data import Graph
from latent_tensor.kernels.partitions import count_flows
from latent_tensor.models.communities.weighting import Weighting


@dataclass(frozen=True)
class Links:
    """A graph without isolated nodes: `adjacency` and `sides` as in `Graph`."""

    adjacency: sparse.csr_array
    directed: bool = False
    sides: np.ndarray | None = None

    @classmethod
    def of(cls, graph: Graph, weighting: Weighting) -> tuple["Links", np.ndarray]:
        """Also the positions of its nodes in the graph."""
        matrix = graph.adjacency
        used = np.diff(matrix.indptr) > 0
        if graph.directed:
            used[matrix.indices] = True
        linked = np.flatnonzero(used)
        data = weighting.apply(matrix.data)
        indices = matrix.indices
        if len(linked) < len(used):
            indices = (np.cumsum(used, dtype=np.int32) - 1)[indices]
        indptr = np.append(matrix.indptr[linked], matrix.nnz).astype(np.int32)
        matrix = sparse.csr_array((data, indices, indptr), (len(linked),) * 2)
        sides = None if graph.sides is None else graph.sides[linked]
        return cls(matrix, graph.directed, sides), linked

    @property
    def n_nodes(self) -> int:
        return self.adjacency.shape[0]

    @property
    def mutual(self) -> bool:
        """Whether every arc has a twin that leads back."""
        return not self.directed and self.sides is None

    @cached_property
    def views(self) -> tuple[sparse.csr_array, ...]:
        """The receivers of each node's arcs and, unless they are the same, the senders to it."""
        if self.mutual:
            return (self.adjacency,)
        arcs = self.adjacency
        if self.sides is not None:
            arcs = sparse.csr_array(sparse.diags_array(~self.sides, dtype=np.float32) @ arcs)
            arcs.sort_indices()
        return arcs, sparse.csr_array(arcs.T)

    @cached_property
    def neighbours(self) -> sparse.csr_array:
        """The views side by side."""
        return self.adjacency if self.mutual else sparse.hstack(self.views, format="csr")

    @cached_property
    def undirected(self) -> sparse.csr_array:
        return self.views[0] + self.views[1] if self.directed else self.adjacency

    @cached_property
    def sent(self) -> np.ndarray:
        return self.views[0].sum(axis=1, dtype=float) / (1 + self.mutual)

    @cached_property
    def received(self) -> np.ndarray:
        return self.sent if self.mutual else self.views[1].sum(axis=1, dtype=float)

    @cached_property
    def degrees(self) -> np.ndarray:
        return self.sent + self.received

    @cached_property
    def total(self) -> float:
        return float(self.sent.sum())

    @cached_property
    def components(self) -> np.ndarray:
        """The number of each node's connected component."""
        # The same as weak ones in a symmetric matrix, and found without a transpose.
        return csgraph.connected_components(self.undirected, connection="strong")[1]

    @cached_property
    def weighted(self) -> bool:
        return bool(self.adjacency.data.min() < self.adjacency.data.max())

    def among(self, chosen: np.ndarray) -> "Links":
        """The graph of the nodes where `chosen` is true, which are whole components."""
        sides = None if self.sides is None else self.sides[chosen]
        return Links(self.adjacency[chosen][:, chosen], self.directed, sides)

    def flows(self, labels: np.ndarray, n_labels: int) -> np.ndarray:
        """The arcs from each label to each. Those of a node labelled −1 are left out."""
        arcs = self.views[0]
        flows = count_flows(arcs.indptr, arcs.indices, arcs.data, labels.copy(), n_labels)
        return flows / (1 + self.mutual)


def indicator(labels: np.ndarray, n_labels: int | None = None) -> sparse.csr_array:
    """A (nodes, labels) matrix with a one in each row."""
    n_nodes = len(labels)
    entries = np.ones(n_nodes), labels, np.arange(n_nodes + 1, dtype=np.int32)
    return sparse.csr_array(entries, (n_nodes, n_labels or labels.max() + 1))


def renumber(labels: np.ndarray) -> np.ndarray:
    """The same partition, with labels 0, 1, … in their present order."""
    return (np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1)[labels]
