"""EM from a start, and a search that splits every class and merges the closest ones again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from latent_tensor.models.mixtures import Ascent, Parameters, accelerated_em
from latent_tensor.models.views.sample import Sample, posterior

MAX_ITER = 2000
# An ascent ends at these gains in log-likelihood, for a row or for a parameter, whichever is more.
FINE, ROUGH = (1e-8, 3e-6), (1e-4, 5e-4)
_SPLIT_STEPS, _TRIAL_STEPS, _AGREED = 10, 40, 0.5
# The search ends after this many rounds without a gain. One that returns to the same optimum
# counts for several, since it suggests that there is no other.
_PATIENCE, _RETURN, _MAX_ROUNDS = 6, 2, 24
# The search sees no more rows than it needs for its classes and for their parameters.
_SEARCH_ROWS, _ROWS_PER_CLASS, _ENTRIES_PER_PARAMETER = 8000, 1000, 50


@dataclass(frozen=True)
class Climber:
    """Moves on sums, (features, classes), that include `prior`."""

    sample: Sample
    prior: np.ndarray
    rng: np.random.Generator
    tick: Callable[[], Any] = lambda: None

    def refine(self, sums: np.ndarray, n_classes: int, is_clear: bool = False) -> Ascent:
        """The best fit that is found from a start of at most `n_classes`.

        Args:
            is_clear: Whether the start comes from moments that show every class. If EM then
                hardly improves on it, two methods agree on the classes, and none are sought.
        """
        first = self.ascend(self.grow(sums, n_classes), ROUGH, 1)
        best = self.ascend(first.parameters[0], ROUGH, _TRIAL_STEPS)
        if n_classes > 1 and not (is_clear and self._agree(first, best)):
            few = self._on_fewer_rows(n_classes)
            first = best if few is self else few.ascend(best.parameters[0], ROUGH, _TRIAL_STEPS)
            if (found := few._search(first)) is not first:
                found = found if few is self else self.ascend(found.parameters[0], ROUGH)
                best = max(best, found, key=lambda ascent: ascent.score)
        return self.ascend(best.parameters[0])

    def _agree(self, start: Ascent, end: Ascent) -> bool:
        """Whether EM gained less than a share of what merging the closest classes would lose."""
        (sums,) = end.parameters
        loss = self._worth(sums).sum() - self._worth(self.merge(sums, sums.shape[1] - 1)).sum()
        return end.converged and end.score - start.score < _AGREED * loss / self.sample.weight

    def _worth(self, sums: np.ndarray) -> np.ndarray:
        """The log-likelihood of each class's rows, given their class."""
        return np.einsum("fk,fk->k", self.sample.natural(sums)[1:], sums[1:])

    def grow(self, sums: np.ndarray, n_classes: int) -> np.ndarray:
        """Add the classes that a start lacks."""
        while sums.shape[1] < n_classes:
            sums = self.divide(self.ascend(sums, ROUGH, _TRIAL_STEPS).parameters[0], n_classes)
        return sums

    def ascend(
        self, sums: np.ndarray, gains: tuple[float, float] = FINE, max_iter: int = MAX_ITER
    ) -> Ascent:
        """Accelerated EM."""
        tol = self._tolerance(sums, gains)
        return accelerated_em(
            self._step, (sums,), self._repair, tol=tol, max_iter=max_iter, tick=self.tick
        )

    def _tolerance(self, sums: np.ndarray, gains: tuple[float, float]) -> float:
        return max(gains[0], gains[1] * sums.size / self.sample.weight)

    def divide(self, sums: np.ndarray, n_classes: int) -> np.ndarray:
        """Twice the classes, or `n_classes` if that is less."""
        sample, direction = self.sample, np.zeros(sums.shape)
        direction[sample.discrete] = self.rng.standard_normal(direction[sample.discrete].shape)
        direction[sample.discrete] *= sample.indicators.is_label
        for part, span in sample.spans:
            direction[span][part.linear] = self.rng.standard_normal((len(part.linear), len(sums.T)))
        direction[0] = -(direction * sums).sum(axis=0) / sums[0]
        shares = posterior(sample.times(sample.natural(sums)))[1]
        above = shares * np.where(sample.times(direction) > 0, 0.95, 0.05)
        halves = sample.sums(np.hstack([above, shares - above])) + self.prior
        return self.merge(self.ascend(halves, ROUGH, _SPLIT_STEPS).parameters[0], n_classes)

    def merge(self, sums: np.ndarray, n_classes: int) -> np.ndarray:
        """Join, pair by pair, the classes whose rows lose the least likelihood by it."""

        def losses(k: int, others: np.ndarray) -> np.ndarray:
            return worths[k] + worths[others] - self._worth(sums[:, others] + sums[:, [k]])

        if (size := sums.shape[1]) <= n_classes:
            return sums
        sums, alive = sums.copy(), np.arange(size)
        worths, costs = self._worth(sums), np.full((size, size), np.inf)
        for k in range(1, size):
            costs[k, :k] = losses(k, alive[:k])
        while True:
            gone, k = divmod(int(costs.argmin()), size)
            sums[:, k] += sums[:, gone]
            if len(alive := alive[alive != gone]) == n_classes:
                return sums[:, alive]
            worths[k], others = self._worth(sums[:, [k]])[0], alive[alive != k]
            costs[gone] = costs[:, gone] = costs[:, k] = np.inf
            costs[k, others] = losses(k, others)

    def _search(self, best: Ascent) -> Ascent:
        n_classes, patience = best.parameters[0].shape[1], _PATIENCE
        least = self._tolerance(best.parameters[0], ROUGH)
        for turn in range(_MAX_ROUNDS):
            sums = best.parameters[0]
            if turn:  # halves mostly rejoin; without one class, some must stay apart
                sums = np.delete(sums, self.rng.integers(n_classes), axis=1)
            trial = self.ascend(self.divide(sums, n_classes), ROUGH, _TRIAL_STEPS)
            if trial.score > best.score + least:
                best, patience = trial, _PATIENCE
            elif (patience := patience - (_RETURN if trial.score > best.score - least else 1)) <= 0:
                break
        return best

    def _on_fewer_rows(self, n_classes: int) -> "Climber":
        sample = self.sample
        per_row = len(sample.indicators.sizes) + sum(part.width for part in sample.gaussians)
        per_class = max(_ROWS_PER_CLASS, _ENTRIES_PER_PARAMETER * sample.size // per_row)
        if 2 * (n_rows := max(_SEARCH_ROWS, per_class * n_classes)) > len(sample.weights):
            return self
        counts = self.rng.poisson(sample.weights * (n_rows / sample.weight))
        rows = np.flatnonzero(counts)
        return replace(
            self, sample=sample.take(rows, counts[rows] * (sample.weight / counts.sum()))
        )

    def _step(self, parameters: Parameters) -> tuple[float, Parameters]:
        table = self.sample.natural(parameters[0])
        score, sums = self.sample.expect(table)
        return (score + (self.prior.T @ table).sum()) / self.sample.weight, (sums + self.prior,)

    def _repair(self, parameters: Parameters) -> Parameters | None:
        sample, (sums,) = self.sample, parameters
        is_valid = sample.indicators.repair(sums[sample.discrete], self.prior[sample.discrete])
        is_valid = is_valid and all(part.repair(sums[span]) for part, span in sample.spans)
        return parameters if is_valid else None
