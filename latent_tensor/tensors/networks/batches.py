"""A network's entries, and its contractions with vectors, a block at a time."""

import math
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from latent_tensor.tensors.format import check_cells
from latent_tensor.tensors.networks.ordering import Forest, LegSet
from latent_tensor.tensors.networks.pairs import (
    Legs,
    Node,
    Outline,
    Steps,
    as_plan,
    leg_sizes,
    outline,
    plan,
    run,
    simplified,
)
from latent_tensor.tensors.networks.scaling import BATCH, scaled_run

# Numbers in a block's largest array, which stays in the cache, and in all of its nodes.
_BLOCK_NUMBERS, _HELD_NUMBERS = 2**15, 2**21
_PLANNED_BATCH = 1024  # larger ones gain nothing from an order of their own
_TABLE_NUMBERS, _TABLE_LEGS, _READS_PER_ROW = 2**18, 24, 4


def entries_at(nodes: Sequence[Node], modes: Legs, indices: np.ndarray) -> np.ndarray:
    """The entries at checked indices.

    Neighbouring cores are first multiplied into tables, while those have fewer rows than are read.
    """
    nodes = simplified(nodes, modes)
    n_rows = min(_rounded(len(indices)) // _READS_PER_ROW, _TABLE_NUMBERS)
    with suppress(FloatingPointError), np.errstate(all="raise"):
        nodes = run(nodes, _table_steps(outline(nodes), modes, n_rows))
    columns = {leg: column for column, leg in enumerate(modes)}
    tables = [_Table(node, columns) for node in nodes]

    def block(rows: slice) -> list[Node]:
        chosen = np.ascontiguousarray(indices[rows].T)
        return [table.at(chosen) for table in tables]

    return _in_blocks(block, (BATCH,), np.empty(len(indices)))


def contract_vectors(nodes: Sequence[Node], mode: Legs, result: np.ndarray) -> np.ndarray:
    """Fill a (size, n) `result` with the product of nodes, some of which end in the leg `BATCH`."""
    nodes = simplified(nodes, output := (*mode, BATCH))

    def block(part: slice) -> list[Node]:
        return [Node(x.array[..., part], x.legs) if BATCH in x.legs else x for x in nodes]

    return _in_blocks(block, output, result)


class _Table:
    """A node with a row for each cell of its modes."""

    def __init__(self, node: Node, columns: dict[Hashable, int]) -> None:
        modes = [leg for leg in node.legs if leg in columns]
        bonds = [leg for leg in node.legs if leg not in columns]
        array = np.asarray(node.arranged((*modes, *bonds)), order="C")
        self._columns = list(zip(map(columns.__getitem__, modes), array.shape, strict=False))
        if modes:
            node = Node(array.reshape(-1, *array.shape[len(modes) :]), (BATCH, *bonds))
        self._node = node

    def at(self, indices: np.ndarray) -> Node:
        """For (order, entries) indices."""
        if not self._columns:
            return self._node
        rows = indices[self._columns[0][0]]
        for column, size in self._columns[1:]:
            rows = rows * size + indices[column]
        return Node(self._node.array.take(rows, axis=0), self._node.legs)


def _in_blocks(
    block: Callable[[slice], list[Node]], output: Legs, result: np.ndarray
) -> np.ndarray:
    n = result.shape[-1]
    if n:
        steps, size = _block_plan(
            outline(block(slice(1))), output, min(_rounded(n), _PLANNED_BATCH)
        )
        for part in (slice(start, start + size) for start in range(0, n, size)):
            result[..., part] = scaled_run(block(part), steps, output).value()
    return result


@lru_cache(256)
def _block_plan(nodes: Outline, output: Legs, n: int) -> tuple[Steps, int]:
    """The steps for about n indices of `BATCH`, and how many of them to take at a time."""

    def resized(some: Outline, size: int) -> Outline:
        return tuple(
            (legs, tuple(size if x == BATCH else k for x, k in zip(legs, shape, strict=True)))
            for legs, shape in some
        )

    steps, products = plan(resized(nodes, n), output)
    products = resized(products, 1)
    for _, shape in products:
        check_cells(shape, "A step of the contraction")
    given, made = ([math.prod(s) for legs, s in x if BATCH in legs] for x in (nodes, products))
    # A block should also be large beside a fixed array that it has to read.
    fixed = max((math.prod(s) for legs, s in nodes + products if BATCH not in legs), default=0)
    size = min(max(_BLOCK_NUMBERS, fixed) // max(given + made), _HELD_NUMBERS // sum(given))
    return steps, max(1, size)


@lru_cache(256)
def _table_steps(nodes: Outline, modes: Legs, n_rows: int) -> Steps:
    """Products with no more numbers in a row than the larger part, and all told of bounded size."""
    forest = Forest((legs for legs, _ in nodes), modes, leg_sizes(nodes))
    size, output = forest.size, forest.output
    largest = min(_TABLE_NUMBERS, 4 * _HELD_NUMBERS // len(nodes))

    def score(first: LegSet, second: LegSet, product: LegSet) -> float:
        narrower = size(product - output) <= max(size(first - output), size(second - output))
        small = size(product & output) <= n_rows and size(product) <= largest
        return size(product) if narrower and small and len(product) <= _TABLE_LEGS else math.inf

    return as_plan(forest.grow(score), nodes, modes).steps


def _rounded(n: int) -> int:
    """Up to a power of two, so that similar calls share a plan."""
    return 1 << (n - 1).bit_length()
