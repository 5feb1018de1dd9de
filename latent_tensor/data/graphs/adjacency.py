"""From edges between numbered nodes to a Graph: the rules for loops, repeats and weights."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from latent_tensor.data.graphs.graph import Graph, GraphSummary

# Far above any graph that one machine fits, and low enough for int32 to index both directions.
MAX_NODES, MAX_EDGES = 100_000_000, 1_000_000_000
# With the largest weight within this factor of 1, sums and squares stay finite in float32.
WEIGHT_RANGE = 2.0**40
SMALLEST_WEIGHT = np.finfo(np.float32).tiny
NO_WEIGHTS = "To ignore the weights, pass weight=False."


@dataclass(frozen=True)
class Links:
    """Edges as they were listed, from node rows[i] to node columns[i]."""

    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray | None = None

    def select(self, chosen: np.ndarray) -> "Links":
        weights = None if self.weights is None else self.weights[chosen]
        return Links(self.rows[chosen], self.columns[chosen], weights)

    def with_reverse(self, chosen: np.ndarray | bool = True) -> "Links":
        """These edges, and the chosen ones again in the other direction."""
        back = self.select(chosen & (self.rows != self.columns))
        return Links(
            np.r_[self.rows, back.columns],
            np.r_[self.columns, back.rows],
            None if self.weights is None else np.r_[self.weights, back.weights],
        )


def check_size(n_nodes: int, n_edges: int = 0) -> None:
    """Refuse a size past the limits, before anything is allocated for it."""
    if n_nodes > MAX_NODES or n_edges > MAX_EDGES:
        raise ValueError(
            f"A graph of {n_nodes:,} nodes and {n_edges:,} edges is past the limits of "
            f"{MAX_NODES:,} and {MAX_EDGES:,}. If the ids have gaps, pass a list of edges."
        )


def weight_scale(weights: np.ndarray) -> float:
    """Check weights, and give the power of two that brings them into the range of float32."""
    if weights.dtype.kind not in "biuf":
        raise ValueError(f"Weights must be real numbers, not {weights.dtype}.")
    least, most = float(weights.min(initial=1)), float(weights.max(initial=0))
    if not (math.isfinite(least) and math.isfinite(most)):
        raise ValueError(f"A weight is missing, NaN or infinite. Use 0 for no edge. {NO_WEIGHTS}")
    if least < 0:
        raise ValueError(f"A weight is negative ({least:g}). Drop such edges. {NO_WEIGHTS}")
    if most == 0 or 1 / WEIGHT_RANGE <= most <= WEIGHT_RANGE:
        return 1.0
    return math.ldexp(1, math.frexp(most)[1] - 1)


def merge(
    links: Links, n_nodes: int, directed: bool, summary: GraphSummary
) -> tuple[sparse.csr_array, GraphSummary]:
    """The canonical adjacency matrix, and the summary with the counts of what was dropped."""
    check_size(n_nodes, len(links.rows))
    scale = 1.0 if links.weights is None else weight_scale(links.weights)
    zero = np.zeros(len(links.rows), bool) if links.weights is None else links.weights == 0
    loops = (links.rows == links.columns) & ~zero
    if zero.any() or loops.any():
        links = links.select(~(zero | loops))
        scale = 1.0 if links.weights is None else weight_scale(links.weights)
    rows, columns = links.rows, links.columns
    if not directed:
        rows, columns = np.minimum(rows, columns), np.maximum(rows, columns)
    keys = rows.astype(np.int64) << 32
    keys |= columns.astype(np.int32, copy=False)
    del rows, columns
    if links.weights is None:
        keys.sort()
        keys = keys[_firsts(keys)]
        data = np.ones(len(keys), np.float32)
    else:
        keys, totals = _add_repeats(keys, links.weights.astype(np.float64) / scale, directed)
        further = weight_scale(totals)
        data = np.maximum(totals / further, SMALLEST_WEIGHT).astype(np.float32)
        scale *= further
    indptr = np.searchsorted(keys, np.arange(n_nodes + 1, dtype=np.int64) << 32)
    matrix = sparse.csr_array(
        (data, keys.astype(np.int32), indptr.astype(np.int32)), shape=(n_nodes, n_nodes)
    )
    summary = replace(
        summary,
        n_self_loops=summary.n_self_loops + int(loops.sum()),
        n_zero_weights=summary.n_zero_weights + int(zero.sum()),
        n_repeated=summary.n_repeated + len(links.rows) - len(keys),
        weight_scale=summary.weight_scale * scale,
    )
    del keys
    return matrix if directed else matrix + matrix.T, summary


def _firsts(keys: np.ndarray) -> np.ndarray:
    """Where each run of equal keys starts."""
    first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    return first


def _add_repeats(
    keys: np.ndarray, weights: np.ndarray, directed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys in order, and the total weight of each."""
    order = np.argsort(keys)
    keys, weights = keys[order], weights[order]
    first = _firsts(keys)
    if first.all():
        return keys, weights
    twice = first[::2].all() and np.array_equal(keys[::2], keys[1::2])
    if not directed and twice and np.array_equal(weights[::2], weights[1::2]):
        return keys[::2], weights[::2]
    starts = np.flatnonzero(first)
    sizes = np.diff(starts, append=len(keys))
    # A sum of three floats depends on their order, and the result must not depend on the rows'.
    many = np.repeat(sizes > 2, sizes)
    weights[many] = weights[many][np.lexsort((weights[many], keys[many]))]
    return keys[starts], np.add.reduceat(weights, starts)


def two_colouring(matrix: Any) -> np.ndarray | None:
    """Sides that every edge of a symmetric matrix runs between, if there are any.

    A node and its copy are apart in the double cover exactly when no odd cycle reaches them.
    """
    cover = sparse.block_array([[None, matrix], [matrix, None]], format="csr")
    own, copy = connected_components(cover, directed=False)[1].reshape(2, -1)
    return None if (own == copy).any() else own > copy


def with_note(summary: GraphSummary, note: str) -> GraphSummary:
    return replace(summary, notes=(*summary.notes, note))


def finish(
    matrix: sparse.csr_array,
    summary: GraphSummary,
    nodes: pd.Index,
    directed: bool,
    sides: np.ndarray | None = None,
    attributes: pd.DataFrame | None = None,
) -> Graph:
    """A Graph around a canonical matrix."""
    if not matrix.nnz:
        dropped = summary.n_self_loops or summary.n_zero_weights
        raise ValueError(
            f"The graph has no edges{' but self-loops and zero weights' if dropped else ''}."
        )
    matrix.has_canonical_format = True
    linked = np.diff(matrix.indptr) > 0
    if directed:
        linked[matrix.indices] = True
    weighted = bool(summary.weight_scale != 1 or (matrix.data != 1).any())
    summary = replace(
        summary,
        kind="bipartite" if sides is not None else "directed" if directed else "undirected",
        n_nodes=len(nodes),
        n_edges=matrix.nnz // (1 if directed else 2),
        weighted=weighted,
        side_sizes=() if sides is None else (int((~sides).sum()), int(sides.sum())),
        n_isolated=int((~linked).sum()),
    )
    return Graph(matrix, nodes, bool(directed), weighted, sides, attributes, summary)
