"""The order in which to contract a network while it is fitted."""

import math
from collections.abc import Hashable
from functools import lru_cache

from latent_tensor.tensors.networks.pairs import Outline, Steps, leg_sizes, plan

CELLS_PER_ENTRY = 3  # up to which a matrix product for all cells beats picking the entries
_HELD_COST = 30  # of a number that a branch holds, in a matrix product's multiply-adds
_MOST_NODES = 9  # for which every order is tried


def roughly(nodes: Outline) -> Outline:
    """With ranks rounded to two binary digits, so that an order outlasts a few growths."""

    def rounded(leg: Hashable, size: int) -> int:
        shift = 0 if isinstance(leg, int) else max(size.bit_length() - 2, 0)
        return size >> shift << shift

    return tuple((legs, tuple(map(rounded, legs, shape))) for legs, shape in nodes)


@lru_cache(256)
def order_for_cells(nodes: Outline, order: int) -> Steps:
    """Cheap steps to the whole array."""
    return plan(nodes, tuple(range(order))).steps


@lru_cache(256)
def order_for_entries(nodes: Outline, order: int, count: int) -> Steps:
    """Cheap steps when a branch is held for `count` entries rather than for far more cells."""
    sizes, most_rows = leg_sizes(nodes), CELLS_PER_ENTRY * count
    if len(nodes) > _MOST_NODES:  # the usual search, for modes shrunk to hold about that many cells
        power = min(1, math.log(most_rows) / (sum(math.log(sizes[m]) for m in range(order)) or 1))
        sizes |= {m: max(2, round(sizes[m] ** power)) for m in range(order)}
        shrunk = tuple((legs, tuple(sizes[leg] for leg in legs)) for legs, _ in nodes)
        return order_for_cells(shrunk, order)

    # For each set of nodes, as bits: its open legs, and the sizes of its modes and of its bonds.
    opened: list[frozenset] = [frozenset()]
    for legs, _ in nodes:
        opened += [others ^ frozenset(legs) for others in opened]
    cells = [math.prod(sizes[x] for x in legs if isinstance(x, int)) for legs in opened]
    cuts = [math.prod(sizes[x] for x in legs if isinstance(x, str)) for legs in opened]
    best = [(0.0, 0)] * len(opened)
    for whole in (bits for bits in range(len(opened)) if bits & (bits - 1)):
        held = (cells[whole] if cells[whole] <= most_rows else count) * cuts[whole]
        rows, part, options = min(cells[whole], most_rows), whole & (whole - 1), []
        while part:  # over the subsets without the first node
            rest = whole ^ part
            work = rows * math.sqrt(cuts[part] * cuts[rest] * cuts[whole])
            options.append((best[part][0] + best[rest][0] + work + _HELD_COST * held, part))
            part = (part - 1) & whole & (whole - 1)
        best[whole] = min(options)

    steps: Steps = []

    def number(bits: int) -> int:
        if part := best[bits][1]:
            steps.append((number(bits ^ part), number(part), ()))
            return len(nodes) + len(steps) - 1
        return bits.bit_length() - 1

    number(len(opened) - 1)
    return steps
