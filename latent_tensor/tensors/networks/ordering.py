"""The order in which to join nodes: a greedy tree of products, improved by annealing.

Greedy orders alone cost ten times too much on grids, and far more on the entries of a deep tree.
Choices rest on sizes and the nodes' numbers, never on legs' names, so every process agrees.
"""

import copy
import heapq
import math
import random
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import islice
from typing import Self, TypeAlias

LegSet: TypeAlias = frozenset[Hashable]
# From the legs of two nodes and of their product: the least goes first, and infinity never.
Score: TypeAlias = Callable[[LegSet, LegSet, LegSet], float]

# In multiply-adds: writing a number and reading it again, and trying one change to a tree.
_NUMBER_COST, _MOVE_COST = 16, 20_000
_MAX_MOVES, _FIRST_SWEEPS = 2**17, 4
_HOTTEST = 0.5  # at first, a move that raises the log of its cost so far is taken one time in e
_PARTNERS = 4  # tried on one leg, which thousands of nodes may share


class Forest:
    """Nodes, and the products made of them so far, which take the next numbers."""

    def __init__(
        self,
        legs: Iterable[Iterable[Hashable]],
        output: Iterable[Hashable],
        sizes: Mapping[Hashable, int],
    ) -> None:
        self.legs, self.output = [*map(frozenset, legs)], frozenset(output)
        self._size = sizes.__getitem__
        self.pairs: dict[int, tuple[int, int]] = {}
        self.roots = set(range(len(self.legs)))

    def size(self, legs: LegSet) -> int:
        return math.prod(map(self._size, legs))

    def step_cost(self, first: LegSet, second: LegSet, product: LegSet) -> int:
        return self.size(first | second) + _NUMBER_COST * self.size(product)

    def growth(self, first: LegSet, second: LegSet, product: LegSet) -> int:
        return self.size(product) - self.size(first) - self.size(second)

    def cost(self) -> int:
        legs = self.legs
        return sum(self.step_cost(legs[i], legs[j], legs[k]) for k, (i, j) in self.pairs.items())

    def walk(self) -> list[int]:
        """The products, each after its parts, and depth first so that few are held at a time."""
        order, waiting = [], sorted(self.roots)
        while waiting:
            if (node := waiting.pop()) in self.pairs:
                order.append(node)
                waiting += self.pairs[node]
        return order[::-1]

    def grow(self, score: Score) -> Self:
        """Join the best two roots that share a summed leg, while there are any."""
        legs, roots, output = self.legs, self.roots, self.output
        holders: dict[Hashable, dict[int, None]] = {}
        queue: list[tuple[float, int, int]] = []

        def product(i: int, j: int) -> LegSet:
            ended = [leg for leg in (legs[i] & legs[j]) - output if len(holders[leg]) == 2]
            return (legs[i] | legs[j]).difference(ended)

        def enter(i: int) -> set[int]:
            partners: set[int] = set()
            for leg in legs[i] - output:
                partners.update(islice(reversed(holders.setdefault(leg, {})), _PARTNERS))
                holders[leg][i] = None
            return partners

        def offer(i: int, partners: set[int]) -> None:
            for j in partners:
                if (value := score(legs[i], legs[j], product(i, j))) < math.inf:
                    heapq.heappush(queue, (value, j, i))

        for i, partners in [(i, enter(i)) for i in sorted(roots)]:
            offer(i, partners)
        while queue:
            _, i, j = heapq.heappop(queue)
            if i in roots and j in roots:
                new = self._join(i, j, product(i, j))
                for old in i, j:
                    for leg in legs[old] - output:
                        del holders[leg][old]
                offer(new, enter(new))
        return self

    def close(self) -> Self:
        """Join the roots, which have output legs alone, from the smallest up."""
        queue = sorted((self.size(self.legs[i]), i) for i in self.roots)
        while len(queue) > 1:
            i, j = heapq.heappop(queue)[1], heapq.heappop(queue)[1]
            new = self._join(i, j, self.legs[i] | self.legs[j])
            heapq.heappush(queue, (self.size(self.legs[new]), new))
        return self

    def annealed(self, n_sweeps: int, rng: random.Random) -> Self:
        """A copy with products (a·b)·c turned to (a·c)·b, to a dearer one less often each sweep."""
        tree, size = copy.copy(self), self.size
        legs, pairs = tree.legs, tree.pairs = list(self.legs), dict(self.pairs)
        for sweep in reversed(range(n_sweeps)):
            heat = _HOTTEST * sweep / n_sweeps
            for top in tree.walk():
                turn = rng.getrandbits(2)
                inner, c = pairs[top][:: 1 if turn & 1 else -1]
                if inner not in pairs:
                    inner, c = c, inner
                if inner in pairs:
                    a, b = pairs[inner][:: 1 if turn & 2 else -1]
                    old, new = legs[inner], (legs[a] | legs[c]) & (legs[b] | legs[top])
                    before = self.step_cost(legs[a], legs[b], old) + size(old | legs[c])
                    after = self.step_cost(legs[a], legs[c], new) + size(new | legs[b])
                    if math.log(after) - math.log(before) <= heat * rng.expovariate(1):
                        legs[inner], pairs[inner], pairs[top] = new, (a, c), (inner, b)
        return tree

    def _join(self, i: int, j: int, legs: LegSet) -> int:
        self.pairs[new := len(self.legs)] = i, j
        self.legs.append(legs)
        self.roots -= {i, j}
        self.roots.add(new)
        return new


def cheapest_tree(start: Callable[[], Forest]) -> Forest:
    """One tree over all nodes. The search goes on only while it costs less than the contraction."""
    best = start()
    n_nodes, cost = len(best.legs), best.grow(best.step_cost).close().cost()
    if n_nodes < 3 or cost < 2 * n_nodes * _MOVE_COST:
        return best
    best = min(best, start().grow(best.growth).close(), key=Forest.cost)
    rng, n_sweeps = random.Random(0), _FIRST_SWEEPS
    most = min(_MAX_MOVES, n_nodes * 2**n_nodes)  # few nodes have few trees
    while 2 * n_sweeps * n_nodes <= min(most, best.cost() // _MOVE_COST):
        best = min(best, best.annealed(n_sweeps, rng), key=Forest.cost)
        n_sweeps *= 2
    return best
