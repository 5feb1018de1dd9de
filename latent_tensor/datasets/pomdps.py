"""POMDPs that meet the rank conditions of the method of moments."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latent_tensor.data.pomdp.paths import walk
from latent_tensor.data.pomdp.tables import Labels, Tables, check_sizes
from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator

_OWN_SHARE = 0.6  # of a row, kept apart from the other rows': above a half, the rank is full


@dataclass(frozen=True, repr=False)
class PlantedPOMDP:
    """One episode of random play, and the truth behind it.

    Attributes:
        steps: A row a step, with the columns episode, action, observation and reward.
        tables: The model, which `POMDP.from_tables` takes.
    """

    steps: pd.DataFrame
    tables: Tables

    def __repr__(self) -> str:
        return f"<PlantedPOMDP: {len(self.steps):,} steps of {self.tables}>"


def make_pomdp(
    n_states: int = 3,
    n_actions: int = 2,
    n_observations: int = 6,
    *,
    n_steps: int = 10_000,
    noise: float = 0.1,
    random_state: Any = 0,
) -> PlantedPOMDP:
    """Draw a model and play it. The model does not depend on `n_steps`.

    Transitions are positive and of full rank. Observations depend on the state alone, with full
    rank if they are as many as the states. Mean rewards lie between 0 and 1.

    Args:
        noise: The standard deviation of the rewards about their means.
    """
    s, a = as_count(n_states, "n_states"), as_count(n_actions, "n_actions")
    o, n_steps = as_count(n_observations, "n_observations"), as_count(n_steps, "n_steps")
    check_sizes(s, a, o)
    rng = as_generator(random_state)
    moves = np.eye(s)[[rng.permutation(s) for _ in range(a)]]
    signs = np.zeros((s, o))
    turns = np.arange(max(s, o))
    signs[turns % s, turns % o] = rng.uniform(0.5, 1, len(turns))
    signs /= signs.sum(axis=1, keepdims=True)
    transitions, observations = (
        _OWN_SHARE * own + (1 - _OWN_SHARE) * rng.dirichlet(np.ones(own.shape[-1]), own.shape[:-1])
        for own in (moves, signs)
    )
    observations, rewards = np.broadcast_to(observations, (a, s, o)), rng.random((a, s))
    noise = as_tolerance(noise, "noise")
    tables = Tables(np.full(s, 1 / s), transitions, observations, rewards, noise)
    steps = walk(tables, None, 1, n_steps, rng).frame(tables, Labels.of(tables), rng)
    return PlantedPOMDP(steps, tables)
