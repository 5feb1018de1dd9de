"""Where to draw the vertices of a graph, as complex numbers about one apart. Nothing is random."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

DOWN = -1j
_ROW, _ROW_GAP, _PART_GAP = 16, 1.7, 1.4  # a row holds at least so many vertices
_MAX_STEPS, _STRESS_WORK = 200, 10**8


def positions(n: int, pairs: list[tuple[int, int]], root: int) -> tuple[np.ndarray, np.ndarray]:
    """Each vertex's place, and the direction in which it has room. A tree hangs from `root`.

    Paths lie in rows, cycles on circles and trees in levels. Separate parts stand side by side.
    """
    ends = np.array(pairs, np.int32).reshape(-1, 2).T
    graph = sparse.csr_array((np.ones(len(pairs)), tuple(ends)), (n, n))
    graph = (graph + graph.T).sign()
    places, outwards = np.zeros(n, complex), np.full(n, DOWN)
    n_parts, parts = csgraph.connected_components(graph)
    corner, depth = 0j, 0.0
    for members in (np.flatnonzero(parts == part) for part in range(n_parts)):
        own = graph[members][:, members]
        degrees, n_edges = np.diff(own.indptr), own.nnz // 2
        if n_edges < len(members):
            top = int(members.searchsorted(root)) if root in members else None
            found = _row(own, degrees) if degrees.max() <= 2 else _levels(own, top)
        else:
            found = _circle(_visited(own, 0)) if degrees.max() == 2 else _relaxed(own)
            outwards[members] = np.exp(1j * np.angle(found - found.mean() + DOWN * 1e-6))
        if corner.real > _row_length(n) * _PART_GAP:
            corner, depth = DOWN * (depth - corner.imag + _ROW_GAP), 0.0
        places[members] = corner + found - complex(found.real.min(), found.imag.max())
        corner += np.ptp(found.real) + _PART_GAP + 0.6 * (n_edges >= len(members))
        depth = max(depth, float(np.ptp(found.imag)))
    return places, outwards


def _row_length(n: int) -> int:
    return max(_ROW, math.isqrt(3 * n))


def _visited(graph: sparse.csr_array, start: int) -> np.ndarray:
    """The turn of each vertex in a depth-first walk."""
    return np.argsort(csgraph.depth_first_order(graph, start, return_predecessors=False))


def _row(graph: sparse.csr_array, degrees: np.ndarray) -> np.ndarray:
    """A long path turns back below itself."""
    length = _row_length(len(degrees))
    rows, columns = np.divmod(_visited(graph, int(degrees.argmin())), length)
    return np.where(rows % 2, length - 1 - columns, columns) + DOWN * _ROW_GAP * rows


def _circle(turns: np.ndarray) -> np.ndarray:
    n = len(turns)
    return 1j * np.exp(-2j * np.pi * turns / n) * max(0.8, 0.5 / math.sin(math.pi / n))


def _levels(tree: sparse.csr_array, root: int | None) -> np.ndarray:
    """Leaves from left to right, the lowest numbers first, and a parent above its children."""
    distances = csgraph.shortest_path(tree, unweighted=True)
    root = int(distances.max(axis=0).argmin()) if root is None else root
    order, parents = csgraph.breadth_first_order(tree, root)
    widths, lowest = np.zeros(len(order)), np.arange(len(order))
    for vertex in order[:0:-1]:
        widths[vertex] = max(widths[vertex], 1)
        widths[parents[vertex]] += widths[vertex]
        lowest[parents[vertex]] = min(lowest[[vertex, parents[vertex]]])
    depths, starts, filled = distances[root], np.zeros(len(order)), np.zeros(len(order))
    for vertex in np.lexsort((lowest, depths))[1:]:
        starts[vertex] = starts[parents[vertex]] + filled[parents[vertex]]
        filled[parents[vertex]] += widths[vertex]
    return starts + widths / 2 + DOWN * depths * max(1, widths[root] / 4 / depths.max())


def _relaxed(graph: sparse.csr_array) -> np.ndarray:
    """Places whose distances are near those in the graph, by stress majorisation."""
    n, wanted = graph.shape[0], csgraph.shortest_path(graph, unweighted=True)
    circle = _circle(_visited(graph, 0))
    if wanted.max() <= 2 and graph.nnz >= 4 * n:  # where an edge would pass through a vertex
        return 1.5 * circle
    centred = wanted**2 - (wanted**2).mean(axis=0)
    values, vectors = np.linalg.eigh(centred.mean(axis=1, keepdims=True) - centred)
    # A little of the circle parts the vertices that the spectrum cannot tell apart.
    places = (vectors[:, -2:] * np.sqrt(abs(values[-2:]) / 2)) @ [1j, 1] + 0.1 * circle / abs(
        circle
    )
    weights = np.divide(1, wanted**2, out=np.zeros((n, n)), where=wanted > 0)
    for _ in range(min(_MAX_STEPS, _STRESS_WORK // n**2)):
        apart = places[:, None] - places
        pulls = weights * (wanted / np.maximum(abs(apart), 1e-9) - 1) * apart
        places += 0.8 * pulls.sum(axis=1) / weights.sum(axis=1)
    first, second = graph.nonzero()
    places *= np.exp(-0.25j * np.angle(((places[first] - places[second]) ** 4).sum()))  # upright
    places *= 1.3j if np.ptp(places.imag) > 1.05 * np.ptp(places.real) else 1.3
    span = places[-1] - places[0]  # is made to run to the right and down
    return places.real * np.copysign(1, span.real) + DOWN * places.imag * np.copysign(1, span.imag)
