"""Stepping through an environment under a memoryless policy, and the record of it."""

from bisect import bisect
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latent_tensor.linalg.arguments import as_count
from latent_tensor.models.pomdp.learning.steps import RESET, Steps

END = "<terminated>"  # the observation that stands for any terminal one
MAX_OBSERVATIONS, MAX_ACTIONS = 2000, 1000
_BATCH = 1024  # random numbers drawn at once


class Record(NamedTuple):
    """Codes and rewards, (n,) each. An episode opens with a `RESET` that pays 0."""

    actions: np.ndarray
    observations: np.ndarray
    rewards: np.ndarray

    def steps(self, actions: pd.Index, observations: pd.Index) -> Steps:
        opens = self.actions == RESET
        rewards = np.where(opens, np.nan, self.rewards)
        offsets = np.r_[0, np.flatnonzero(opens[1:]) + 1, len(opens)]
        return Steps(self.actions, self.observations, rewards, offsets, actions, observations)

    def tries(self, n_observations: int, n_actions: int) -> np.ndarray:
        """How often each action followed each observation, (O, A)."""
        cells = (self.observations[:-1] * n_actions + self.actions[1:])[self.actions[1:] != RESET]
        return np.bincount(cells, minlength=n_observations * n_actions).reshape(-1, n_actions)


def as_label(observation: Any) -> Hashable:
    """Arrays, lists and dicts as tuples, and NumPy's scalars as Python's."""
    if isinstance(observation, np.ndarray | np.generic):
        if observation.ndim and observation.dtype != object:
            return tuple(observation.ravel().tolist())
        observation = observation.tolist()
    if isinstance(observation, Mapping):
        observation = sorted(observation.items(), key=lambda item: str(item[0]))
    if isinstance(observation, list | tuple):
        return tuple(map(as_label, observation))
    if not isinstance(observation, Hashable):
        raise ValueError(f"Observations must be hashable, or arrays; not {observation!r:.60}.")
    return observation


def actions_of(environment: Any) -> pd.RangeIndex:
    space: Any = getattr(environment, "action_space", None)
    if not (hasattr(space, "n") and hasattr(environment, "reset") and hasattr(environment, "step")):
        raise ValueError(
            "An environment needs Gymnasium's reset and step, and a discrete action_space with n; "
            f"{environment!r:.60} has not. For a POMDP, pass its environment()."
        )
    n, first = (
        as_count(space.n, "action_space.n", most=MAX_ACTIONS),
        int(getattr(space, "start", 0)),
    )
    return pd.RangeIndex(first, first + n)


def uniforms(rng: np.random.Generator) -> Iterator[float]:
    while True:
        yield from rng.random(_BATCH).tolist()


def thresholds(policy: np.ndarray) -> list[list[float]]:
    """For each row, what `bisect` needs to turn a uniform number into an action."""
    return policy.cumsum(axis=1)[:, :-1].tolist()


class Player:
    """Goes on from a record, in a new episode.

    Attributes:
        codes: Of the observations, in the order first seen.
        limit: The length of the longest truncated episode, or 0.
    """

    def __init__(
        self, environment: Any, record: Record, seen: Iterable, limit: int, rng: np.random.Generator
    ) -> None:
        self.actions, self.record, self.limit = actions_of(environment), record, limit
        self.codes = {label: code for code, label in enumerate(seen)}
        self._environment, self._uniforms = environment, uniforms(rng)
        self._seed: dict[str, int] = {"seed": int(rng.integers(2**31))}
        self._seen, self._elapsed = -1, 0  # -1: between episodes

    @property
    def observations(self) -> pd.Index:
        labels = np.fromiter(self.codes, object)
        plain = {*map(type, labels)} == {int}
        return pd.Index(labels.tolist()) if plain else pd.Index(labels, object, tupleize_cols=False)

    def play(self, policy: np.ndarray, allowed: np.ndarray, fresh: int, n_steps: int) -> int:
        """Take steps until an (observation, action) has had its allowance, and count them.

        Args:
            policy, allowed: (O, A). New observations get random actions, each `fresh` times.
        """
        n_actions, first = len(self.actions), self.actions.start
        rows, left = thresholds(policy), allowed.tolist()
        uniform = thresholds(np.full((1, n_actions), 1 / n_actions))[0]

        def encode(observation: Any) -> int:
            code = codes.setdefault(as_label(observation), len(codes))
            if code == len(rows):
                if code == MAX_OBSERVATIONS:
                    raise ValueError(
                        f"The environment gave over {MAX_OBSERVATIONS:,} different observations, "
                        f"such as {observation!r:.60}. Round or bin them in a wrapper."
                    )
                rows.append(uniform)
                left.append([fresh] * n_actions)
            return code

        log: list[Any] = []
        step, codes, seen, began = self._environment.step, self.codes, self._seen, -self._elapsed
        for t, draw in zip(range(1, n_steps + 1), self._uniforms, strict=False):
            if seen < 0:
                seen, began = encode(self._reset()), t - 1
                log += RESET, seen, 0.0
            action, allowance = bisect(rows[seen], draw), left[seen]
            outcome = step(first + action)
            if len(outcome) != 5:
                raise ValueError(
                    "step must give Gymnasium's (observation, reward, terminated, truncated, "
                    f"info), not {outcome!r:.60}."
                )
            observation, reward, terminated, truncated, _ = outcome
            try:
                seen = encode(END) if terminated else codes[observation]
            except (KeyError, TypeError):
                seen = encode(observation)
            log += action, seen, reward
            if terminated or truncated:
                seen, self.limit = -1, max(self.limit, t - began if truncated else 0)
            allowance[action] -= 1
            if allowance[action] <= 0:
                break
        self._seen, self._elapsed = seen, t - began
        more = np.array(log[::3], np.int32), np.array(log[1::3], np.int32), _as_rewards(log[2::3])
        self.record = Record(*map(np.concatenate, zip(self.record, more, strict=True)))
        return t

    def _reset(self) -> Any:
        outcome, self._seed = self._environment.reset(**self._seed), {}
        if not (isinstance(outcome, tuple) and len(outcome) == 2):
            raise ValueError(
                f"reset must give Gymnasium's (observation, info), not {outcome!r:.60}."
            )
        return outcome[0]


def _as_rewards(given: list[Any]) -> np.ndarray:
    try:
        rewards = np.array(given, float)
    except (TypeError, ValueError):
        rewards = np.full(1, np.nan)
    if rewards.ndim != 1 or not np.isfinite(rewards).all():
        raise ValueError("Each reward must be one finite number, and the environment gave another.")
    return rewards
