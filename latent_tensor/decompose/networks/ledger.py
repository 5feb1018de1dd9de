"""What a search aims at, what it has met, and what that has cost."""

import math

from latent_tensor.decompose.networks.fitting import Fit, Stop, fit
from latent_tensor.decompose.networks.objective import Objective
from latent_tensor.decompose.networks.web import Web

FIT_STEPS, ROUGH, FINE = 200, 4e-3, 2e-4
# Gains count as noise by generalised cross-validation with this exponent. The usual 2 is too low
# for growths that were chosen by their gain.
_NOISE_POWER = 2.5
_CORE_WORK = 4e3  # what Python adds to a step for each core, in entries


class Ledger:
    """Runs the fits of a search for a loss of `goal` within a `budget` of parameters.

    Entries set `aside`, if any, are never fitted, and give the `score`.

    Attributes:
        best: The smallest network that meets the goal, or else the one of the best `score`.
        met: The least loss seen with each number of parameters.
        work: A measure of the time spent that is the same on every run.
    """

    def __init__(
        self,
        objective: Objective,
        goal: float,
        budget: float,
        start: Web,
        aside: Objective | None = None,
    ) -> None:
        self.objective, self.goal, self.budget, self.aside = objective, goal, budget, aside
        self.work, self.met = 0.0, dict[int, float]()
        self.best = self.fit(start)
        self.met[self.best.n_parameters] = self.best.loss

    def fit(
        self, web: Web, max_iter: int = FIT_STEPS, tol: float = ROUGH, only_for_goal: bool = False
    ) -> Fit:
        found = fit(self.objective, web, Stop(max_iter, tol, self.goal, only_for_goal))
        entries = self.objective.entries
        cut = entries.widest(web.nodes)[0]
        step = (_CORE_WORK + cut**2) * len(web.nodes) + entries.count * (1 + cut / 10)
        self.work += step * len(found.losses)
        return found

    def note(self, found: Fit) -> Fit:
        if found.n_parameters > self.budget:
            return found
        self.met[found.n_parameters] = min(found.loss, self.met.get(found.n_parameters, math.inf))
        self.best = min(self.best, found, key=self._rating)
        return found

    def measure(self, found: Fit) -> float:
        """The loss on the entries set aside, or without any on those fitted."""
        return self.aside.loss_of(found.web) if self.aside else found.loss

    def score(self, found: Fit) -> float:
        """The loss; or where fitting noise is of no use, an estimate of that on fresh entries."""
        if self.aside or (not self.objective.is_partial and self.best.loss > self.goal):
            return self.measure(found)
        spare = 1 - found.n_parameters / self.objective.entries.count
        return found.loss / spare**_NOISE_POWER if spare > 0 else math.inf

    def _rating(self, found: Fit) -> tuple[float, float]:
        if found.loss <= self.goal and not (self.aside and self.score(found) > self.goal**0.5):
            return found.n_parameters, found.loss
        return math.inf, self.score(found)
