"""L-BFGS on all cores at once, in units that make a squared error's curvature nearly the identity.

With gaps, the parameters pay a penalty as if the loss so far were noise. It keeps those that few
entries bear on from fitting that noise, and vanishes on exact data.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from latent_tensor.decompose.networks.objective import Objective
from latent_tensor.decompose.networks.web import Web, with_arrays
from latent_tensor.tensors.networks.pairs import Node

_PRIOR_POWER = 0.25  # of its bonds' weights, as which a parameter's prior variance goes
# The most penalty, as a share of what the network explains. More would shrink a young fit to zero.
_MOST_PENALTY = 0.2


class Descent:
    """From one network, whose loss is `first`. The penalty counts `caution` times."""

    def __init__(self, objective: Objective, web: Web, caution: float) -> None:
        self._objective, self._web, entries = objective, web, objective.entries
        self._steps = entries.steps(web.nodes)
        self._cuts = np.cumsum([node.array.size for node in web.nodes])[:-1]
        self._origin = np.concatenate([node.array.ravel() for node in web.nodes])
        self.first = objective.loss_of(web)
        self._latest = self.first, self._origin
        curvatures, precisions = [], []
        for array, legs in web.nodes:
            around = np.broadcast_to(web.surroundings(legs), array.shape).ravel()
            squares, spread = array.ravel() ** 2, around**_PRIOR_POWER
            curvatures.append(around / (squares @ around or 1.0))
            precisions.append(1 / spread / ((squares / spread).mean() or 1.0))
        noise = self.first / max(entries.count - web.n_parameters, entries.count / 4)
        most = _MOST_PENALTY * abs(1 - self.first) / web.n_parameters
        self._penalties = np.concatenate(precisions) * min(caution * noise, most)
        self._units = np.sqrt(
            self.first / (np.concatenate(curvatures) + self._penalties + 1e-300) / 2
        )

    def run(self, max_iter: int, enough: Callable[[float, float], bool]) -> list[Node]:
        """`enough` hears each step's loss, without the penalty and with it, and can end the run."""
        from scipy.optimize import minimize  # slow to import

        reached = [self._origin]

        def record(intermediate_result: Any) -> None:
            loss, reached[0] = self._latest
            if enough(loss, intermediate_result.fun * self.first):
                raise StopIteration

        options = {"maxiter": max_iter, "ftol": 0, "gtol": 0, "maxcor": 8}
        start = np.zeros(len(self._origin))
        minimize(self._total, start, (), "L-BFGS-B", True, callback=record, options=options)
        return self._nodes(reached[0])

    def _total(self, moves: np.ndarray) -> tuple[float, np.ndarray]:
        values, entries = self._origin + self._units * moves, self._objective.entries
        tape = entries.forward(self._nodes(values), self._steps)
        loss, slope = self._objective.judge(tape.predicted)
        slopes = entries.backward(tape, slope, range(len(self._web.nodes)))
        gradient = np.concatenate([x.ravel() for x in slopes]) + 2 * self._penalties * values
        self._latest = loss, values
        total = loss + float(self._penalties @ values**2)
        return total / self.first, gradient * (self._units / self.first)

    def _nodes(self, values: np.ndarray) -> list[Node]:
        parts = zip(np.split(values, self._cuts), self._web.nodes, strict=True)
        return with_arrays(self._web.nodes, (x.reshape(node.array.shape) for x, node in parts))
