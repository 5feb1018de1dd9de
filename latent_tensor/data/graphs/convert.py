"""The front door: tell what kind of data a graph is given as."""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.data.graphs.adjacency import check_size
from latent_tensor.data.graphs.files import graph_in, table_in
from latent_tensor.data.graphs.frames import from_frame
from latent_tensor.data.graphs.graph import Graph
from latent_tensor.data.graphs.matrices import check_graph, from_matrix
from latent_tensor.data.graphs.nodes import as_ids, integers_if_lossless
from latent_tensor.data.graphs.objects import (
    Network,
    from_network,
    igraph_network,
    networkx_network,
    with_labels,
)
from latent_tensor.data.graphs.options import Column, Options
from latent_tensor.data.graphs.tables import Edges, EdgeTable, edges_of, from_table, table_of_rows


def as_graph(
    data: Any,
    *,
    directed: bool | None = None,
    bipartite: bool | None = None,
    weight: Column | bool | None = "auto",
    source: Column | None = None,
    target: Column | None = None,
) -> Graph:
    """A checked Graph from a path, a matrix, a table or list of edges, or a graph object.

    `directed` and `bipartite` override what the data says. `weight` names a column or attribute,
    or is True for the third column whatever it holds, or False or None for no weights. `source`
    and `target` name the columns of the ends. The data is never changed; `summary` on the result
    says how it was read.
    """
    options = Options(directed, bipartite, weight, source, target)
    if isinstance(data, Graph):
        return _from_graph(check_graph(data), options)
    if isinstance(data, str | os.PathLike):
        return graph_in(data, options, None, "utf-8")
    if isinstance(data, pd.DataFrame):
        return from_frame(EdgeTable(data), options)
    if _is_instance(data, "networkx", "Graph"):
        return from_network(networkx_network(data, options), options)
    if _is_instance(data, "igraph", "Graph"):
        return from_network(with_labels(igraph_network(data, options), ("name",)), options)
    if _is_instance(data, "sparse", "SparseArray"):
        if data.ndim != 2 or data.fill_value != 0:
            raise ValueError("A sparse adjacency matrix has 2 dimensions and a fill value of 0.")
        check_size(max(data.shape))
        data = data.asformat("coo")
        data = sparse.coo_array((data.data, tuple(data.coords)), shape=data.shape)
    if isinstance(data, list | tuple) and _is_nested_matrix(data):
        data = np.array(data)
    if sparse.issparse(data) or (isinstance(data, np.ndarray) and _is_matrix(data, options)):
        return from_matrix(data, options)
    return from_table(_as_table(data, options), options)


def as_edges(
    data: Any,
    *,
    weight: Column | bool | None = "auto",
    source: Column | None = None,
    target: Column | None = None,
) -> Edges:
    """The ids and weights in a table, array, list or file of edges, row for row."""
    options = Options(weight=weight, source=source, target=target)
    table = _as_table(data, options)
    edges, _ = edges_of(table, options)
    if not table.from_text:
        return edges
    ids, size = integers_if_lossless(edges.sources.append(edges.targets)), len(edges.sources)
    return Edges(ids[:size], ids[size:], edges.weights)


def _is_instance(data: Any, module: str, name: str) -> bool:
    """An object of a library's class exists only once that library is imported."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _from_graph(graph: Graph, options: Options) -> Graph:
    """The Graph itself, unless the options ask for another kind."""
    bipartite = graph.sides is not None
    if (
        (options.directed in (None, graph.directed) or (bipartite and options.bipartite is None))
        and options.bipartite in (None, bipartite)
        and not (options.unweighted and graph.weighted)
    ):
        return graph
    entries = (graph.adjacency if graph.directed else sparse.triu(graph.adjacency)).tocoo()
    weights = {"weight": entries.data.astype(float) * graph.summary.weight_scale}
    network = Network(
        as_ids(graph.nodes.get_level_values(-1) if bipartite else graph.nodes),
        pd.DataFrame() if graph.attributes is None else graph.attributes,
        np.column_stack(entries.coords),
        EdgeTable(pd.DataFrame(weights if graph.weighted else {})),
        np.full(entries.nnz, graph.directed),
        graph.sides,
    )
    return from_network(network, replace(options, weight=None if options.unweighted else "auto"))


def _as_table(data: Any, options: Options) -> EdgeTable:
    if isinstance(data, str | os.PathLike):
        return table_in(data, options, None, "utf-8")
    if _is_instance(data, "pyarrow", "Table"):
        return EdgeTable(data.to_pandas(integer_object_nulls=True))
    if _is_instance(data, "networkx.classes.reportviews", "OutEdgeView"):
        # A view of edges is a Mapping too, and that of a multigraph adds each edge's key.
        return table_of_rows((edge[:2] for edge in data), options)
    if isinstance(data, pd.DataFrame):
        return EdgeTable(data)
    if isinstance(data, np.ndarray) and (data.ndim == 2 or data.dtype.names):
        return EdgeTable(pd.DataFrame(np.asarray(data)))
    whole = sparse.issparse(data) or _is_instance(data, "networkx", "Graph")
    if whole or not isinstance(data, Iterable) or isinstance(data, Mapping | bytes):
        raise ValueError(
            f"A {type(data).__name__} is not a table or list of edges. Pass (source, target) pairs "
            "or a DataFrame; a whole graph may be a path, a matrix, or from NetworkX or igraph."
        )
    return table_of_rows(data, options)


def _is_nested_matrix(rows: list[Any] | tuple[Any, ...]) -> bool:
    """Lists of numbers in a square. Three of three are triples, unless the diagonal is zero."""
    n = len(rows)
    if n < 3 or not all(isinstance(row, list) and len(row) == n for row in rows):
        return False
    numbers = all(isinstance(cell, Real) for row in rows for cell in row)
    return numbers and (n > 3 or not any(rows[i][i] for i in range(n)))


def _is_matrix(array: np.ndarray, options: Options) -> bool:
    """An array is a matrix, unless it has two or three columns and starts with two of ids."""
    if array.dtype.names or options.source is not None or (array.dtype, array.ndim) == (object, 1):
        return False
    if array.ndim != 2 or array.dtype == bool:
        return True
    n, width = array.shape
    if array.dtype.kind not in "iuf":
        return width not in (2, 3)
    if n == 2 < width and array.dtype.kind != "f" and array.max() > 1 and not options.bipartite:
        raise ValueError(
            "This array has two rows. If they are sources and targets, pass its transpose; if it "
            "is a bipartite graph's matrix, pass bipartite=True."
        )
    if width not in (2, 3):
        return True
    ends = array[:, :2]
    if n == width:
        return n == 3 or not array.diagonal().any()
    return bool((ends != np.floor(ends))[~np.isnan(ends)].any() or (n > 2 and ends.max() <= 1))
