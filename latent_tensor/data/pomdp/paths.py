"""Simulated episodes, as codes and as a table."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from latent_tensor.data.pomdp.tables import Labels, Tables
from latent_tensor.kernels import walks
from latent_tensor.tensors.format import check_cells


class Path(NamedTuple):
    """States (episodes, steps + 1), and the actions and observations (episodes, steps) between."""

    states: np.ndarray
    actions: np.ndarray
    observations: np.ndarray

    @classmethod
    def blank(
        cls, n_episodes: int, n_steps: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, Self]:
        """The random numbers of a walk, and room for it."""
        check_cells((n_episodes, n_steps + 1, 12), "The work space of a simulation")
        path = cls(*(np.full((n_episodes, n_steps + i), walks.PLANNED) for i in (1, 0, 0)))
        return rng.random((n_episodes, n_steps + 1, 3)), path

    def beliefs(self, tables: Tables) -> np.ndarray:
        """(episodes, steps + 1, S): the belief before each step, and after the last."""
        beliefs = np.empty((*self.states.shape, tables.n_states))
        beliefs[:, 0] = tables.start
        walks.track(tables.dynamics, self.actions, self.observations, beliefs)
        return beliefs

    def frame(self, tables: Tables, labels: Labels, rng: np.random.Generator) -> pd.DataFrame:
        """A row a step, with its reward."""
        states, actions, observations = self
        rewards = tables.paid(actions, states[:, :-1], states[:, 1:], observations).ravel()
        if tables.noise:
            rewards += tables.noise * rng.standard_normal(len(rewards))
        columns = {
            "episode": np.arange(len(actions)).repeat(actions.shape[1]),
            "action": _named(actions.ravel(), labels.actions),
            "observation": _named(observations.ravel(), labels.observations),
            "reward": rewards,
        }
        return pd.DataFrame(columns, copy=False)


def walk(
    tables: Tables,
    policy: np.ndarray | None,
    n_episodes: int,
    n_steps: int,
    rng: np.random.Generator,
) -> Path:
    """Follow a memoryless policy (O, A), or play at random.

    The first action answers an observation drawn as if a random action had led to the first state.
    """
    if policy is None:
        policy = np.full((tables.n_observations, tables.n_actions), 1 / tables.n_actions)
    uniforms, path = Path.blank(n_episodes, n_steps, rng)
    walks.walk(tables.dynamics, np.array(policy, float, order="C"), uniforms, tuple(path))
    return path


def _named(codes: np.ndarray, labels: pd.Index) -> Any:
    if labels.dtype.kind in "iufb" or labels.hasnans:
        return labels.to_numpy()[codes]
    return pd.Categorical.from_codes(codes, labels.rename(None))
