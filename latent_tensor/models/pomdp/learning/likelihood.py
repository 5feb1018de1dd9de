"""EM for a POMDP whose rewards are symbols.

The parameters are the start (S,), the transitions (A, S, S), the observations (A, S, O), and the
levels of reward (A, S, S, R), given the states before and after.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.hmm.counting import Chains, expected_counts
from latent_tensor.models.mixtures import Parameters, accelerated_em
from latent_tensor.models.pomdp.learning.symbols import Symbols

_PRIOR = 0.05  # steps added to each distribution, so that a planner meets nothing impossible
_SHRINK = 0.1  # the least share of a probability that a jump leaves
_OCCURS = 0.5  # a smaller expected count is no parameter


class Form(NamedTuple):
    """Whether observations depend on the action too, and rewards on the state reached too."""

    seen_by_action: bool
    paid_on_arrival: bool


PLAIN, GENERAL = Form(False, False), Form(True, True)


class Tally(NamedTuple):
    """Counts of first states (S,), moves (A, S, S), observations (A, S, O), and (A, S, S, R)."""

    first: np.ndarray
    moves: np.ndarray
    seen: np.ndarray
    paid: np.ndarray

    def pooled(self, form: Form) -> "Tally":
        """Summed over what `form` leaves out, whose axis stays."""
        seen = self.seen if form.seen_by_action else self.seen.sum(axis=0, keepdims=True)
        paid = self.paid if form.paid_on_arrival else self.paid.sum(axis=2, keepdims=True)
        return Tally(self.first, self.moves, seen, paid)

    def mapped(self, shares: np.ndarray) -> "Tally":
        """With each state dealt to new ones by its row of `shares`, (S, new states)."""
        paid = shares.T @ np.moveaxis(self.paid, 3, 1) @ shares
        moves, seen = shares.T @ self.moves @ shares, shares.T @ self.seen
        return Tally(self.first @ shares, moves, seen, np.moveaxis(paid, 1, 3))

    def ordered(self) -> "Tally":
        """With the states in order of falling visits."""
        visits = self.moves.sum(axis=(0, 2))
        return self.mapped(np.eye(len(visits))[:, np.argsort(-visits, kind="stable")])

    def blurred(self, share: float) -> "Tally":
        """With a share of every state's counts dealt to all: EM hardly lifts a zero."""
        size = len(self.first)
        return self.mapped((1 - share) * np.eye(size) + share / size)

    def estimate(self, form: Form) -> Parameters:
        """The M step. A state that an action never met gets that action's overall outcomes."""
        first, moves, seen, paid = self.pooled(form)
        return (
            _distributions(first, self.moves.sum(axis=(0, 2))),
            _distributions(moves, moves.sum(axis=1, keepdims=True)),
            _distributions(seen, seen.sum(axis=1, keepdims=True)),
            _distributions(paid, paid.sum(axis=(1, 2), keepdims=True)),
        )

    def n_parameters(self, form: Form) -> int:
        """The free ones among the outcomes that occur."""
        outcomes = [(counts > _OCCURS).sum(axis=-1) for counts in self.pooled(form)]
        return sum(int(np.maximum(each - 1, 0).sum()) for each in outcomes)


@dataclass(frozen=True)
class Fit:
    """Where EM ended: the counts, their log-likelihood, and that less `Likelihood.penalty`."""

    tally: Tally
    form: Form
    score: float
    evidence: float
    converged: bool


class Likelihood:
    """The probability of the observations and rewards, given the actions."""

    def __init__(self, symbols: Symbols, device: Cpu, tick: Callable[[], Any]) -> None:
        self.symbols, self._device, self._tick = symbols, device, tick
        actions, n_seen, n_paid = symbols.actions, symbols.n_observations, symbols.n_levels
        shown = np.where(symbols.observations < n_seen, actions * n_seen + symbols.observations, -1)
        # An action and its reward choose the matrix. Level 0 is a missing reward.
        moves = actions * (n_paid + 1) + (symbols.rewards + 1) % (n_paid + 1)
        begins = symbols.offsets[:-1]
        bounds = symbols.offsets + np.arange(len(symbols.offsets))
        self._chains = Chains(np.insert(shown, begins, -1), bounds, np.insert(moves, begins, 0))

    def expect(self, parameters: Parameters) -> tuple[float, Tally]:
        """The E step: the log-likelihood and the expected counts."""
        self._tick()
        start, transitions, observations, rewards = parameters
        (n_actions, size, _), n_seen = transitions.shape, observations.shape[2]
        moves = np.empty((n_actions, 1 + rewards.shape[3], size, size))
        moves[:, 0], moves[:, 1:] = transitions, transitions[:, None] * np.moveaxis(rewards, 3, 1)
        shown = np.empty((n_actions, n_seen, size))
        shown[:] = observations.swapaxes(1, 2)
        tables = start, moves.reshape(-1, size, size), shown.reshape(-1, size)
        counts = expected_counts(self._chains, *tables, self._device)
        moved = counts.transitions.reshape(moves.shape)
        seen = counts.emissions.reshape(shown.shape).swapaxes(1, 2)
        paid = np.moveaxis(moved[:, 1:], 1, 3)
        return counts.log_likelihood, Tally(counts.start, moved.sum(axis=1), seen, paid)

    def climb(self, tally: Tally, form: Form, tol: float, max_iter: int) -> Fit:
        """EM from some counts, until a round gains under `tol` nats in all."""
        best: list[Any] = [-math.inf, tally]
        latest = [tally.estimate(form)]

        def step(parameters: Parameters) -> tuple[float, Parameters]:
            score, counts = self.expect(parameters)
            latest[0] = counts.estimate(form)
            if score > best[0]:
                best[:] = score, counts
            return score, latest[0]

        def repair(jump: Parameters) -> Parameters:
            raised = [np.maximum(a, _SHRINK * b) for a, b in zip(jump, latest[0], strict=True)]
            return tuple(each / each.sum(axis=-1, keepdims=True) for each in raised)

        ascent = accelerated_em(step, latest[0], repair, tol=tol, max_iter=max_iter)
        score, tally = best
        return Fit(tally, form, score, score - self.penalty(tally, form), ascent.converged)

    def penalty(self, tally: Tally, form: Form) -> float:
        """Schwarz's, in nats. A wider form pays even where its outcomes are all certain."""
        return (tally.n_parameters(form) + 2 * sum(form)) * math.log(len(self.symbols)) / 2


def _distributions(counts: np.ndarray, overall: np.ndarray) -> np.ndarray:
    overall = overall + _PRIOR
    counts = counts + _PRIOR * overall / overall.sum(axis=-1, keepdims=True)
    return counts / counts.sum(axis=-1, keepdims=True)
