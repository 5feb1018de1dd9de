"""Adjacency and biadjacency matrices, dense or sparse, and the check of a hand-built Graph."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.data.counts import check_indptr
from latent_tensor.data.graphs.adjacency import (
    SMALLEST_WEIGHT,
    Links,
    check_size,
    finish,
    merge,
    two_colouring,
    weight_scale,
    with_note,
)
from latent_tensor.data.graphs.graph import Graph, GraphSummary
from latent_tensor.data.graphs.nodes import two_sides
from latent_tensor.data.graphs.options import Options

# A similarity computed in float32 differs from its transpose by a few units in the last place.
SYMMETRY_TOLERANCE = 1e-5
TRIANGLE = "Only one triangle is filled, so edges have no direction; else pass directed=True."


def from_matrix(
    matrix: Any, options: Options, labels: tuple[pd.Index, pd.Index] | None = None
) -> Graph:
    """A dense or SciPy matrix, whose rows and columns have `labels` or else their numbers."""
    if matrix.ndim != 2:
        raise ValueError(f"An adjacency matrix has 2 dimensions, but this has {matrix.ndim}.")
    options.refuse_names("A matrix")
    n, width = matrix.shape
    check_size(n if n == width else n + width)
    matrix = _checked(matrix)
    if options.unweighted:
        matrix = matrix.astype(bool)
    first, second = labels or (pd.RangeIndex(n), pd.RangeIndex(width))
    if not first.equals(second):
        if options.bipartite is False:
            raise ValueError(
                f"The {n:,} rows and {width:,} columns of this matrix are not the same nodes, so "
                "it can only be bipartite."
            )
        return _from_biadjacency(matrix, first, second)

    adjacency, summary = _as_it_is(matrix), GraphSummary()
    if adjacency is None:
        adjacency, summary = merge(_links(matrix), n, True, summary)
    mirrored = _symmetrised(adjacency)
    if options.bipartite:
        sides = None if mirrored is None or summary.n_self_loops else two_colouring(mirrored)
        if sides is None:
            return _from_biadjacency(matrix, first, second)
        return finish(mirrored, summary, first, False, sides)
    if options.directed:
        return finish(adjacency, summary, first, True)
    if mirrored is not None:
        return finish(mirrored, summary, first, False)
    if options.directed is None:
        if not _is_triangle(adjacency):
            return finish(adjacency, summary, first, True)
        summary = with_note(summary, TRIANGLE)
    links = _links(adjacency if (adjacency.data != 1).any() else adjacency.astype(bool))
    return finish(*merge(links, n, False, summary), first, False)


def _from_biadjacency(matrix: Any, first: pd.Index, second: pd.Index) -> Graph:
    links = _links(matrix)
    nodes, sides = two_sides(first, second)
    links = replace(links, columns=links.columns + len(first))
    # Merged as directed, since an entry given twice is no edge listed from both ends.
    half, summary = merge(links, len(nodes), True, GraphSummary())
    return finish(half + half.T, summary, nodes, False, sides)


def _checked(matrix: Any) -> Any:
    """A CSR or COO array whose indices SciPy can follow. It may share the caller's memory."""
    if not sparse.issparse(matrix):
        if matrix.dtype in (object, np.float16) or not matrix.dtype.isnative:
            try:
                matrix = matrix.astype(np.float64)
            except (TypeError, ValueError) as error:
                raise ValueError(f"An adjacency matrix must hold numbers ({error}).") from None
        if matrix.dtype.kind not in "biuf":
            raise ValueError(f"An adjacency matrix must hold real numbers, not {matrix.dtype}.")
        return sparse.coo_array(matrix)
    check_size(0, matrix.nnz // 2)
    if matrix.format == "csc":
        return _checked(matrix.T).T.tocsr()
    if matrix.format != "csr":
        entries = matrix.tocoo()
        _check_range(entries.row, matrix.shape[0])
        _check_range(entries.col, matrix.shape[1])
        return sparse.coo_array((entries.data, (entries.row, entries.col)), shape=matrix.shape)
    size = check_indptr(matrix)
    _check_range(matrix.indices[:size], matrix.shape[1])
    # A new array, since the caller's may remember that it is canonical and be so no longer.
    return sparse.csr_array(
        (matrix.data[:size], matrix.indices[:size], matrix.indptr), shape=matrix.shape
    )


def _check_range(indices: np.ndarray, size: int) -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < size:
        raise ValueError(f"The sparse matrix has an index out of range for size {size:,}.")


def _links(matrix: Any) -> Links:
    entries = matrix.tocoo()
    if entries.dtype == bool:
        return Links(entries.row, entries.col).select(entries.data)
    return Links(entries.row, entries.col, entries.data)


def _as_it_is(matrix: Any) -> sparse.csr_array | None:
    """A checked matrix in the kernels' types, if it needs no other change."""
    if (
        matrix.format != "csr"
        or weight_scale(matrix.data) != 1
        or matrix.data.min(initial=1) < SMALLEST_WEIGHT
        or not matrix.has_canonical_format
        or matrix.diagonal().any()
    ):
        return None
    parts = (matrix.data, np.float32), (matrix.indices, np.int32), (matrix.indptr, np.int32)
    arrays = tuple(np.require(array, dtype, ["C", "A", "W"]) for array, dtype in parts)
    return sparse.csr_array(arrays, shape=matrix.shape)


def _symmetrised(matrix: sparse.csr_array) -> sparse.csr_array | None:
    """The matrix made exactly symmetric, if it is so but for rounding."""
    other = matrix.T.tocsr()
    if not all(map(np.array_equal, (matrix.indptr, matrix.indices), (other.indptr, other.indices))):
        return None
    if np.array_equal(matrix.data, other.data):
        return matrix
    if not np.allclose(matrix.data, other.data, rtol=SYMMETRY_TOLERANCE, atol=0):
        return None
    np.maximum(matrix.data, other.data, out=other.data)
    return other


def _is_triangle(matrix: sparse.csr_array) -> bool:
    rows = np.flatnonzero(np.diff(matrix.indptr))
    lowest, highest = matrix.indices[[matrix.indptr[rows], matrix.indptr[rows + 1] - 1],]
    return bool((lowest > rows).all() or (highest < rows).all())


def check_graph(graph: Graph) -> Graph:
    """The Graph, if it keeps its promises, with the kernels' types and its counts up to date."""
    n, sides = len(graph.nodes), graph.sides
    fault = None
    if not sparse.issparse(graph.adjacency) or graph.adjacency.format != "csr":
        fault = "its adjacency is not a SciPy CSR matrix"
    elif graph.adjacency.shape != (n, n):
        fault = f"it has {n:,} nodes but a matrix of shape {graph.adjacency.shape}"
    elif not isinstance(graph.nodes, pd.Index) or not graph.nodes.is_unique:
        fault = "its nodes are not a pandas Index of distinct ids"
    elif graph.attributes is not None and len(graph.attributes) != n:
        fault = "its attributes do not have a row for each node"
    elif (matrix := _as_it_is(_checked(graph.adjacency))) is None:
        fault = "its matrix has unsorted or repeated entries, self-loops, zeros or extreme weights"
    elif not graph.directed and (matrix := _symmetrised(matrix)) is None:
        fault = "it is undirected but its matrix is not symmetric"
    elif sides is not None and (graph.directed or not separates(sides, matrix)):
        fault = "it is not an undirected graph whose every edge runs between its boolean sides"
    if fault:
        raise ValueError(f"This Graph is not valid: {fault}. Make one with as_graph(matrix).")
    return finish(matrix, graph.summary, graph.nodes, graph.directed, sides, graph.attributes)


def separates(sides: Any, matrix: sparse.csr_array) -> bool:
    """Whether `sides` holds a boolean for each node, and every edge joins a True to a False."""
    if not isinstance(sides, np.ndarray) or sides.dtype != bool or sides.shape != matrix.shape[:1]:
        return False
    return bool((np.repeat(sides, np.diff(matrix.indptr)) != sides[matrix.indices]).all())
