"""NetworkX and igraph graphs, and whatever else lists its nodes apart from its edges."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from latent_tensor.data.graphs.adjacency import Links, finish, merge, two_colouring, with_note
from latent_tensor.data.graphs.graph import Graph
from latent_tensor.data.graphs.nodes import as_ids, number_nodes, two_sides
from latent_tensor.data.graphs.options import Options
from latent_tensor.data.graphs.tables import (
    EdgeTable,
    attribute_table,
    choose_weights,
    weight_names,
)


@dataclass(frozen=True)
class Network:
    """Nodes and edges in the order in which their maker keeps them."""

    ids: pd.Index
    attributes: pd.DataFrame
    ends: np.ndarray  # (edges, 2) positions in `ids`
    edges: EdgeTable  # the edges' attributes
    one_way: np.ndarray  # whether each edge is directed
    sides: np.ndarray | None = None


def networkx_network(graph: Any, options: Options) -> Network:
    position = {node: i for i, node in enumerate(graph)}
    edges = list(iter(graph.edges(data=True)))
    ends = np.array([[position[edge[end]] for edge in edges] for end in (0, 1)], np.int32).T
    attributes = pd.DataFrame([data for _, data in graph.nodes(data=True)])
    table = EdgeTable(attribute_table((edge[2] for edge in edges), options))
    one_way = np.full(len(edges), graph.is_directed())
    return Network(as_ids(position), attributes, ends, table, one_way, _sides(attributes, ends))


def igraph_network(graph: Any, options: Options) -> Network:
    """Nodes go by their numbers until `with_labels` finds them names."""
    attributes, frame = (
        pd.DataFrame({name: part[name] for name in part.attributes()}, range(len(part)), dtype=kind)
        for part, kind in ((graph.vs, None), (graph.es, object))
    )
    for name in weight_names(frame, options):
        frame[name] = [1 if value is None else value for value in frame[name]]
    ends = np.array(graph.get_edgelist(), np.int32).reshape(-1, 2)
    one_way = np.full(len(ends), graph.is_directed())
    ids = pd.RangeIndex(graph.vcount())
    return Network(ids, attributes, ends, EdgeTable(frame), one_way, _sides(attributes, ends))


def _sides(attributes: pd.DataFrame, ends: np.ndarray) -> np.ndarray | None:
    """NetworkX's `bipartite` or igraph's `type`, if it splits the nodes and every edge crosses."""
    for name in "bipartite", "type":
        if name in attributes and attributes[name].notna().all():
            codes, values = pd.factorize(attributes[name].astype(str), sort=True)
            flags = name == "bipartite" or attributes[name].dtype.kind in "biuf"
            if flags and len(values) == 2 and (codes[ends[:, 0]] != codes[ends[:, 1]]).all():
                return codes == 1
    return None


def with_labels(network: Network, names: tuple[str, ...]) -> Network:
    """Take the ids from the first of these attributes that tells all nodes of a side apart."""
    notes = network.edges.notes
    for name in filter(network.attributes.__contains__, names):
        ids = as_ids(network.attributes[name])
        keys = pd.DataFrame({"id": ids, "side": False if network.sides is None else network.sides})
        if not (ids.hasnans or (ids == "").any() or keys.duplicated().any()):
            attributes = network.attributes.drop(columns=name)
            edges = replace(network.edges, notes=notes)
            return replace(network, ids=ids, attributes=attributes, edges=edges)
        notes += (f"The attribute {name} is not the id, since some are repeated or missing.",)
    return replace(network, edges=replace(network.edges, notes=notes))


def from_network(network: Network, options: Options) -> Graph:
    """The graph, with its nodes in canonical order, side by side."""
    if options.source is not None:
        raise ValueError("This graph is no table, so it has no source or target column to name.")
    table, n = network.edges, len(network.ids)
    weights, summary = choose_weights(table, list(range(table.frame.shape[1])), options)
    distinct, (ranks,) = number_nodes([network.ids], table.from_text)
    links = Links(network.ends[:, 0], network.ends[:, 1], weights)
    sides = None if options.bipartite is False else network.sides
    if sides is None and len(distinct) < n:
        raise ValueError("The two sides share ids, so this graph can only be bipartite.")
    if sides is None and options.bipartite:
        # Coloured in canonical order, on which it depends which side is the first.
        ordered = Links(ranks[links.rows], ranks[links.columns], weights)
        colours = two_colouring(merge(ordered, n, False, summary)[0])
        if colours is None:
            raise ValueError("The graph is not bipartite: it has a cycle of odd length.")
        sides = colours[ranks]
        summary = with_note(summary, "The nodes name no sides, so the edges decided them.")

    order = np.argsort(ranks) if sides is None else np.lexsort((ranks, sides))
    nodes = distinct[ranks[order]]
    if sides is not None:
        nodes, sides = two_sides(nodes[~sides[order]], nodes[sides[order]])
    position = np.argsort(order).astype(np.int32)
    links = Links(position[links.rows], position[links.columns], weights)
    directed = bool(network.one_way.any()) if options.directed is None else options.directed
    if directed := directed and sides is None:
        links = links.with_reverse(~network.one_way)
    attributes = None
    if network.attributes.shape[1]:
        attributes = network.attributes.iloc[order].set_axis(nodes)
    return finish(*merge(links, n, directed, summary), nodes, directed, sides, attributes)
