"""The norm of a network whose terms cancel, where that of its square has no digits left."""

import math
from collections.abc import Sequence

import numpy as np

from latent_tensor.tensors.format import frobenius
from latent_tensor.tensors.networks.pairs import (
    Legs,
    Node,
    as_matrix,
    holders,
    join,
    leg_sizes,
    outline,
    plan,
    simplified,
)
from latent_tensor.tensors.networks.powers import split_power, times_power

_SUSPECT = 1e-2  # of the norm that cores of such sizes have with random signs
_MOST_NUMBERS = 2**24  # in a step, whose QR then takes seconds


def seems_cancelled(norm: float, nodes: Sequence[Node]) -> bool:
    squares = [float(np.vdot(array, array)) for array, _ in nodes]
    if not norm or not 0 < min(squares) <= max(squares) < math.inf:
        return True
    # With random signs, the square is the cores' mean squares times the number of terms.
    means = sum(
        math.log(x) - math.log(node.array.size) for x, node in zip(squares, nodes, strict=True)
    )
    terms = sum(map(math.log, leg_sizes(outline(nodes)).values()))
    return 2 * math.log(norm / _SUSPECT) < means + terms


def norm_by_roots(nodes: Sequence[Node], modes: Legs) -> float | None:
    """Each branch's modes give way to the rows of a QR's triangle. None if a step is too large."""
    nodes, power = simplified(nodes, modes), 0
    sizes, cores = leg_sizes(outline(nodes)), holders(node.legs for node in nodes)
    joints = [tuple(leg for leg in node.legs if len(cores[leg]) > 1) for node in nodes]
    steps, products = plan(tuple((x, tuple(sizes[leg] for leg in x)) for x in joints), ())

    def folded(node: Node, kept: Legs, number: int) -> Node:
        nonlocal power
        matrix, own = split_power(as_matrix(node, kept)[0])
        triangle, power = np.asarray(np.linalg.qr(matrix, "r")), power + own
        return Node(triangle.reshape(-1, *(sizes[leg] for leg in kept)), (("rows", number), *kept))

    held = {number: folded(node, joints[number], number) for number, node in enumerate(nodes)}
    for number, ((i, j, kept), (legs, _)) in enumerate(
        zip(steps, products, strict=True), len(held)
    ):
        pair, kept = (held.pop(i), held.pop(j)), (*kept, *(x for x in modes if len(cores[x]) > 1))
        shared = set(pair[0].legs) & set(pair[1].legs) - set(kept)
        if (
            math.prod(n for x, n in leg_sizes(outline(pair)).items() if x not in shared)
            > _MOST_NUMBERS
        ):
            return None
        held[number] = folded(join(*pair, kept), legs, number)
    return times_power(frobenius(held.popitem()[1].array), power)
