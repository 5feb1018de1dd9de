"""Link prediction: how well scores tell held-out links from pairs that are not linked."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latent_tensor.data import Graph, as_graph
from latent_tensor.data.graphs.adjacency import Links, finish, merge
from latent_tensor.data.graphs.graph import GraphSummary


class LinkSplit(NamedTuple):
    """A graph to fit, and two equally long tables of `source` and `target` ids to score."""

    train: Graph
    links: pd.DataFrame
    non_links: pd.DataFrame


def split_links(
    graph: Any, share: float = 0.1, random_state: int | np.random.Generator | None = 0
) -> LinkSplit:
    """Hold out a random `share` of the links, and draw as many distinct pairs that have none.

    The training graph keeps every node, even one that loses all its links. A pair is ordered if
    the graph is directed, and joins the two sides if it is bipartite.
    """
    graph, rng = as_graph(graph), np.random.default_rng(random_state)
    if not 0 < share < 1 or not 0 < (n_held := round(share * graph.n_edges)) < graph.n_edges:
        raise ValueError(
            f"A share of {share:g} of {graph.n_edges:,} links must hold out some and leave some."
        )
    entries = graph.adjacency.tocoo()
    links = Links(entries.row, entries.col, entries.data)
    if graph.sides is not None:
        links = links.select(~graph.sides[links.rows])
    elif not graph.directed:
        links = links.select(links.rows < links.columns)
    held = np.zeros(graph.n_edges, bool)
    held[rng.choice(graph.n_edges, n_held, replace=False)] = True

    def with_links(chosen: Links) -> Graph:
        summary = GraphSummary(weight_scale=graph.summary.weight_scale)
        adjacency, summary = merge(chosen, graph.n_nodes, graph.directed, summary)
        return finish(adjacency, summary, graph.nodes, graph.directed, graph.sides)

    train = replace(with_links(links.select(~held)), attributes=graph.attributes)
    tests = links.select(held), _draw_non_links(graph, links, n_held, rng)
    return LinkSplit(train, *(with_links(test).edges()[["source", "target"]] for test in tests))


def _draw_non_links(graph: Graph, links: Links, size: int, rng: np.random.Generator) -> Links:
    """Number all possible pairs and draw among the free numbers: no retries in a dense graph.

    Node i may pair with `counts[i]` nodes that follow one another in `partners` from `first[i]`.
    """
    n, nodes = graph.n_nodes, np.arange(graph.n_nodes)
    if graph.sides is not None:
        partners = np.flatnonzero(graph.sides)
        first, counts = np.zeros(n, int), ~graph.sides * len(partners)
    else:  # round the circle of nodes if directed, or else only to its end
        partners, first = nodes, nodes + 1
        counts = np.full(n, n - 1) if graph.directed else n - first
    starts = np.cumsum(counts) - counts
    places = np.searchsorted(partners, links.columns) - first[links.rows]
    taken = np.sort(starts[links.rows] + places % len(partners))
    n_free = int(counts.sum()) - len(taken)
    if n_free < size:
        raise ValueError(
            f"Only {n_free:,} pairs of nodes are not linked, and {size:,} are needed. Lower share."
        )
    ranks = rng.choice(n_free, size, replace=False)
    numbers = ranks + np.searchsorted(taken - np.arange(len(taken)), ranks, side="right")
    rows = np.searchsorted(starts, numbers, side="right") - 1
    return Links(rows, partners[(first[rows] + numbers - starts[rows]) % len(partners)])


def link_auc(link_scores: Any, non_link_scores: Any) -> float:
    """The chance that a link scores above a non-link; a tie counts for half."""
    links, others = (np.asarray(scores, float) for scores in (link_scores, non_link_scores))
    if any(x.ndim != 1 or not len(x) or np.isnan(x).any() for x in (links, others)):
        raise ValueError("Each side needs a flat array of at least one score, and none may be NaN.")
    others = np.sort(others)
    below, up_to = np.searchsorted(others, links), np.searchsorted(others, links, side="right")
    return float((below + up_to).mean() / 2 / len(others))
