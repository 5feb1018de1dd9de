"""Alternating least squares for any network of a whole array.

A sweep walks down the order in which the network would be contracted. Each branch gets the data
and the Gram matrix of all that lies outside it, so the array is read twice for any number of cores.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from latent_tensor.decompose.momentum import Momentum
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.least_squares import solve_rows
from latent_tensor.linalg.slabs import times
from latent_tensor.tensors.networks.pairs import (
    Legs,
    Node,
    Steps,
    as_matrix,
    join,
    leg_sizes,
    outline,
    run,
)

_SMALL = 1e-9  # below this, a loss found by subtraction has too few digits
_LARGE = 2**17  # cells that repay threads
_ONE = Node(np.ones(()), ())


class Sweeps:
    """A fit to an array of norm one. `nodes` are the best so far, with the squared error `loss`."""

    def __init__(self, array: np.ndarray, nodes: Sequence[Node], steps: Steps, device: Cpu) -> None:
        self.nodes, self.loss = list(nodes), math.inf
        self._data, self._steps = Node(array, tuple(range(array.ndim))), steps
        self._device = device
        self._solved, self._momentum = list(nodes), Momentum()
        self._restart()
        if steps:  # in the order of the last step's two sides, the array is read where it lies
            sides = (self._values[side].legs for side in steps[-1][:2])
            modes = tuple(leg for legs in sides for leg in legs if isinstance(leg, int))
            self._data = Node(np.ascontiguousarray(self._data.arranged(modes)), modes)

    def sweep(self) -> float:
        """Solve for each core once. Returns the least loss so far."""
        last, explained = self._visit(len(self._solved) + len(self._steps) - 1, self._data, _ONE)
        nodes, loss = self._values[: len(self._solved)], 1 - explained
        nodes[last] = self._solved[last]
        if loss < _SMALL:
            residual = run(nodes, self._steps)[0].arranged(self._data.legs) - self._data.array
            loss = float(np.vdot(residual, residual))
        if loss < self.loss:
            self.nodes, self.loss = nodes, loss
        if self._momentum.overshot(loss):
            self._restart()
        return self.loss

    def _restart(self) -> None:
        self._values, self._grams = list(self._solved), list(map(_gram, self._solved))
        for i, j, _ in self._steps[:-1]:
            self._values.append(join(self._values[i], self._values[j]))
            self._grams.append(join(self._grams[i], self._grams[j]))

    def _visit(self, branch: int, data: Node, gram: Node) -> tuple[int, float]:
        """Returns the core solved last, and how much of ‖T‖² the network then explained."""
        values, grams = self._values, self._grams
        if branch < len(self._solved):
            return branch, self._solve(branch, data, gram)
        i, j, _ = self._steps[branch - len(self._solved)]
        self._visit(i, self._without(data, values[j]), join(gram, grams[j]))
        found = self._visit(j, self._without(data, values[i]), join(grams[i], gram))
        if branch < len(values):
            values[branch], grams[branch] = join(values[i], values[j]), join(grams[i], grams[j])
        return found

    def _without(self, data: Node, branch: Node) -> Node:
        """`join`, by all threads where the data are the whole array."""
        if data is not self._data or data.array.size < _LARGE:
            return join(data, branch)
        modes = tuple(leg for leg in branch.legs if isinstance(leg, int))
        others = tuple(leg for leg in data.legs if leg not in modes)
        leading = data.legs[: len(modes)] == modes
        vectors, bonds = as_matrix(branch, modes)
        shape = (1, vectors.shape[1], -1) if leading else (-1, vectors.shape[1], 1)
        product = times(vectors, data.array.reshape(shape), self._device)
        sizes = leg_sizes(outline([data, branch]))
        legs = bonds + others if leading else others + bonds
        return Node(product.reshape([sizes[leg] for leg in legs]), legs)

    def _solve(self, core: int, data: Node, gram: Node) -> float:
        old, legs = self._solved[core]
        bonds, twins = _bonds(legs)
        size = math.prod(old.shape[len(legs) - len(bonds) :])
        matrix = np.ascontiguousarray(gram.arranged(bonds + twins)).reshape(size, size)
        products = np.ascontiguousarray(data.arranged(legs)).reshape(-1, size)
        new = np.empty(old.shape)
        rows = new.reshape(products.shape)
        explained = solve_rows(matrix, products, rows, False, rows)
        self._solved[core] = Node(new, legs)
        self._values[core] = Node(new + self._momentum.share * (new - old), legs)
        self._grams[core] = _gram(self._values[core])
        return explained


def _gram(node: Node) -> Node:
    """Summed over the modes, which come first among a core's legs."""
    bonds, twins = _bonds(node.legs)
    ranks = node.array.shape[len(node.legs) - len(bonds) :]
    matrix = node.array.reshape(-1, math.prod(ranks))
    return Node((matrix.T @ matrix).reshape(ranks * 2), bonds + twins)


@lru_cache(1024)
def _bonds(legs: Legs) -> tuple[Legs, Legs]:
    bonds = tuple(leg for leg in legs if isinstance(leg, str))
    return bonds, tuple(f"{leg}'" for leg in bonds)
