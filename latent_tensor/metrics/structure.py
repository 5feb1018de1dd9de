"""How well communities fit a graph's links, where no truth is known."""

from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.data import Graph, as_graph
from latent_tensor.metrics.memberships import as_cover

_BLOCK_LINKS = 2**21


def modularity(graph: Any, labels: Any) -> float:
    """The share of link weight within communities, less that of a random graph of equal degrees.

    The random graph keeps what kind of graph this is: Newman's modularity if undirected, Leicht
    and Newman's if directed, Barber's if bipartite.

    Args:
        labels: One a node: an array in the order of `graph.nodes`, or a dict or Series by id. A
            node whose label is -1 or missing stands alone. Disjoint lists of ids also serve.
    """
    graph = graph if isinstance(graph, Graph) else as_graph(graph)
    members, links = sparse.coo_array(_on_graph(labels, graph)), graph.adjacency
    if np.bincount(members.row, minlength=1).max() > 1:
        raise ValueError("Modularity needs one label a node, but these communities overlap.")
    codes = members.shape[1] + np.arange(graph.n_nodes, dtype=np.int32)
    codes[members.row] = members.col
    inside = np.repeat(codes, np.diff(links.indptr)) == codes[links.indices]
    sent, received = _strengths(graph)
    if graph.sides is not None:
        sent, received = sent * ~graph.sides, received * graph.sides
    expected = np.bincount(codes, sent / sent.sum()) @ np.bincount(codes, received / received.sum())
    return float(links.data[inside].sum(dtype=float) / links.data.sum(dtype=float) - expected)


def conductance(graph: Any, cover: Any) -> np.ndarray:
    """For each community, the link weight that crosses its border over the smaller side's degrees.

    It runs from 0, for a community that stands apart, to 1. Direction is ignored. It is NaN for
    a community that holds none of the links' ends, or all of them.

    Args:
        cover: A list with each community's ids, or a 0/1 (nodes, communities) matrix in the order
            of `graph.nodes`, or labels as for `modularity`, whose sorted order the result takes.
    """
    graph = graph if isinstance(graph, Graph) else as_graph(graph)
    members, links = sparse.csr_array(_on_graph(cover, graph)), graph.adjacency
    inside = np.zeros(members.shape[1])
    size = max(1, _BLOCK_LINKS * graph.n_nodes // links.nnz)
    for start in range(0, graph.n_nodes, size):
        rows = slice(start, start + size)
        inside += (links[rows] @ members).multiply(members[rows]).sum(axis=0)
    degrees = np.add(*_strengths(graph))
    volumes, linked = members.T @ degrees, members.T @ np.sign(degrees)
    smaller = np.minimum(volumes, degrees.sum() - volumes)
    defined = (smaller > 0) & (linked < np.count_nonzero(degrees))
    return np.clip((volumes - 2 * inside) / np.where(defined, smaller, np.nan), 0, 1)


def _strengths(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Each node's link weight, out and in. SciPy's own sums would round to float32."""
    links, ones = graph.adjacency.astype(float, copy=False), np.ones(graph.n_nodes)
    sent = links @ ones
    return sent, ones @ links if graph.directed else sent


def _on_graph(communities: Any, graph: Graph) -> sparse.csc_array:
    cover = as_cover(communities)
    if cover.ids is None:
        if len(cover.nodes) != graph.n_nodes:
            raise ValueError(
                f"The graph has {graph.n_nodes:,} nodes, but {len(cover.nodes):,} are given. "
                "To give only some, name them by id."
            )
        return cover.weights
    members = cover.on(graph.nodes)
    if members.nnz < cover.weights.nnz:
        named = cover.ids[np.unique(cover.weights.indices)]
        unknown = named[graph.nodes.get_indexer(named) < 0]
        raise ValueError(f"The graph has no node {unknown[:1].tolist()[0]!r}.")
    return members
