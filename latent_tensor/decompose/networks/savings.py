"""Ways to write nearly the same tensor with fewer parameters: prune, split and merge."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from latent_tensor.decompose.networks.web import Ends, Web, as_web, bond
from latent_tensor.linalg.truncation import choose_rank
from latent_tensor.tensors.networks.pairs import Legs, Node, as_matrix, contract_nodes

_MAX_LEGS = 8  # of a core whose splits are all tried


@dataclass(frozen=True)
class Saving:
    """Other nodes, with `size` parameters fewer, that lose about the share `harm` of ‖network‖²."""

    nodes: list[Node]
    harm: float
    size: int

    @property
    def rate(self) -> float:
        return self.harm / self.size


def prunings(web: Web, rate: float, allowed: float) -> Iterator[Saving]:
    """Each bond without its weakest index; and without all those that `_rank_for` spares."""
    for ends in web.ends():
        shares, size = web.weights[bond(*ends)] ** 2, web.slice_size(*ends)
        for rank in sorted({len(shares) - 1, _rank_for(shares, rate * size, allowed)}):
            if rank < len(shares):
                harm = float(shares[rank:].sum())
                yield Saving(cut(web, ends, rank), harm, size * (len(shares) - rank))


def cut(web: Web, ends: Ends, rank: int) -> list[Node]:
    """The nodes with only the strongest indices of a bond."""
    nodes = list(web.nodes)
    for end in ends:
        array, legs = nodes[end]
        nodes[end] = Node(array.take(range(rank), legs.index(bond(*ends))), legs)
    return nodes


def splits(web: Web, rate: float, allowed: float) -> Iterator[Saving]:
    """Each core as two that share out its legs, where that saves. One may hold no mode."""
    for u, (array, legs) in enumerate(web.nodes):
        centre = Node(array * np.sqrt(web.surroundings(legs)), legs)
        for part in _parts(legs):
            matrix, rest = as_matrix(centre, part)
            left, values, right = np.linalg.svd(matrix, full_matrices=False)
            shares = values**2 / ((values**2).sum() or 1.0)
            rank = _rank_for(shares, rate * sum(matrix.shape), allowed)
            if (size := array.size - rank * sum(matrix.shape)) > 0:
                first = _half(web, centre, part, right[:rank].T)
                second = _half(web, centre, rest, left[:, :rank] * values[:rank])
                if legs[0] not in part:  # the core keeps its number with its mode
                    first, second = second, first
                nodes = [*web.nodes[:u], first, *web.nodes[u + 1 :], second]
                yield Saving(nodes, float(shares[rank:].sum()), size)


def merged(web: Web) -> Web:
    """Join cores for as long as that saves parameters. The tensor stays the same."""
    while True:
        inner = [u for u, node in enumerate(web.nodes) if all(x in web.weights for x in node.legs)]
        scalars = [(0, u) for u in inner if u and not web.nodes[u].legs]
        groups: list[Sequence[int]] = [*web.ends(), *scalars, *([inner] if inner else [])]
        saved = [
            sum(web.nodes[u].array.size for u in group) - math.prod(_outside(web, group).values())
            for group in groups
        ]
        if max(saved, default=0) <= 0:
            return web
        web = joined(web, groups[int(np.argmax(saved))])


def joined(web: Web, group: Sequence[int]) -> Web:
    """With one core in the place of a group."""
    nodes, legs = list(web.nodes), tuple(_outside(web, group))
    nodes[group[0]] = Node(contract_nodes([nodes[u] for u in group], legs), legs)
    return as_web([node for u, node in enumerate(nodes) if u not in group[1:]])


def _rank_for(shares: np.ndarray, worth: float, allowed: float) -> int:
    """Spares the indices that are each below their `worth`, or together within what is allowed."""
    return min(max(1, int((shares > worth).sum())), choose_rank(shares, None, allowed)[0])


def _outside(web: Web, group: Sequence[int]) -> dict[Hashable, int]:
    """The sizes of the legs that leave a group of cores."""
    sizes: dict[Hashable, int] = {}
    for array, legs in (web.nodes[u] for u in group):
        for leg, size in zip(legs, array.shape, strict=True):
            if sizes.pop(leg, None) is None:
                sizes[leg] = size
    return sizes


def _parts(legs: Legs) -> Iterator[Legs]:
    """The smaller side of each way to share the legs out. A bond alone would only be pruned."""
    if len(legs) > _MAX_LEGS:
        yield from (legs[:count] for count in range(2, len(legs) - 1))
    most = len(legs) // 2 if len(legs) <= _MAX_LEGS else 1
    for count in range(1, most + 1):
        for part in combinations(legs, count):
            mirrored = 2 * count == len(legs) and legs[0] not in part
            lone = part if count == 1 and len(legs) > 2 else legs if len(legs) == 2 else ()
            if not mirrored and not any(isinstance(leg, str) for leg in lone):
                yield part


def _half(web: Web, centre: Node, legs: Legs, matrix: np.ndarray) -> Node:
    shape = [centre.array.shape[centre.legs.index(leg)] for leg in legs]
    legs = (*legs, "new")
    return Node(matrix.reshape(*shape, -1) / np.sqrt(web.surroundings(legs)), legs)
