"""Tucker factors from the observed entries alone."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from latent_tensor.decompose.multilinear.dense import DenseProblem
from latent_tensor.decompose.multilinear.projected import SparseProblem
from latent_tensor.decompose.multilinear.refining import Fit, Problem, clip_ranks, refine

# With more than this share missing, ranks grow in stages: fitted at once, weak components would
# follow the first guess of the gaps, and stay there.
_MANY_MISSING, _STAGE_SWEEPS, _STAGE_SETTLED = 0.05, 15, 0.05


def fit_below(problem: Problem, ranks: Sequence[int]) -> Fit | None:
    """A rough fit at the stage before these ranks, if there is one."""
    if max(ranks) == 1:
        return None
    lower = clip_ranks([min(rank, max(ranks) * 2 // 3) for rank in ranks], problem.shape)
    return refine(problem, problem.start(lower), _STAGE_SWEEPS, _STAGE_SETTLED)


def shrinkage(problem: Problem, fit: Fit) -> float:
    """The penalty on the fit's squared norm, which holds what the observed entries do not.

    It is that of a prior in which the parameters share the data's variance equally, with the error
    so far as noise. So it vanishes for an exact fit.
    """
    n_free = fit.core.size + sum(factor.size - factor.shape[1] ** 2 for factor in fit.factors)
    unexplained = min(fit.loss / (problem.weight or 1.0), 1.0)
    return unexplained * (n_free / math.prod(problem.shape))


class MissingProblem(Problem):
    """Expectation–maximisation: fill the gaps from the fit, and sweep.

    It writes to the data of `filled`, in which the entries at `gaps` hold zero at first.
    """

    def __init__(self, filled: DenseProblem | SparseProblem, gaps: np.ndarray) -> None:
        self.filled, self.gaps, self.shape, self.weight = filled, gaps, filled.shape, filled.weight
        self.resolution, self.rng, self.device = filled.resolution, filled.rng, filled.device
        self._guess = np.zeros(len(gaps))

    def start(self, ranks: Sequence[int], previous: Fit | None = None) -> Fit:
        many = len(self.gaps) / math.prod(self.shape) > _MANY_MISSING
        if previous is None and many:
            previous = fit_below(self, ranks)
        if previous is not None:
            self._fill(self._estimate(previous))
        return self._observed(self.filled.start(ranks))

    def sweep(self, fit: Fit) -> Fit:
        self._fill(self._estimate(fit) * (1 - shrinkage(self, fit)))
        return self._observed(self.filled.sweep(fit))

    def ahead(self, fit: Fit, before: Fit, momentum: float) -> Fit:
        estimate = self._estimate(fit)
        return replace(fit, estimate=estimate + momentum * (estimate - self._estimate(before)))

    def _estimate(self, fit: Fit) -> np.ndarray:
        return self.filled.estimate(fit, self.gaps) if fit.estimate is None else fit.estimate

    def _fill(self, guess: np.ndarray) -> None:
        self.filled.put(self.gaps, guess)
        self._guess, self.filled.weight = guess, self.weight + float(guess @ guess)

    def _observed(self, fit: Fit) -> Fit:
        estimate = self._estimate(fit)
        change = estimate - self._guess
        return replace(fit, losses=(max(fit.loss - float(change @ change), 0),), estimate=estimate)
