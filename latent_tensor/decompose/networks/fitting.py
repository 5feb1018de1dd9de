"""The best cores for one structure: by exact sweeps where they apply, and else by gradients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latent_tensor.decompose.networks.descent import Descent
from latent_tensor.decompose.networks.objective import Objective
from latent_tensor.decompose.networks.sweeps import Sweeps
from latent_tensor.decompose.networks.web import Web, as_web

# Exact steps are taken up to so many unknowns in a core's row, and bonds' indices on a branch.
_MAX_UNKNOWNS, _MAX_CUT = 400, 1500
_WINDOW = 4  # of steps, over which the pace is judged
_ROUND_STEPS = 100
# With gaps, the penalty counts so many times during growth, and is then doubled or halved.
_CAUTION, _MAX_DOUBLINGS, _TRIAL_STEPS = 1.5, 3, 100
_SHARE_ASIDE, _NOISELESS = 0.1, 1e-8


@dataclass(frozen=True)
class Fit:
    """A network, and its loss after each step."""

    web: Web
    losses: tuple[float, ...]
    converged: bool = True

    @property
    def loss(self) -> float:
        return self.losses[-1]

    @property
    def n_parameters(self) -> int:
        return self.web.n_parameters


@dataclass(frozen=True)
class Stop:
    """After `max_iter` steps, at the `goal`, or when a step gains less than the share `tol`.

    A fit that is `only_for_goal` gives up once its pace cannot reach that in the steps left.
    """

    max_iter: int
    tol: float
    goal: float = 0.0
    only_for_goal: bool = False

    def is_met(self, losses: Sequence[float]) -> bool:
        if losses[-1] <= self.goal or len(losses) <= _WINDOW:
            return losses[-1] <= self.goal
        pace = math.log(max(losses[-1 - _WINDOW] / losses[-1], 1)) / _WINDOW
        reach = 3 * pace * (self.max_iter - len(losses))  # the pace may yet rise
        hopeless = len(losses) > 2 * _WINDOW and losses[-1] * math.exp(-reach) > self.goal
        return pace < self.tol or (self.only_for_goal and hopeless)


def fit(objective: Objective, web: Web, stop: Stop, caution: float = _CAUTION) -> Fit:
    """Improve the cores, from where they are."""
    unknowns = max(web.surroundings(node.legs).size for node in web.nodes)
    if (
        objective.is_plain
        and unknowns <= _MAX_UNKNOWNS
        and objective.entries.widest(web.nodes)[0] <= _MAX_CUT
    ):
        return _by_sweeps(objective, web, stop)
    return _by_gradients(objective, web, stop, caution if objective.is_partial else 0.0)


def polish(objective: Objective, web: Web, stop: Stop, rng: np.random.Generator) -> Fit:
    """The last fit. With gaps, its penalty is the one that best predicts entries set aside."""
    found = fit(objective, web, stop)
    if not objective.is_partial or found.loss <= max(stop.goal, _NOISELESS):
        return found
    if not (parts := objective.parted(_SHARE_ASIDE, rng)):
        return found
    most, rest = parts
    trial = Stop(min(stop.max_iter, _TRIAL_STEPS), stop.tol)

    def attempt(web: Web, caution: float) -> tuple[float, float, Web]:
        web = fit(most, web, trial, caution).web
        return rest.loss_of(web), caution, web

    best = attempt(attempt(found.web, _CAUTION)[2], _CAUTION)  # twice, to forget those entries
    for factor in 2.0, 0.5:
        for _ in range(_MAX_DOUBLINGS):
            if (other := attempt(best[2], best[1] * factor))[0] >= best[0]:
                break
            best = other
        if best[1] != _CAUTION:
            break
    return fit(objective, best[2], stop, best[1])


def _by_sweeps(objective: Objective, web: Web, stop: Stop) -> Fit:
    entries = objective.entries
    sweeps = Sweeps(objective.observed, web.nodes, entries.steps(web.nodes), entries.device)
    losses = [sweeps.sweep()]
    while len(losses) < stop.max_iter and not stop.is_met(losses):
        losses.append(sweeps.sweep())
    return Fit(as_web(sweeps.nodes, web.weights), tuple(losses), stop.is_met(losses))


def _by_gradients(objective: Objective, web: Web, stop: Stop, caution: float) -> Fit:
    """In rounds, since the units and the penalty suit only networks near the one they came from."""
    losses, totals, settled = list[float](), list[float](), False

    def enough(loss: float, total: float) -> bool:
        losses.append(loss)
        totals.append(total)
        return loss <= stop.goal or stop.is_met(totals) or total > 4 * loss

    while len(losses) < stop.max_iter and not settled:
        descent = Descent(objective, web, caution)
        n_steps = min(_ROUND_STEPS, stop.max_iter - len(losses))
        if descent.first <= stop.goal:
            return Fit(web, (*losses, descent.first))
        totals.clear()
        web = as_web(descent.run(n_steps, enough), web.weights)
        if not totals:
            losses.append(descent.first)
        settled = len(totals) < n_steps and losses[-1] > 0.7 * descent.first
    return Fit(web, tuple(losses), settled or losses[-1] <= stop.goal)
