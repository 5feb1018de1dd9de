"""A POMDP behind Gymnasium's `reset` and `step`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from latent_tensor.data.pomdp.tables import Tables
from latent_tensor.kernels.walks import draw
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.seeds import as_generator

_BATCH = 256  # steps whose random numbers are drawn at once


class Codes:
    """The whole numbers from 0 to n − 1, like Gymnasium's `Discrete`."""

    start = 0

    def __init__(self, n: int, rng: np.random.Generator) -> None:
        self.n, self._rng = n, rng

    def sample(self) -> int:
        return int(self._rng.integers(self.n))


class Environment:
    """Actions and observations are positions in the model's labels. An episode never ends.

    Attributes:
        state: The hidden state, or None before `reset`.
    """

    def __init__(self, tables: Tables, rng: np.random.Generator) -> None:
        self._tables, self._rng = tables, rng
        self._draws: Iterator[tuple[list[float], float]] = iter(())
        self.action_space = Codes(tables.n_actions, rng)
        self.observation_space = Codes(tables.n_observations, rng)
        self.state: int | None = None

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        """Draw a first state, and its observation as if a random action had led there."""
        if seed is not None:
            self._rng, self._draws = as_generator(seed), iter(())
        tables, rng = self._tables, self._rng
        self.state = draw(tables.start, rng.random())
        chances = tables.observations[rng.integers(tables.n_actions), self.state]
        return draw(chances, rng.random()), {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """The observation, the reward, False, False and no information."""
        tables, state = self._tables, self.state
        if state is None:
            raise RuntimeError("Call reset before step.")
        if type(action) is not int or not 0 <= action < self.action_space.n:
            action = as_count(action, "action", 0, tables.n_actions - 1)
        if (numbers := next(self._draws, None)) is None:
            noise = tables.noise * self._rng.standard_normal(_BATCH)
            self._draws = zip(self._rng.random((_BATCH, 2)).tolist(), noise.tolist(), strict=True)
            numbers = next(self._draws)
        (move, sight), error = numbers
        self.state = reached = draw(tables.transitions[action, state], move)
        observation = draw(tables.observations[action, reached], sight)
        reward = float(tables.paid(action, state, reached, observation)) + error
        return observation, reward, False, False, {}
