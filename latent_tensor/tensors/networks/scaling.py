"""Contraction whose steps may leave the range of a float, though its result does not."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from latent_tensor.tensors.format import frobenius
from latent_tensor.tensors.networks.pairs import (
    Legs,
    Node,
    Steps,
    contraction_order,
    join,
    outline,
    run,
    simplified,
)

BATCH = ("batch",)  # a leg that no network has. Each of its indices keeps a scale of its own.


class Scaled(NamedTuple):
    """array · 2^power, with one power, or one for each index of the last axis."""

    array: np.ndarray
    power: Any = 0

    def value(self) -> np.ndarray:
        """Infinite or zero where no float holds it."""
        if not np.count_nonzero(self.power):
            return self.array
        with np.errstate(over="ignore", under="ignore"):
            return np.ldexp(self.array, self.power)

    def root(self) -> float:
        """Of a single number that only rounding makes negative."""
        half, odd = divmod(self.power, 2)
        return float(Scaled(np.sqrt(np.maximum(self.array, 0) * 2**odd), half).value())


def scaled_product(nodes: Sequence[Node], output: Legs) -> Scaled:
    """As `contract_nodes`."""
    nodes = simplified(nodes, output)
    return scaled_run(nodes, contraction_order(outline(nodes), output), output)


def scaled_run(nodes: Sequence[Node], steps: Steps, output: Legs) -> Scaled:
    """Take the steps plainly; if one leaves the range, take them again with powers of two apart.

    BLAS must be on the calling thread, whose flags alone are seen. `BATCH` is last in `output`.
    """
    with suppress(FloatingPointError), np.errstate(all="raise"):
        (product,) = run(nodes, steps)
        if 0 < frobenius(product.array.ravel("K")) < math.inf:  # not every BLAS sets the flags
            return Scaled(product.arranged(output))
    power: Any = np.int64(0)

    def levelled(node: Node) -> Node:
        nonlocal power
        axes = tuple(axis for axis, leg in enumerate(node.legs) if leg != BATCH)
        shifts = np.frexp(abs(node.array).max(axes, keepdims=True))[1]
        power = power + shifts.squeeze(axes)
        return Node(np.ldexp(node.array, -shifts), node.legs)

    with np.errstate(under="ignore"):
        (product,) = run(map(levelled, nodes), steps, lambda *step: levelled(join(*step)))
    return Scaled(product.arranged(output), power)
