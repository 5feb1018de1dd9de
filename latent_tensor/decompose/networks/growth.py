"""One more index on a bond: the best new slices for its two cores, and what they gain."""

from dataclasses import dataclass

import numpy as np

from latent_tensor.decompose.networks.objective import Objective, scaled
from latent_tensor.decompose.networks.web import Ends, Web, as_web, bond
from latent_tensor.tensors.networks.pairs import Node

_POWER_STEPS = 4
_FILLING = 0.1  # of random slices, beside a core's own entries
_DAMPING = 0.01  # the weights are estimates, and least to be trusted where they are small


@dataclass(frozen=True)
class Growth:
    """`slices` for the cores at the `ends`, and their `gain` with all else held still."""

    ends: Ends
    slices: list[Node]
    gain: float

    @property
    def rate(self) -> float:
        """The gain for each parameter."""
        return self.gain / sum(node.array.size for node in self.slices)


class Grower:
    """Proposes growths of one network."""

    def __init__(self, objective: Objective, web: Web, rng: np.random.Generator) -> None:
        self._objective, self._web, self._rng = objective, web, rng
        self._tape = objective.entries.forward(web.nodes, objective.entries.steps(web.nodes))
        self._slope = objective.judge(self._tape.predicted)[1]

    def propose(self, ends: Ends) -> Growth:
        """The leading singular pair of the loss's gradient in the two slices, by power steps.

        What a new index adds is the network with the slices for those cores, and no bond between.
        """
        entries, nodes, tape = self._objective.entries, list(self._web.nodes), self._tape
        for end in ends:
            sizes = nodes[end].array.shape
            kept = {x: n for x, n in zip(nodes[end].legs, sizes, strict=True) if x != bond(*ends)}
            nodes[end] = Node(self._rng.standard_normal(tuple(kept.values())), tuple(kept))
        for end in ends * (_POWER_STEPS // 2):
            tape = entries.forward(nodes, tape.steps, tape, whole=False)
            around = self._web.surroundings(nodes[end].legs)
            image = entries.backward(tape, self._slope, [end])[0]
            image = image / (around + _DAMPING * around.mean())
            nodes[end] = Node(image / (np.linalg.norm(image) or 1.0), nodes[end].legs)
        added = entries.forward(nodes, tape.steps, tape).predicted
        step, gain = self._objective.step_along(self._tape.predicted, added)
        return Growth(ends, scaled([nodes[end] for end in ends], step), gain)


def grown(web: Web, growth: Growth) -> Web:
    nodes, name = list(web.nodes), bond(*growth.ends)
    for end, (added, legs) in zip(growth.ends, growth.slices, strict=True):
        node = nodes[end]
        old = node.arranged((*legs, name)) if name in node.legs else node.array[..., None]
        nodes[end] = Node(np.concatenate([old, added[..., None]], axis=-1), (*legs, name))
    return as_web(nodes, web.weights)


def filled(web: Web, ranks: dict[Ends, int], rng: np.random.Generator) -> Web:
    """With small random slices up to these ranks, for bonds that can grow only all at once."""
    wanted = {bond(*ends): (ends, rank) for ends, rank in ranks.items() if rank > web.rank(*ends)}
    nodes = []
    for u, (array, legs) in enumerate(web.nodes):
        sizes = dict(zip(legs, array.shape, strict=True))
        sizes |= {name: rank for name, (ends, rank) in wanted.items() if u in ends}
        wider = rng.normal(0, _FILLING * np.sqrt(np.mean(array**2)), tuple(sizes.values()))
        old = array.reshape(array.shape + (1,) * (wider.ndim - array.ndim))
        wider[tuple(map(slice, old.shape))] = old
        nodes.append(Node(wider, tuple(sizes)))
    return as_web(nodes, web.weights) if wanted else web
