"""Moves of nodes, and of ever larger groups of them, between communities of like nodes.

One node at a time is not enough on a sparse graph: a tight group in the wrong community holds each
of its members there. So groups move too, as in multilevel graph partitioning.
"""

from dataclasses import dataclass

import numpy as np

from latent_tensor.kernels.device import split_rows
from latent_tensor.kernels.partitions import (
    INSIDE,
    RECEIVED,
    SENT,
    collapse_groups,
    count_flows,
    group_nodes,
    move_nodes,
    sort_groups,
)
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.communities.likelihood import SIZE_WEIGHT
from latent_tensor.models.communities.links import Links, renumber

_LEAST_SHRINKAGE = 0.9
_ENTRIES_PER_RUN = 2**17


@dataclass(frozen=True)
class Level:
    """A graph whose nodes stand for groups, with their `masses` (see `kernels.partitions`)."""

    csr: tuple[np.ndarray, np.ndarray, np.ndarray]
    masses: np.ndarray

    @classmethod
    def of(cls, links: Links) -> "Level":
        matrix, ones = links.undirected, np.ones(links.n_nodes)
        masses = np.column_stack([0 * ones, links.sent, links.received, ones])
        return cls((matrix.indptr, matrix.indices, matrix.data), masses)

    def to_dense(self) -> np.ndarray:
        """The links between the nodes."""
        return count_flows(*self.csr, np.arange(len(self.masses), dtype=np.int32), len(self.masses))

    def collapse(self, groups: np.ndarray, workers: Workers) -> "Level":
        """The graph of the groups, which are numbered without gaps."""
        n_groups = int(groups.max()) + 1
        starts, members, work, masses = sort_groups(self.csr[0], self.masses, groups, n_groups)
        indptr = np.zeros(n_groups + 1, np.int32)

        def add_up(run: slice) -> tuple[np.ndarray, np.ndarray]:
            room = work[run.stop] - work[run.start] + 1
            target = indptr[1:][run], np.empty(room, np.int32), np.empty(room, np.float32)
            bounds = starts[run.start : run.stop + 1]
            size = collapse_groups(*self.csr, groups, bounds, members, masses, target)
            return target[1][:size], target[2][:size]

        n_runs = min(4 * workers.n_threads, 1 + work[-1] // _ENTRIES_PER_RUN)
        indices, data = zip(*workers.map(add_up, split_rows(work, n_runs)), strict=True)
        csr = np.cumsum(indptr, dtype=np.int32), np.concatenate(indices), np.concatenate(data)
        return Level(csr, masses)


def background_rate(totals: np.ndarray) -> float:
    """Links between communities, as a multiple of what chance would give."""
    total = totals[:, SENT].sum()
    expected = total - totals[:, SENT] @ totals[:, RECEIVED] / total
    return float((max(total - totals[:, INSIDE].sum(), 0) + 0.5) / (max(expected, 0) + 0.5))


def move(level: Level, labels: np.ndarray, totals: np.ndarray) -> None:
    """Move single nodes, updating `labels` and the communities' `totals`."""
    background = min(background_rate(totals), 1.0)
    move_nodes(*level.csr, level.masses, labels, totals, background, SIZE_WEIGHT)


def move_groups(level: Level, labels: np.ndarray, totals: np.ndarray, workers: Workers) -> None:
    """As `move`, after moving groups of nodes, and before them groups of groups."""
    degrees = level.masses[:, SENT] + level.masses[:, RECEIVED]
    order = np.argsort(degrees, kind="stable").astype(np.int32)
    groups = renumber(group_nodes(*level.csr, degrees, labels, order))
    if groups.max() + 1 < _LEAST_SHRINKAGE * len(groups):
        coarse = np.empty(groups.max() + 1, np.int32)
        coarse[groups] = labels
        move_groups(level.collapse(groups, workers), coarse, totals, workers)
        labels[:] = coarse[groups]
    move(level, labels, totals)
