"""Contraction of arrays whose axes have names, two at a time."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from latent_tensor.tensors.format import check_cells

Legs: TypeAlias = tuple[Hashable, ...]


class Node(NamedTuple):
    """An array, and a different name for each of its axes."""

    array: np.ndarray
    legs: Legs

    def arranged(self, legs: Legs) -> np.ndarray:
        """A view with the axes in this order."""
        return self.array.transpose([self.legs.index(leg) for leg in legs])


def join(first: Node, second: Node, kept: Legs = ()) -> Node:
    """Sum over the legs that two nodes share, except those `kept`, in one batch of products.

    The result has the shared legs that are kept, then the first's own, then the second's.
    """
    legs, shape, left, right = _recipe(
        first.legs, first.array.shape, second.legs, second.array.shape, kept
    )
    product = first.array.transpose(left[0]).reshape(left[1]) @ (
        second.array.transpose(right[0]).reshape(right[1])
    )
    return Node(product.reshape(shape), legs)


def contract_nodes(nodes: Sequence[Node], output: Legs) -> np.ndarray:
    """Sum over every leg that is not in `output`, as `einsum` would."""
    counts = Counter(leg for node in nodes for leg in node.legs) + Counter(output)
    slots: list[Node | None] = [_without_loose_legs(node, counts) for node in nodes]
    shapes = tuple((node.legs, node.array.shape) for node in slots if node)
    for i, j, kept in contraction_order(shapes, output):
        slots.append(join(slots[i], slots[j], kept))  # type: ignore[arg-type]
        slots[i] = slots[j] = None
    return slots[-1].arranged(output)  # type: ignore[union-attr]


@lru_cache(4096)
def contraction_order(
    nodes: tuple[tuple[Legs, tuple[int, ...]], ...], output: Legs
) -> list[tuple[int, int, Legs]]:
    """Cheap steps for nodes given by legs and shape: which two to join, and the legs `kept`.

    The result of each step takes the next number after the nodes.
    """
    from opt_einsum import paths

    # Numbers for names: the order of a set of strings, and so the path, changes between runs.
    numbers = {leg: n for n, leg in enumerate(dict.fromkeys(x for legs, _ in nodes for x in legs))}
    sizes = {numbers[x]: size for legs, shape in nodes for x, size in zip(legs, shape, strict=True)}
    inputs = [frozenset(map(numbers.get, legs)) for legs, _ in nodes]
    path = paths.auto(inputs, frozenset(map(numbers.get, output)), sizes) if nodes[1:] else []
    counts = Counter(leg for legs, _ in nodes for leg in legs) + Counter(output)
    held, steps = [legs for legs, _ in nodes], []
    for i, j in paths.linear_to_ssa(path):
        shared = [leg for leg in held[i] if leg in held[j]]
        counts.subtract(shared)
        kept = tuple(leg for leg in shared if counts[leg] > 1)
        held.append((*kept, *(leg for leg in held[i] + held[j] if leg not in shared)))
        steps.append((i, j, kept))
    return steps


@lru_cache(2**14)
def _recipe(
    first: Legs,
    first_shape: tuple[int, ...],
    second: Legs,
    second_shape: tuple[int, ...],
    kept: Legs,
) -> tuple[Legs, tuple[int, ...], tuple[list[int], list[int]], tuple[list[int], list[int]]]:
    sizes = dict(zip(first + second, first_shape + second_shape, strict=True))
    larger = first if math.prod(first_shape) >= math.prod(second_shape) else second
    shared = [leg for leg in larger if leg in first and leg in second]  # so that it is not copied
    batch, summed = [x for x in shared if x in kept], [x for x in shared if x not in kept]
    rows, columns = ([leg for leg in legs if leg not in shared] for legs in (first, second))

    def as_matrices(legs: Legs, *groups: list[Hashable]) -> tuple[list[int], list[int]]:
        axes = [legs.index(leg) for group in groups for leg in group]
        return axes, [math.prod(sizes[leg] for leg in group) for group in groups]

    legs = (*batch, *rows, *columns)
    shape = tuple(sizes[leg] for leg in legs)
    check_cells(shape, "A step of the contraction")
    left, right = (
        as_matrices(first, batch, rows, summed),
        as_matrices(second, batch, summed, columns),
    )
    return legs, shape, left, right


def _without_loose_legs(node: Node, counts: Counter[Hashable]) -> Node:
    loose = tuple(axis for axis, leg in enumerate(node.legs) if counts[leg] == 1)
    legs = tuple(leg for leg in node.legs if counts[leg] > 1)
    return Node(np.asarray(node.array.sum(axis=loose)), legs) if loose else node


def holders(legs: Sequence[Legs]) -> dict[Hashable, list[int]]:
    """For each leg, the numbers of the nodes that have it."""
    found: dict[Hashable, list[int]] = {}
    for number, names in enumerate(legs):
        for leg in names:
            found.setdefault(leg, []).append(number)
    return found


def without_repeats(node: Node, summed: bool = False) -> Node:
    """The diagonal of legs that a node has twice, as a ring of one core does; or their trace."""
    if len(set(node.legs)) == len(node.legs):
        return node
    legs = tuple(x for x in dict.fromkeys(node.legs) if not summed or node.legs.count(x) == 1)
    axes = [[node.legs.index(leg) for leg in names] for names in (node.legs, legs)]
    return Node(np.einsum(node.array, *axes), legs)
