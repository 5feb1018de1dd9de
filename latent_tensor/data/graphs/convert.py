"""The front door: tell what kind of data a graph is given as."""

import sys
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.data.graphs.adjacency import check_size
from latent_tensor.data.graphs.graph import Graph
from latent_tensor.data.graphs.matrices import check_graph, from_matrix
from latent_tensor.data.graphs.nodes import integers_if_lossless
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
        return check_graph(data)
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
    return from_table(_as_table(data), options)


def as_edges(
    data: Any,
    *,
    weight: Column | bool | None = "auto",
    source: Column | None = None,
    target: Column | None = None,
) -> Edges:
    """The ids and weights in a table, array, list or file of edges, row for row."""
    table = _as_table(data)
    edges, _ = edges_of(table, Options(weight=weight, source=source, target=target))
    if not table.from_text:
        return edges
    ids, size = integers_if_lossless(edges.sources.append(edges.targets)), len(edges.sources)
    return Edges(ids[:size], ids[size:], edges.weights)


def _is_instance(data: Any, module: str, name: str) -> bool:
    """An object of a library's class exists only once that library is imported."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _as_table(data: Any) -> EdgeTable:
    if isinstance(data, pd.DataFrame):
        return EdgeTable(data)
    if isinstance(data, np.ndarray) and (data.ndim == 2 or data.dtype.names):
        return EdgeTable(pd.DataFrame(np.asarray(data)))
    if not isinstance(data, Iterable) or isinstance(data, Mapping | bytes) or sparse.issparse(data):
        raise ValueError(
            f"A {type(data).__name__} is not a table or list of edges. Pass (source, target) pairs "
            "or a DataFrame; a whole graph may be a path, a matrix, or from NetworkX or igraph."
        )
    return table_of_rows(data)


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
