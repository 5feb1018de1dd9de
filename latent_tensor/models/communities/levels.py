"""Moves of nodes, and of ever larger groups of them, between communities of like nodes.

One node at a time is not enough on a sparse graph: a tight group in the wrong community holds each
of its members there. So groups move too, as in multilevel graph partitioning.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from latent_tensor.kernels.device import split_rows
from latent_tensor.kernels.partitions import (
    INSIDE,
    RECEIVED,
    SENT,
    collapse_groups,
    group_nodes,
    move_nodes,
)
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.communities.likelihood import SIZE_WEIGHT
from latent_tensor.models.communities.links import Links, indicator, renumber

_LEAST_SHRINKAGE = 0.9
_ENTRIES_PER_RUN = 2**17


@dataclass(frozen=True)
class Level:
    """A graph whose nodes stand for groups, with their `masses` (see `kernels.partitions`)."""

    links: sparse.csr_array
    masses: np.ndarray

    @classmethod
    def of(cls, links: Links) -> "Level":
        ones = np.ones(links.n_nodes)
        return cls(links.undirected, np.column_stack([0 * ones, links.sent, links.received, ones]))

    @property
    def csr(self) -> tuple[np.ndarray, ...]:
        return self.links.indptr, self.links.indices, self.links.data

    def collapse(self, groups: np.ndarray, workers: Workers) -> "Level":
        """The graph of the groups, which are numbered without gaps."""
        members = sparse.csr_array(indicator(groups).T)
        n_groups, starts = members.shape[0], members.indptr
        work = np.concatenate([[0], np.cumsum(np.bincount(groups, np.diff(self.links.indptr)))])
        lengths, within = np.empty(n_groups, np.int32), np.empty(n_groups)

        def add_up(run: slice) -> tuple[np.ndarray, np.ndarray]:
            room = int(work[run.stop] - work[run.start]) + 1
            linked, weights = np.empty(room, np.int32), np.empty(room, np.float32)
            target = lengths[run], within[run], linked, weights
            bounds = starts[run.start : run.stop + 1]
            size = collapse_groups(*self.csr, groups, n_groups, bounds, members.indices, target)
            return linked[:size], weights[:size]

        n_runs = min(4 * workers.n_threads, 1 + self.links.nnz // _ENTRIES_PER_RUN)
        parts = zip(*workers.map(add_up, split_rows(work, n_runs)), strict=True)
        indices, data = map(np.concatenate, parts)
        indptr = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        masses = members @ self.masses
        masses[:, INSIDE] += within / 2
        return Level(sparse.csr_array((data, indices, indptr), (n_groups, n_groups)), masses)


def background_rate(totals: np.ndarray) -> float:
    """Links between communities, as a multiple of what chance would give."""
    total = totals[:, SENT].sum()
    expected = total - totals[:, SENT] @ totals[:, RECEIVED] / total
    return float((max(total - totals[:, INSIDE].sum(), 0) + 0.5) / (max(expected, 0) + 0.5))


def move(level: Level, labels: np.ndarray, totals: np.ndarray) -> float:
    """Move single nodes, updating `labels` and the communities' `totals`. Returns the gain."""
    background = min(background_rate(totals), 1.0)
    return move_nodes(*level.csr, level.masses, labels, totals, background, SIZE_WEIGHT)


def move_groups(level: Level, labels: np.ndarray, totals: np.ndarray, workers: Workers) -> float:
    """As `move`, after moving groups of nodes, and before them groups of groups."""
    degrees = level.masses[:, SENT] + level.masses[:, RECEIVED]
    order = np.argsort(degrees, kind="stable").astype(np.int32)
    groups, gain = renumber(group_nodes(*level.csr, degrees, labels, order)), 0.0
    if groups.max() + 1 < _LEAST_SHRINKAGE * len(groups):
        coarse = np.empty(groups.max() + 1, np.int32)
        coarse[groups] = labels
        gain = move_groups(level.collapse(groups, workers), coarse, totals, workers)
        labels[:] = coarse[groups]
    return gain + move(level, labels, totals)
