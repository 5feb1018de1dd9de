"""From the moment estimate, which has more communities than needed, to the likeliest partition."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from latent_tensor.kernels.partitions import reassign_nodes
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.communities.levels import Level, move, move_groups
from latent_tensor.models.communities.likelihood import SIZE_WEIGHT, Blocks, relative_rates
from latent_tensor.models.communities.links import Links, renumber
from latent_tensor.models.communities.merging import Judge, judge_alike, judge_blocks, merge

# Nodes move again each time this share of the communities is left.
_KEPT = 0.7
_MAX_SWEEPS, _SETTLED = 20, 1e-3


def search_alike(
    links: Links, labels: np.ndarray, least: int, most: int | None, workers: Workers
) -> np.ndarray:
    """Alternate moves and merges, where like links to like."""
    level, labels = Level.of(links), _at_least(links, labels, least)
    totals = level.collapse(labels, workers).masses
    move(level, labels, totals)
    if most is None:
        move_groups(level, labels, totals, workers)
    return _alternate(level, labels, judge_alike, (least, most), most is None, workers)


def coarsen(links: Links, labels: np.ndarray, workers: Workers) -> np.ndarray:
    """Go on from a finished search, and merge also what is mere detail."""
    judge = partial(judge_alike, coarse=True)
    return _alternate(Level.of(links), labels, judge, (2, None), True, workers)


def _alternate(
    level: Level,
    labels: np.ndarray,
    judge: Callable[[np.ndarray, np.ndarray], Judge],
    limits: tuple[int, int | None],
    moved: bool,
    workers: Workers,
) -> np.ndarray:
    least, most = limits
    while True:
        blocks = level.collapse(labels, workers)
        count = len(blocks.masses)
        floor = int(_KEPT * count)
        bounds = (least, max(most, floor)) if most else (max(least, floor), count)
        groups = merge(judge(blocks.to_dense(), blocks.masses), count, *bounds)
        if groups.max() + 1 == count and moved:
            return labels
        labels, moved = groups[labels], True
        move_groups(level, labels, blocks.collapse(groups, workers).masses, workers)


def search_blocks(links: Links, labels: np.ndarray, least: int, most: int | None) -> np.ndarray:
    """The same for any connectivity."""
    labels, neighbours = _at_least(links, labels, least), links.neighbours
    csr = neighbours.indptr, neighbours.indices, neighbours.data
    blocks = Blocks.of(links, labels)
    while True:
        for _ in range(_MAX_SWEEPS):
            rates = np.log(relative_rates(blocks.flows))
            rates = np.ascontiguousarray(rates if links.mutual else np.vstack([rates.T, rates]))
            n_moved = reassign_nodes(*csr, labels, rates, SIZE_WEIGHT * np.log(blocks.sizes))
            blocks = Blocks.of(links, labels)
            if n_moved <= _SETTLED * len(labels):
                break
        count = len(blocks.sizes)
        floor = int(_KEPT * count)
        groups = merge(judge_blocks(blocks), count, max(least, floor), max(most or count, floor))
        if groups.max() + 1 == count:
            return labels
        labels = groups[labels]
        blocks = Blocks.of(links, labels)


def _at_least(links: Links, labels: np.ndarray, least: int) -> np.ndarray:
    """Labels without gaps. While they are too few, the largest community is cut in two."""
    labels = renumber(labels)
    for label in range(labels.max() + 1, least):
        members = np.flatnonzero(labels == np.bincount(labels).argmax())
        inner = sparse.csr_array(links.undirected[members][:, members])
        order = csgraph.reverse_cuthill_mckee(inner, symmetric_mode=True)
        labels[members[order[: len(order) // 2]]] = label
    return labels
