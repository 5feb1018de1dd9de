"""Where to draw components so that related ones are close: along a line, and on a map.

Both start from an affinity: a symmetric, non-negative (components, components) array.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.sparse import csgraph
from scipy.spatial import KDTree, distance

WIDTH = 1.25  # of a map of height 1
_NEIGHBOURS = 3
_MOST_FOR_OPTIMAL_ORDER = 300  # its time is cubic
_STRESS_STEPS, _SEPARATION_STEPS = 60, 150
_COVER = 0.3  # the share of the map under circles
_LARGEST_RADIUS = 0.22


def line_order(affinity: np.ndarray) -> np.ndarray:
    """The leaves of an average-linkage tree: related components form runs."""
    if len(affinity) < 3:
        return np.arange(len(affinity))
    distances = distance.squareform(_distances(affinity), checks=False)
    optimal = len(affinity) <= _MOST_FOR_OPTIMAL_ORDER
    return hierarchy.leaves_list(hierarchy.linkage(distances, "average", optimal_ordering=optimal))


def bubble_map(affinity: np.ndarray, sizes: np.ndarray) -> dict[str, Any]:
    """Circles with areas by size that do not overlap, and the links between nearest neighbours.

    In many dimensions all distances are much alike, and a projection piles most points in a
    corner. So the map keeps the lengths of paths through each component's nearest neighbours.
    """
    n = len(sizes)
    radii = np.sqrt(_COVER * WIDTH / np.pi * sizes / sizes.sum())
    radii = np.maximum(radii * min(1, _LARGEST_RADIUS / radii.max()), 0.05 / np.sqrt(n + 20))
    first, second = _nearest_pairs(_mutual(affinity))
    strengths = affinity[first, second]
    points = np.zeros((1, 2))
    if n > 1:
        relative = (strengths + 1e-12) / (np.median(strengths) + 1e-12)
        lengths = np.clip(relative**-0.7, 0.6, 2) * (radii[first] + radii[second] + radii.mean())
        graph = sparse.csr_matrix((lengths, (first, second)), (n, n))
        points = _keep_distances(csgraph.shortest_path(graph, directed=False))
    points = _separate(_fill_frame(points, radii), radii)
    first, second, strengths = (x[strengths > 0] for x in (first, second, strengths))
    ranks = np.searchsorted(np.sort(strengths), strengths) / max(len(strengths) - 1, 1)
    links = zip(first.tolist(), second.tolist(), ranks.round(2).tolist(), strict=True)
    return {
        "width": WIDTH,
        "circles": np.column_stack([points, radii]).round(4).tolist(),
        "links": list(links),
        "order": line_order(affinity).tolist(),
    }


def neighbours(affinity: np.ndarray, n: int) -> list[list[int]]:
    """Each component's `n` nearest, without those to which it has no affinity."""
    return [row[affinity[i, row] > 0].tolist() for i, row in enumerate(_nearest(affinity, n))]


def _nearest(affinity: np.ndarray, n: int) -> np.ndarray:
    """Each row's `n` largest columns apart from its own, falling."""
    others = np.where(np.eye(len(affinity), dtype=bool), -np.inf, affinity)
    return np.argsort(-others, axis=1, kind="stable")[:, : min(n, len(affinity) - 1)]


def _distances(affinity: np.ndarray) -> np.ndarray:
    """Positive off the diagonal, and falling as affinity grows."""
    others = affinity * (1 - np.eye(len(affinity)))
    distances = 1.01 - np.sqrt(others / max(others.max(), 1e-300))
    np.fill_diagonal(distances, 0)
    return distances


def _mutual(affinity: np.ndarray) -> np.ndarray:
    """High where each of a pair is among the other's nearest, so that no hub gathers them all."""
    ranks = np.zeros(affinity.shape)
    order = _nearest(affinity, len(affinity))
    np.put_along_axis(ranks, order, np.arange(len(affinity) - 1.0), axis=1)
    return 1 / ((1 + ranks) * (1 + ranks.T))


def _nearest_pairs(affinity: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each component with its nearest few, and a spanning tree that keeps the map in one piece."""
    linked = csgraph.minimum_spanning_tree(_distances(affinity)).toarray() > 0
    np.put_along_axis(linked, _nearest(affinity, _NEIGHBOURS), True, axis=1)
    return np.nonzero(np.triu(linked | linked.T))


def _keep_distances(target: np.ndarray) -> np.ndarray:
    """Lower Σ (‖xᵢ − xⱼ‖ − dᵢⱼ)² / dᵢⱼ² by majorisation, from the classical scaling of d."""
    n = len(target)
    gram = target**2 - (target**2).mean(axis=0)
    gram = (gram.mean(axis=1, keepdims=True) - gram) / 2
    basis = np.random.default_rng(0).normal(size=(n, 2))
    for _ in range(_STRESS_STEPS):
        basis = np.linalg.qr(gram @ basis)[0]
    points = basis * np.sqrt(np.abs((basis * (gram @ basis)).sum(axis=0)))
    inverse = 1 / (target + np.diag(np.full(n, np.inf)))
    weights = inverse**2
    solver = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / n)
    for _ in range(_STRESS_STEPS):
        pull = inverse / np.maximum(distance.cdist(points, points), 1e-9)
        points = solver @ (pull.sum(axis=1, keepdims=True) * points - pull @ points)
    return points


def _fill_frame(points: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Turn the long axis level, and stretch to the frame, evening out crowds and stragglers."""
    frame = np.array([WIDTH, 1])
    if len(points) < 3:
        return frame / 2 + np.outer(np.arange(len(points)) - (len(points) - 1) / 2, [0.5, 0])
    points = points - points.mean(axis=0)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    ranks = points.argsort(axis=0, kind="stable").argsort(axis=0) / (len(points) - 1)
    margin = 0.03 + 1.3 * radii.mean()
    return margin + (0.6 * points + 0.4 * ranks) * (frame - 2 * margin)


def _separate(points: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Push overlapping circles apart inside the frame, the smaller giving way."""
    gap = 0.3 * np.median(radii)
    low, high = radii[:, None] + 0.01, np.array([WIDTH, 1]) - radii[:, None] - 0.01
    points = np.clip(points, low, high)
    for _ in range(_SEPARATION_STEPS):
        i, j = KDTree(points).query_pairs(2 * radii.max() + gap, output_type="ndarray").T
        offsets = points[i] - points[j] + 1e-9
        lengths = np.hypot(*offsets.T)
        overlaps = radii[i] + radii[j] + gap - lengths
        if not (close := overlaps > 0.1 * gap).any():
            break
        i, j, push = i[close], j[close], (offsets * (overlaps / lengths)[:, None])[close]
        part = (radii[j] ** 2 / (radii[i] ** 2 + radii[j] ** 2))[:, None]
        np.add.at(points, i, 0.7 * part * push)
        np.add.at(points, j, 0.7 * (part - 1) * push)
        points = np.clip(points, low, high)
    return points
