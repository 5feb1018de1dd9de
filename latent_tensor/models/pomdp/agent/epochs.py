"""SM-UCRL's loop: estimate, plan with optimism, and play until some count has doubled."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from latent_tensor.data.pomdp.tables import Tables
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.pomdp.agent.estimation import (
    Estimate,
    estimate,
    fully_observed,
    moment_estimate,
)
from latent_tensor.models.pomdp.agent.optimism import LONGEST_HORIZON, optimistic_policy, with_floor
from latent_tensor.models.pomdp.agent.playing import END, Player, Record
from latent_tensor.models.pomdp.learning.fitting import learn
from latent_tensor.models.pomdp.learning.likelihood import Form
from latent_tensor.models.pomdp.learning.steps import RESET, Steps

_OPENING = 30  # random steps for each state and action
_GROWTH = 4  # of the steps, from one start by moments to the next
_MOMENT_STEPS = 5000  # the most for each state; EM sees all


class Epochs:
    """Learning under way.

    Attributes:
        bounds: The step at which each epoch began, and the number of steps.
    """

    def __init__(
        self,
        player: Player,
        n_states: int,
        refine: bool,
        bounds: list[int],
        rng: np.random.Generator,
        cpu: Cpu,
    ) -> None:
        self.player, self.bounds = player, bounds
        self._n_states, self._refine, self._rng, self._cpu = n_states, refine, rng, cpu

    @property
    def discount(self) -> float:
        """1 where no episode ends. Otherwise a time limit counts as a constant risk of ending."""
        if not (self.player.limit or END in self.player.codes):
            return 1.0
        return 1 - 1 / min(self.player.limit or LONGEST_HORIZON, LONGEST_HORIZON)

    def run(
        self, n_steps: int, last: tuple[Tables, Form] | None, tick: Callable[[int], Any]
    ) -> Estimate:
        """Take `n_steps` more, from the `last` model if there is one."""
        found = None if last is None else self._estimate([last[0]], last[1])
        goal = self.bounds[-1] + n_steps
        while found is None or self.bounds[-1] < goal:
            had_end = END in self.player.codes
            tick(taken := self._play(found, goal - self.bounds[-1]))
            self.bounds.append(self.bounds[-1] + taken)
            before, now = (int(math.log(t + 1, _GROWTH)) for t in self.bounds[-2:])
            kept = [] if found is None or had_end != (END in self.player.codes) else [found.tables]
            if not self._refine:
                found = self._estimate(kept, None)
            elif found is None or not kept or now > before:
                found = self._estimate([*kept, self._by_moments(), *self._observed()], None)
            elif found.tables.n_observations < len(self.player.codes):
                found = self._estimate([*kept, *self._observed()], found.form)
            else:
                found = self._estimate(kept, found.form)
        return found

    def _play(self, found: Estimate | None, most: int) -> int:
        """One epoch: until an action's count after some observation has doubled, and grown by √t.

        The paper counts actions alone. Then the trial of a common action in a rare place lasts
        until all the steps have doubled.
        """
        player, n_actions = self.player, len(self.player.actions)
        if found is None:
            n_steps, nothing = _OPENING * self._n_states * n_actions, np.empty((0, n_actions))
            return player.play(nothing, nothing, n_steps, min(n_steps, most))
        tries, least = (
            player.record.tries(len(player.codes), n_actions),
            math.isqrt(self.bounds[-1]),
        )
        policy = optimistic_policy(found, self.discount, END in player.codes, self._rng)
        return player.play(
            with_floor(policy, tries, self._refine), np.maximum(tries, least), least, most
        )

    def _estimate(self, starts: list[Tables], form: Form | None) -> Estimate:
        if not self._refine:
            return moment_estimate(self._longest(), self._size, self._rng)
        steps = self.player.record.steps(self.player.actions, self.player.observations)
        return estimate(steps, starts, form, self._rng, self._cpu)

    @property
    def _size(self) -> int:
        return self._n_states + (END in self.player.codes)

    def _longest(self, most: int | None = None) -> Steps:
        """The first steps of the longest epoch, which all follow one policy."""
        player, longest = self.player, int(np.diff(self.bounds).argmax())
        rows = np.flatnonzero(player.record.actions != RESET)
        rows = rows[self.bounds[longest] : self.bounds[longest + 1]][:most]
        epoch = Record(*(column[rows[0] : rows[-1] + 1] for column in player.record))
        return epoch.steps(player.actions, player.observations)

    def _by_moments(self) -> Tables:
        steps = self._longest(_MOMENT_STEPS * self._size)
        return learn(steps, self._size, True, self._rng, self._cpu).tables

    def _observed(self) -> list[Tables]:
        """The start for an environment that hides nothing, if there are states enough."""
        n_actions, n_observations = len(self.player.actions), len(self.player.codes)
        return [fully_observed(n_actions, n_observations)] if n_observations <= self._size else []
