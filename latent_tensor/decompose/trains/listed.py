"""A list of entries, laid out for sweeps.

Entries that begin alike share the product of their first slices, and those that end alike that of
their last. So a step costs little more than rank² for each distinct beginning or end.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from latent_tensor.decompose.trains.sweeps import Cores, Partial
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import split_rows
from latent_tensor.kernels.lanes import LANES
from latent_tensor.kernels.train_entries import add_products, slice_grams
from latent_tensor.sketching.train_rows import ONE, extended
from latent_tensor.tensors.entries import group_by_mode, sort_order

# A run of slices does this many multiply-adds or more, to repay a thread, and its Gram matrices
# hold at most about this many numbers.
_RUN_WORK, _MAX_RUNS, _RUN_CELLS = 2**23, 16, 2**19


class Listed:
    """Distinct (entries, order) `indices` with their `values`.

    With `unit`, every core counts √size times over. A train's norm is then the root of its mean
    square, which no order takes out of a float's range.
    """

    def __init__(
        self,
        indices: np.ndarray,
        values: np.ndarray,
        shape: tuple[int, ...],
        device: Cpu,
        unit: bool = False,
    ) -> None:
        self._unit = unit
        self.indices, self.values, self.shape, self.device = indices, values, shape, device
        self.heads = Tree(indices, values, shape, False, unit, device)
        self._groups: dict[int, _Groups] = {}

    @cached_property
    def tails(self) -> "Tree":
        flipped = np.ascontiguousarray(self.indices[:, ::-1])
        return Tree(flipped, self.values, self.shape[::-1], True, self._unit, self.device)

    def loss(self, cores: Cores, last: bool = True) -> float:
        """The mean squared error on the entries. `last`: the latest step was at that end."""
        tree = self.heads if last else self.tails
        residuals = tree.table(cores, len(cores))[:, 0] - tree.values
        return float(residuals @ residuals) / len(residuals)

    def solve(
        self,
        cores: Cores,
        mode: int,
        solver: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
    ) -> np.ndarray:
        """A core with the slices `solver(grams, products)`; by default the products themselves.

        With z the product of an entry's other slices, a slice has the product Σ value · z, of
        shape (rank, rank), and the Gram matrix Σ z ⊗ z.
        """
        if mode not in self._groups:
            self._groups[mode] = self._group(mode)
        tree, other, starts, groups, places = self._groups[mode]
        near, far = (x.table(cores, x.depth(mode)) for x in (tree, other))
        n_near, size, n_far = cores[mode].shape[:: -1 if tree.flipped else 1]
        core = np.empty(cores[mode].shape)

        def solve_run(run: slice) -> None:
            layout, count = (starts[run.start : run.stop + 1], groups, places), run.stop - run.start
            products = np.zeros((count, n_near, far.shape[1]))
            add_products(*layout, tree.values, near, far, products)
            slices = products[:, :, :n_far].swapaxes(1, 2 if tree.flipped else 1)
            if solver:
                grams = np.empty((count, n_near, n_far, n_near, n_far))
                slice_grams(*layout, near, far, grams)
                slices = solver(grams.transpose(0, 2, 1, 4, 3) if tree.flipped else grams, slices)
            core[:, run] = slices.swapaxes(0, 1)

        width = n_near * n_far
        cells = size * width**2 if solver else 0
        work = len(places) * far.shape[1] * LANES + (len(groups) + size * width) * cells // size
        runs = split_rows(starts, min(2 ** (work // _RUN_WORK).bit_length(), _MAX_RUNS))
        step = max(1, _RUN_CELLS * size // max(cells, 1))
        self.device.workers.map(
            solve_run,
            [slice(i, min(i + step, r.stop)) for r in runs for i in range(r.start, r.stop, step)],
        )
        return core

    def _group(self, mode: int) -> "_Groups":
        """Entries that agree up to the mode, from the end where that makes fewer groups."""
        pair = self.heads, self.tails
        tree, other = sorted(pair, key=lambda x: len(x.parents[x.depth(mode)]))
        depth = tree.depth(mode)
        bounds = tree.bounds[depth + 1]
        nodes = np.column_stack([tree.indices[depth], tree.parents[depth], bounds[:-1], bounds[1:]])
        starts, groups, _ = group_by_mode(nodes, np.empty(len(nodes)), 0, self.shape[mode])
        places = np.empty(len(self.values), np.int64)
        counts = np.diff(other.bounds[other.depth(mode)])
        places[other.order] = np.repeat(np.arange(len(counts)), counts)
        return _Groups(tree, other, starts, groups, places.take(tree.order))


class Tree:
    """The distinct beginnings of each length. `flipped` if the modes are those of the train's end.

    Attributes:
        bounds: For each length from 0, where each beginning's entries start in `order`.
        parents, indices: For each length from 1, a beginning's shorter one and its last index.
    """

    def __init__(
        self,
        indices: np.ndarray,
        values: np.ndarray,
        shape: tuple[int, ...],
        flipped: bool,
        unit: bool,
        device: Cpu,
    ) -> None:
        self.flipped, self.order = flipped, sort_order(indices, shape)
        self.values = values.take(self.order)
        self.bounds, self.parents, self.indices = [np.array([0, len(values)])], [], []
        fresh = np.zeros(len(values) + 1, bool)
        fresh[[0, -1]] = True
        for column in indices.take(self.order, axis=0).T:
            before = fresh.copy()
            fresh[1:-1] |= column[1:] != column[:-1]
            self.bounds.append(np.flatnonzero(fresh))
            self.parents.append(np.cumsum(before[self.bounds[-1][:-1]]) - 1)
            self.indices.append(column[self.bounds[-1][:-1]])
        parents, lasts = self.parents, self.indices

        def extend(table: np.ndarray, core: np.ndarray, depth: int) -> np.ndarray:
            core = (core.T if flipped else core) * (core.shape[1] ** 0.5 if unit else 1.0)
            return extended(table, parents[depth], lasts[depth], core, device)

        self._tables = Partial(ONE, extend)

    def depth(self, mode: int) -> int:
        """How many modes come before this one."""
        return len(self.parents) - 1 - mode if self.flipped else mode

    def table(self, cores: Cores, length: int) -> np.ndarray:
        """The product of the slices of each beginning of a length."""
        return self._tables((cores[::-1] if self.flipped else cores)[:length])


class _Groups(NamedTuple):
    tree: Tree
    other: Tree
    starts: np.ndarray
    groups: np.ndarray
    places: np.ndarray
