"""What a fitted model says about links and nodes that it has not seen."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.data import Graph, as_edges, as_graph, locate
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.memberships import pair_rates
from latent_tensor.models.communities.learnt import Learnt
from latent_tensor.models.communities.memberships import empty_table
from latent_tensor.models.communities.mixing import place
from latent_tensor.models.communities.weighting import Weighting

_UNSEEN_LINKS = 0.5  # added to each degree: Jeffreys' prior for a Poisson rate


def score_links(learnt: Learnt, pairs: Any) -> np.ndarray:
    """The expected links between each pair. A node of which nothing is known links by chance."""
    kind, ends = learnt.summary.kind, learnt.summary.columns
    # The columns of the fit say which end is which, in whatever order they come.
    named = bool(ends) and isinstance(pairs, pd.DataFrame) and set(ends) <= set(pairs.columns)
    source, target = ends if named else (None, None)
    edges = as_edges(pairs, weight=None, source=source, target=target)
    sources = locate(learnt.nodes, edges.sources, 0)
    targets = locate(learnt.nodes, edges.targets, 1)
    if len(sources):
        _check_known(learnt, np.concatenate([sources, targets]), edges.sources)
    if named and learnt.sides is not None:  # an id on the wrong side is a namesake
        sources = np.where(learnt.sides[sources], -1, sources)
        targets = np.where(learnt.sides[targets], targets, -1)
    possible = (sources != targets) | (sources < 0)
    if learnt.sides is not None:
        swapped = np.where(
            sources >= 0, learnt.sides[sources], ~learnt.sides[targets] & (targets >= 0)
        )
        sources, targets = np.where(swapped, [targets, sources], [sources, targets])
        possible &= (learnt.sides[sources] != learnt.sides[targets]) | (sources < 0) | (targets < 0)

    halves = 2 if kind == "undirected" else 1
    scores = np.full(len(sources), 1 / halves / learnt.degrees[:, 0].sum())
    for column, rows in enumerate((sources, targets)):
        scores *= halves * learnt.degrees[rows, column] * (rows >= 0) + _UNSEEN_LINKS
    assigned = np.append(learnt.table["share"][:, 0] > 0, False)
    both = assigned[sources] & assigned[targets]
    scores[both] *= pair_rates(learnt.table, learnt.rates, sources[both], targets[both])
    return scores * possible * learnt.weighting.unit**learnt.weighting.power


def place_nodes(device: Cpu, learnt: Learnt, data: Any) -> tuple[np.ndarray, pd.Index]:
    """A table for a graph's nodes, and their ids. New nodes follow their links to known ones."""
    columns = np.arange(len(learnt.nodes)) if learnt.sides is None else np.flatnonzero(learnt.sides)
    if _are_rows(data, learnt, len(columns)):
        graph = as_graph(data, bipartite=True, weight="auto" if learnt.summary.weighted else None)
        n_rows = graph.n_nodes - len(columns)
        table = _place(device, learnt, graph, np.concatenate([np.full(n_rows, -1), columns]))
        return table[:n_rows], pd.RangeIndex(n_rows)

    by_side = isinstance(learnt.nodes, pd.MultiIndex)
    graph = as_graph(
        data,
        directed=learnt.summary.kind == "directed",
        bipartite=by_side or None,
        weight="auto" if learnt.summary.weighted else None,
    )
    nodes = graph.nodes
    if by_side:
        arrays = [np.asarray(graph.sides, np.int64), nodes.get_level_values(-1)]
        nodes = pd.MultiIndex.from_arrays(arrays, names=learnt.nodes.names)
    known = locate(learnt.nodes, nodes if by_side else nodes.get_level_values(-1))
    _check_known(learnt, known, nodes)
    if not by_side and learnt.sides is not None and graph.sides is not None:
        # An id on the wrong side is a namesake. Most ids tell which side is which.
        same = learnt.sides[known] == graph.sides
        known = np.where(same == (same[known >= 0].mean() >= 0.5), known, -1)
    return _place(device, learnt, graph, known), nodes


def _are_rows(data: Any, learnt: Learnt, n_columns: int) -> bool:
    """Whether a matrix has a row for each new node, rather than being an adjacency matrix."""
    is_array = isinstance(data, np.ndarray) and data.ndim == 2 and data.shape[1] > 3
    if not (is_array or hasattr(data, "nnz")):
        return False
    n_rows, width = data.shape
    if n_rows == width and not isinstance(learnt.nodes, pd.MultiIndex):
        return False
    if width != n_columns:
        raise ValueError(f"Rows of new nodes need {n_columns:,} columns, not {width:,}.")
    return True


def _place(device: Cpu, learnt: Learnt, graph: Graph, known: np.ndarray) -> np.ndarray:
    """`known` is the model's row for each of the graph's nodes, or −1."""
    table, new = empty_table(graph.n_nodes, learnt.table.shape[1]), np.flatnonzero(known < 0)
    table[known >= 0] = learnt.table[known[known >= 0]]
    if len(new) == 0:
        return table
    arcs, weighting = graph.adjacency.copy(), learnt.weighting
    if learnt.summary.weighted and not graph.weighted:
        weighting = Weighting()
    arcs.data = weighting.apply(arcs.data.astype(float) * graph.summary.weight_scale)
    views = [arcs[new]]
    if graph.directed:
        views.append(sparse.csr_array(arcs.T)[new])
    elif learnt.sides is not None:
        sides = learnt.sides[known], ~learnt.sides[known]
        views = [views[0] @ sparse.diags_array(side, dtype=np.float32) for side in sides]
    neighbours = sparse.csr_array(sparse.hstack(views, format="csr")).sorted_indices()
    table[new] = place(device, neighbours, table, learnt.flows)
    return table


def _check_known(learnt: Learnt, positions: np.ndarray, ids: pd.Index) -> None:
    if (positions < 0).all():
        raise ValueError(
            f"The model knows none of these nodes, such as {ids[:1].tolist()[0]!r:.40}. "
            f"Its ids are like {learnt.nodes[:1].tolist()[0]!r:.40}."
        )
