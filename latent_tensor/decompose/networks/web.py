"""A network while it is fitted: at most one bond between two cores, in a balanced gauge.

In that gauge each bond has falling weights, and all that surrounds a core acts nearly as the
product of its bonds' weights. On a tree they tend to the singular values of the cut. On loops they
are belief propagation's estimate (Tindall and Fishman 2023).
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from latent_tensor.tensors.networks.pairs import Legs, Node, as_matrix, holders

Ends: TypeAlias = tuple[int, int]  # the numbers of two cores, the lower first

_NEGLIGIBLE = 1e-14  # of a bond's first weight


@dataclass(frozen=True)
class Web:
    """Nodes whose integer legs are modes, and the weights of each bond, of length one."""

    nodes: Sequence[Node]
    weights: dict[Hashable, np.ndarray]

    @cached_property
    def n_parameters(self) -> int:
        return sum(node.array.size for node in self.nodes)

    def rank(self, u: int, v: int) -> int:
        return len(self.weights.get(bond(u, v), (1,)))

    def ends(self) -> list[Ends]:
        """The pairs of cores that have a bond."""
        return [pair for pair in combinations(range(len(self.nodes)), 2) if self.rank(*pair) > 1]

    def slice_size(self, u: int, v: int) -> int:
        """The parameters in one index of the bond between two cores."""
        return (self.nodes[u].array.size + self.nodes[v].array.size) // self.rank(u, v)

    def surroundings(self, legs: Legs) -> np.ndarray:
        """The product of the weights on these legs, to be broadcast against their array."""
        return _surroundings(legs, self.weights)


def bond(u: int, v: int) -> str:
    """The name of the bond between two cores."""
    return f"{min(u, v)}-{max(u, v)}"


def as_web(nodes: Sequence[Node], known: dict[Hashable, np.ndarray] | None = None) -> Web:
    """The same tensor. `known` are weights of an earlier gauge that may still serve as a guess."""
    nodes = _renamed(nodes)
    pairs = [(u, v) for u, v in combinations(range(len(nodes)), 2) if bond(u, v) in nodes[u].legs]
    weights: dict[Hashable, np.ndarray] = {}
    for u, v in pairs:
        rank = nodes[u].array.shape[nodes[u].legs.index(name := bond(u, v))]
        guess = (known or {}).get(name, np.ones(1))[:rank]
        weights[name] = (
            np.pad(guess, (0, rank - len(guess)), "edge") if len(guess) < rank else guess
        )
    for u, v in pairs + pairs[::-1][1:]:
        nodes[u], nodes[v], weights[bond(u, v)] = _balanced(nodes[u], nodes[v], bond(u, v), weights)
    if any(len(values) == 1 for values in weights.values()):
        return as_web(nodes, weights)
    return Web(_equal_norms(nodes), weights)


def with_arrays(nodes: Sequence[Node], arrays: Iterable[np.ndarray]) -> list[Node]:
    return [Node(array, node.legs) for array, node in zip(arrays, nodes, strict=True)]


def _renamed(nodes: Sequence[Node]) -> list[Node]:
    """Modes first, then one bond for each neighbour in turn. Bonds of rank one go."""
    cores, renamed = holders(node.legs for node in nodes), []
    for u, node in enumerate(nodes):
        sizes = dict(zip(node.legs, node.array.shape, strict=True))
        modes = sorted(leg for leg in node.legs if isinstance(leg, int))
        groups: dict[int, list[Hashable]] = {}
        for leg in sorted((leg for leg in node.legs if leg not in modes), key=str):
            groups.setdefault(sum(cores[leg]) - u, []).append(leg)
        ranks = {v: math.prod(sizes[leg] for leg in groups[v]) for v in sorted(groups)}
        array = node.arranged((*modes, *(leg for v in ranks for leg in groups[v])))
        shape = {m: sizes[m] for m in modes} | {bond(u, v): r for v, r in ranks.items() if r > 1}
        renamed.append(Node(array.reshape(tuple(shape.values())), tuple(shape)))
    return renamed


def _balanced(
    one: Node, other: Node, name: str, weights: dict[Hashable, np.ndarray]
) -> tuple[Node, Node, np.ndarray]:
    """Turn a bond so that the Gram matrices of its two sides are the same diagonal one."""
    roots: list[Any] = []
    for node in one, other:
        weighted = node.array * np.sqrt(_surroundings(node.legs, weights, name))
        roots.append(np.linalg.qr(as_matrix(Node(weighted, node.legs), (name,))[0], "r"))
    left, values, right = np.linalg.svd(roots[0] @ roots[1].T, full_matrices=False)
    if values[0] == 0:
        return one, other, weights[name]
    rank = int((values > _NEGLIGIBLE * values[0]).sum())
    scales = values[:rank] ** -0.5
    turns = roots[1].T @ right[:rank].T * scales, roots[0].T @ left[:, :rank] * scales
    turned = []
    for node, turn in zip((one, other), turns, strict=True):
        axis = node.legs.index(name)
        turned.append(Node((node.array.swapaxes(axis, -1) @ turn).swapaxes(axis, -1), node.legs))
    return turned[0], turned[1], values[:rank] / math.hypot(*values[:rank])


def _surroundings(
    legs: Legs, weights: dict[Hashable, np.ndarray], without: Hashable = None
) -> np.ndarray:
    product = np.ones((1,) * len(legs))
    for axis, leg in enumerate(legs):
        if leg in weights and leg != without:
            product = product * weights[leg].reshape((-1,) + (1,) * (len(legs) - 1 - axis))
    return product


def _equal_norms(nodes: Sequence[Node]) -> list[Node]:
    norms = np.array([np.linalg.norm(node.array) or 1.0 for node in nodes])
    factors = np.exp(np.log(norms).mean()) / norms
    arrays = (np.multiply(node.array, x, order="C") for node, x in zip(nodes, factors, strict=True))
    return with_arrays(nodes, arrays)
