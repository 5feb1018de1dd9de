"""Contraction of arrays whose axes have names, two at a time."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from latent_tensor.tensors.format import check_cells
from latent_tensor.tensors.networks.ordering import Forest, cheapest_tree

Legs: TypeAlias = tuple[Hashable, ...]
Outline: TypeAlias = tuple[tuple[Legs, tuple[int, ...]], ...]  # each node's legs and shape
Steps: TypeAlias = list[tuple[int, int, Legs]]
_View: TypeAlias = tuple[list[int], list[int]]  # a transposition, and then a shape


class Node(NamedTuple):
    """An array, and a different name for each of its axes."""

    array: np.ndarray
    legs: Legs

    def arranged(self, legs: Legs) -> np.ndarray:
        """A view with the axes in this order."""
        return self.array.transpose([self.legs.index(leg) for leg in legs])


class Plan(NamedTuple):
    """The `steps` of a contraction, and the legs and shape of each one's result."""

    steps: Steps
    products: Outline


def join(first: Node, second: Node, kept: Legs = ()) -> Node:
    """Sum over the legs that two nodes share, except those `kept`, in one batch of products.

    The result has the shared legs that are kept, then the first's own, then the second's.
    """
    (one, one_legs), (other, other_legs) = first, second
    legs, shape, left, right, times = _recipe(one_legs, one.shape, other_legs, other.shape, kept)
    product = times(
        one.transpose(left[0]).reshape(left[1]), other.transpose(right[0]).reshape(right[1])
    )
    return Node(product.reshape(shape), legs)


def contract_nodes(nodes: Sequence[Node], output: Legs) -> np.ndarray:
    """Sum over every leg that is not in `output`, as `einsum` would."""
    nodes = simplified(nodes, output)
    return run(nodes, contraction_order(outline(nodes), output))[0].arranged(output)


def run(nodes: Iterable[Node], steps: Steps, step: Callable[..., Node] = join) -> list[Node]:
    """The nodes that are left after the steps. Products are let go once they are used."""
    held = dict(enumerate(nodes))
    for number, (i, j, kept) in enumerate(steps, len(held)):
        held[number] = step(held.pop(i), held.pop(j), kept)
    return list(held.values())


def as_matrix(node: Node, columns: Legs) -> tuple[np.ndarray, Legs]:
    """The array with the given legs along its columns, and the legs along its rows."""
    rows = tuple(leg for leg in node.legs if leg not in columns)
    array = node.arranged(rows + columns)
    return array.reshape(math.prod(array.shape[: len(rows)]), -1), rows


def outline(nodes: Sequence[Node]) -> Outline:
    return tuple([(legs, array.shape) for array, legs in nodes])


def leg_sizes(nodes: Outline) -> dict[Hashable, int]:
    return {leg: size for legs, shape in nodes for leg, size in zip(legs, shape, strict=True)}


def holders(legs: Iterable[Legs]) -> dict[Hashable, list[int]]:
    """For each leg, the numbers of the nodes that have it."""
    found: dict[Hashable, list[int]] = {}
    for number, names in enumerate(legs):
        for leg in names:
            found.setdefault(leg, []).append(number)
    return found


@lru_cache(2048)
def contraction_order(nodes: Outline, output: Legs) -> Steps:
    """Cheap steps for nodes given by legs and shape: which two to join, and the legs `kept`.

    The result of each step takes the next number after the nodes. One past the limit is refused.
    """
    steps, products = plan(nodes, output)
    for _, shape in products:
        check_cells(shape, "A step of the contraction")
    return steps


def plan(nodes: Outline, output: Legs) -> Plan:
    """As `contraction_order`, with no limit. Each summed leg must be on two nodes or more."""
    sizes = leg_sizes(nodes)
    tree = cheapest_tree(lambda: Forest((legs for legs, _ in nodes), output, sizes))
    return as_plan(tree, nodes, output)


def as_plan(forest: Forest, nodes: Outline, output: Legs) -> Plan:
    """A forest's products, with operands so placed that output legs come in order if they can."""
    sizes, places = leg_sizes(nodes), {leg: place for place, leg in enumerate(output)}
    held, steps = [legs for legs, _ in nodes], []
    firsts = [min((places.get(x, math.inf) for x in legs), default=math.inf) for legs in held]
    numbers = {number: number for number in range(len(nodes))}
    for product in forest.walk():
        i, j = sorted((numbers[part] for part in forest.pairs[product]), key=firsts.__getitem__)
        kept = tuple(x for x in held[i] if x in held[j] and x in forest.legs[product])
        numbers[product] = len(held)
        held.append((*kept, *(x for x in held[i] + held[j] if (x in held[i]) != (x in held[j]))))
        firsts.append(firsts[i])
        steps.append((i, j, kept))
    products = ((legs, tuple(map(sizes.__getitem__, legs))) for legs in held[len(nodes) :])
    return Plan(steps, tuple(products))


def simplified(nodes: Sequence[Node], output: Legs) -> list[Node]:
    """The same product, with no leg twice on a node, and no summed leg alone or of size one."""
    nodes = list(nodes)
    for number, legs in _needed_legs(outline(nodes), output):
        array, names = nodes[number]
        axes = [[names.index(leg) for leg in each] for each in (names, legs)]
        shape = [array.shape[axis] for axis in axes[1]]
        whole = math.prod(shape) == array.size
        nodes[number] = Node(array.reshape(shape) if whole else np.einsum(array, *axes), legs)
    return nodes


@lru_cache(256)
def _needed_legs(nodes: Outline, output: Legs) -> list[tuple[int, Legs]]:
    """Of each node that has needless ones."""
    counts = Counter(leg for legs, _ in nodes for leg in set(legs))
    needed = {leg for leg, size in leg_sizes(nodes).items() if size > 1 and counts[leg] > 1}
    needed.update(output)
    found = (tuple(leg for leg in dict.fromkeys(legs) if leg in needed) for legs, _ in nodes)
    return [(number, legs) for number, legs in enumerate(found) if legs != nodes[number][0]]


@lru_cache(2**14)
def _recipe(
    first: Legs,
    first_shape: tuple[int, ...],
    second: Legs,
    second_shape: tuple[int, ...],
    kept: Legs,
) -> tuple[Legs, tuple[int, ...], _View, _View, np.ufunc]:
    sizes = dict(zip(first + second, first_shape + second_shape, strict=True))
    larger = first if math.prod(first_shape) >= math.prod(second_shape) else second
    shared = [leg for leg in larger if leg in first and leg in second]  # so that it is not copied
    batch, summed = [x for x in shared if x in kept], [x for x in shared if x not in kept]
    rows, columns = ([leg for leg in legs if leg not in shared] for legs in (first, second))

    def view(legs: Legs, *groups: list[Hashable]) -> _View:
        axes = [legs.index(leg) for group in (batch, *groups) for leg in group]
        stack = [sizes[leg] for leg in batch]
        return axes, stack + [math.prod(sizes[leg] for leg in group) for group in groups]

    legs = (*batch, *rows, *columns)
    shape = tuple(sizes[leg] for leg in legs)
    check_cells(shape, "A step of the contraction")
    left, right = view(first, rows, summed), view(second, summed, columns)
    return legs, shape, left, right, np.multiply if left[1][-1] == 1 else np.matmul
