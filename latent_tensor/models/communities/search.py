"""From the moment estimate, which has more communities than needed, to the likeliest partition."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from latent_tensor.kernels.partitions import RECEIVED, SENT, reassign_nodes
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.communities.levels import Level, move, move_groups
from latent_tensor.models.communities.likelihood import SIZE_WEIGHT, Blocks, gain, relative_rates
from latent_tensor.models.communities.links import Links, renumber
from latent_tensor.models.communities.merging import judge_alike, judge_blocks, merge

# Nodes move again each time this share of the communities is left.
_KEPT = 0.7
_MAX_SWEEPS, _SETTLED = 20, 1e-3
# Communities nest where one background rate fits the links between them this badly, in nats a
# link. Planted graphs stay under 0.03, and real ones range from 0.07 to 1.2.
_NESTED = 0.05


def search_alike(
    links: Links, labels: np.ndarray, least: int, most: int | None, workers: Workers
) -> np.ndarray:
    """Alternate moves and merges, where like links to like.

    Nested communities have no one right number, so without `most` their details are merged.
    """
    level, labels = Level.of(links), _at_least(links, labels, least)
    totals = level.collapse(labels, workers).masses
    move(level, labels, totals)
    if most is None:
        move_groups(level, labels, totals, workers)
    blocks, polished = level.collapse(labels, workers), most is None
    coarse = most is None and _nests(blocks)
    while True:
        count = len(blocks.masses)
        judge = judge_alike(blocks.to_dense(), blocks.masses, most is not None, coarse)
        floor = int(_KEPT * count)
        groups = merge(
            judge, count, least if most else max(least, floor), max(most or count, floor)
        )
        if groups.max() + 1 == count and polished:
            return labels
        labels, polished = groups[labels], True
        move_groups(level, labels, blocks.collapse(groups, workers).masses, workers)
        blocks = level.collapse(labels, workers)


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


def _nests(blocks: Level) -> bool:
    links, masses = blocks.to_dense(), blocks.masses
    chance = np.outer(masses[:, SENT], masses[:, RECEIVED]) / masses[:, SENT].sum()
    pairs = np.triu_indices(len(links), 1)
    links, chance = links[pairs], (chance + chance.T)[pairs]
    # Each pair gains half a nat by chance.
    misfit = gain(links, chance).sum() - gain(links.sum(), chance.sum()) - len(links) / 2
    return bool(misfit > _NESTED * links.sum())


def _at_least(links: Links, labels: np.ndarray, least: int) -> np.ndarray:
    """Labels without gaps. While they are too few, the largest community is cut in two."""
    labels = renumber(labels)
    for label in range(labels.max() + 1, least):
        members = np.flatnonzero(labels == np.bincount(labels).argmax())
        inner = sparse.csr_array(links.undirected[members][:, members])
        order = csgraph.reverse_cuthill_mckee(inner, symmetric_mode=True)
        labels[members[order[: len(order) // 2]]] = label
    return labels
