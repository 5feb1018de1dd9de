"""A network's values at the observed entries, and gradients by going back over the same steps.

A branch of the contraction is held for all indices of its modes while those are few, and else for
each observed entry.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from latent_tensor.decompose.networks.ordering import (
    CELLS_PER_ENTRY,
    order_for_cells,
    order_for_entries,
    roughly,
)
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.gathered import gathered_products, scattered_products
from latent_tensor.tensors.format import check_cells
from latent_tensor.tensors.networks.pairs import Legs, Node, Steps, join, outline

_ENTRY = ("entry",)  # the leg of a branch that is held for each entry
_THREADED_WORK = 2**21


@dataclass(frozen=True)
class Tape:
    """The cores and then the result of each step; and the last of them at the entries."""

    branches: list[Node]
    steps: Steps
    predicted: np.ndarray


class Entries:
    """The (entries, order) `indices` of a shape, or with None all its cells."""

    def __init__(self, shape: tuple[int, ...], indices: Any, device: Cpu) -> None:
        self.shape, self.indices, self.device = shape, indices, device
        self.count = math.prod(shape) if indices is None else len(indices)
        self._rows: dict[Legs, np.ndarray] = {}

    def steps(self, nodes: Sequence[Node]) -> Steps:
        """An order in which to contract such nodes."""
        rough = roughly(outline(nodes))
        if self.indices is None:
            return order_for_cells(rough, len(self.shape))
        return order_for_entries(rough, len(self.shape), self.count)

    def widest(self, nodes: Sequence[Node]) -> tuple[int, int]:
        """Over the branches, the most indices that their bonds take, and the most numbers."""
        branches = [dict(zip(legs, array.shape, strict=True)) for array, legs in nodes]
        for i, j, _ in self.steps(nodes):
            both = branches[i] | branches[j]
            branches.append(
                {x: n for x, n in both.items() if (x in branches[i]) != (x in branches[j])}
            )
        cuts = [math.prod(n for x, n in sizes.items() if isinstance(x, str)) for sizes in branches]
        cells = (math.prod(sizes.values()) for sizes in branches)
        most = CELLS_PER_ENTRY * self.count
        return max(cuts), max(min(n, most * cut) for n, cut in zip(cells, cuts, strict=True))

    def forward(
        self, nodes: Sequence[Node], steps: Steps, earlier: Tape | None = None, whole: bool = True
    ) -> Tape:
        """Branches whose cores are the very ones of an `earlier` tape are taken from it.

        Unless `whole`, the last and dearest step is left out, since `backward` does not need it.
        """
        branches = list(nodes)
        for i, j, _ in steps[:-1]:
            if earlier and all(branches[k] is earlier.branches[k] for k in (i, j)):
                branches.append(earlier.branches[len(branches)])
            else:
                branches.append(self._join(branches[i], branches[j]))
        if earlier and steps and not whole:
            return Tape([*branches, earlier.branches[-1]], steps, earlier.predicted)
        branches += [self._join(branches[i], branches[j]) for i, j, _ in steps[-1:]]
        root = branches[-1]
        if self.indices is None:
            return Tape(branches, steps, root.arranged(tuple(range(len(self.shape)))))
        return Tape(branches, steps, root.array.take(self._rows_of(root.legs)))

    def backward(self, tape: Tape, slope: np.ndarray, cores: Collection[int]) -> list[np.ndarray]:
        """The gradient of Σ slope · predicted in each of the `cores`."""
        branches, wanted = tape.branches, set(cores)
        first = len(branches) - len(tape.steps)
        for branch, (i, j, _) in enumerate(tape.steps, first):
            if i in wanted or j in wanted:
                wanted.add(branch)
        root = branches[-1]
        if self.indices is None:
            slopes = {len(branches) - 1: Node(slope, tuple(range(len(self.shape))))}
        else:
            cells = np.bincount(self._rows_of(root.legs), slope, root.array.size)
            slopes = {len(branches) - 1: Node(cells.reshape(root.array.shape), root.legs)}
        for branch, (i, j, _) in reversed(list(enumerate(tape.steps, first))):
            sides = [(k, sibling) for k, sibling in ((i, j), (j, i)) if k in wanted]
            if sides:
                outer = slopes.pop(branch)
                tasks = [(outer, branches[k], branches[sibling]) for k, sibling in sides]
                large = _ENTRY in outer.legs or outer.array.size > _THREADED_WORK // 32
                found = (self.device.workers.map if large else map)(self._pull, tasks)
                slopes.update(zip((k for k, _ in sides), found, strict=True))
        return [slopes[core].arranged(branches[core].legs) for core in cores]

    def _join(self, one: Node, other: Node) -> Node:
        legs = one.legs + other.legs
        cells = math.prod(self.shape[leg] for leg in legs if isinstance(leg, int))
        if _ENTRY not in legs and cells <= CELLS_PER_ENTRY * self.count:
            return join(one, other)
        (left, ones, rows), (right, others, columns) = _sides(one, other)
        check_cells(shape := (self.count, left.shape[1], right.shape[1]), "A step of the fit")
        out, lefts, rights = np.empty(shape), self._rows_of(ones), self._rows_of(others)
        self.device.map_rows(
            lambda part: gathered_products(left, right, lefts[part], rights[part], out[part]),
            (*shape, 1 + left.shape[2] // 32),
        )
        return Node(out.reshape(-1, *rows.values(), *columns.values()), (_ENTRY, *rows, *columns))

    def _pull(self, task: tuple[Node, Node, Node]) -> Node:
        """The slope of a branch, from that of its product with a sibling."""
        outer, branch, sibling = task
        if _ENTRY not in outer.legs:
            return join(outer, sibling)
        (own, places, rows), (source, sources, columns) = _sides(branch, sibling)
        weights = np.ascontiguousarray(outer.arranged((_ENTRY, *rows, *columns)))
        weights, out = weights.reshape(-1, own.shape[1], source.shape[1]), np.zeros(own.shape)
        scattered_products(weights, source, self._rows_of(sources), self._rows_of(places), out)
        legs = (*places, *rows, *_shared(branch, sibling))
        return Node(out.reshape(branch.arranged(legs).shape), legs)

    def _rows_of(self, legs: Legs) -> np.ndarray:
        """Each entry's row in an array with these leading legs."""
        if legs not in self._rows:
            if len(self._rows) > 4 * len(self.shape):
                self._rows = {}
            rows = np.arange(self.count) if _ENTRY in legs else np.zeros(self.count, int)
            for mode in (leg for leg in legs if isinstance(leg, int)):
                rows = rows * self.shape[mode] + self.indices[:, mode]
            self._rows[legs] = rows
            return rows
        return self._rows[legs]


def _shared(one: Node, other: Node) -> Legs:
    return tuple(sorted(leg for leg in one.legs if isinstance(leg, str) and leg in other.legs))


def _sides(one: Node, other: Node) -> list[tuple[np.ndarray, Legs, dict[str, int]]]:
    """Each as (rows, own bonds, shared bonds); with the legs of its rows, and its own ranks."""
    shared, sides = _shared(one, other), []
    for node in one, other:
        sizes = dict(zip(node.legs, node.array.shape, strict=True))
        rows = tuple(sorted((leg for leg in node.legs if not isinstance(leg, str)), key=str))
        own = {leg: n for leg, n in sizes.items() if isinstance(leg, str) and leg not in shared}
        array = np.ascontiguousarray(node.arranged((*rows, *own, *shared)))
        shape = -1, math.prod(own.values()), math.prod(sizes[leg] for leg in shared)
        sides.append((array.reshape(shape), rows, own))
    return sides
