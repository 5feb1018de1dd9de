"""Baum–Welch, under a weak prior, with extrapolation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.hmm.counting import Chains, expected_counts, log_likelihood
from latent_tensor.models.hmm.tables import Tables
from latent_tensor.models.mixtures import Parameters, accelerated_em

_PRIOR = 0.5  # steps imagined for each row of probabilities


@dataclass(frozen=True)
class Climb:
    """Counts with the prior's, and the log-posterior of the step before them."""

    counts: Tables
    score: float
    converged: bool


@dataclass(frozen=True)
class Problem:
    """Sequences to fit. `frequencies` counts their symbols; `tick` is called after each pass."""

    chains: Chains
    frequencies: np.ndarray
    device: Cpu
    tick: Callable[[], Any]

    @cached_property
    def _symbol_prior(self) -> np.ndarray:
        """Half as the symbols occur, and half alike, which spreads rare ones over the states."""
        shares = self.frequencies / self.frequencies.sum()
        return _PRIOR * (shares + 1 / len(shares))[:, None] / 2

    def prior(self, n_states: int) -> Tables:
        each = np.array(_PRIOR / n_states)
        return Tables(each, each, self._symbol_prior)

    def with_prior(self, counts: Tables) -> Tables:
        return Tables(*map(np.add, counts, self.prior(len(counts.start))))

    def n_parameters(self, n_states: int) -> int:
        return n_states * (n_states + len(self.frequencies))

    def step(self, counts: Tables) -> tuple[float, Tables]:
        """The log-posterior of the counts' probabilities, and the counts after one pass."""
        tables, prior = counts.normalised(), self.prior(len(counts.start))
        start, transitions, emissions = tables
        found = expected_counts(self.chains, start, transitions[None], emissions, self.device)
        score = found.log_likelihood + sum(
            (a * np.log(b)).sum() for a, b in zip(prior, tables, strict=True)
        )
        self.tick()
        return score, self.with_prior(Tables(found.start, found.transitions[0], found.emissions))

    def likelihood(self, counts: Tables) -> float:
        start, transitions, emissions = counts.normalised()
        return log_likelihood(self.chains, start, transitions[None], emissions, self.device)

    def climb(self, counts: Tables, tol: float, max_iter: int) -> Climb:
        """Ascend until a round gains no more than `tol` in all.

        Jumps are taken in the roots of the counts, where every entry has about the same noise.
        """
        prior = self.prior(len(counts.start))

        def step(roots: Parameters) -> tuple[float, Parameters]:
            score, after = self.step(Tables(*map(np.maximum, map(np.square, roots), prior)))
            return score, tuple(map(np.sqrt, after))

        roots = tuple(map(np.sqrt, counts))
        end = accelerated_em(step, roots, lambda jump: jump, tol=tol, max_iter=max_iter)
        return Climb(Tables(*map(np.square, end.parameters)), end.score, end.converged)
