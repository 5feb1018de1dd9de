"""Steps with their rewards as symbols too, and without the labels that never occur."""

from bisect import insort
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise, starmap

import numpy as np

from latent_tensor.models.pomdp.learning.steps import MISSING, RESET, Steps

# Rounding to this many levels adds about a tenth to the variance of a Gaussian reward.
MOST_LEVELS = 10
_SWEEPS = 4


@dataclass(frozen=True)
class Symbols:
    """Codes from 0, (n,) each. A missing observation or reward has the code after the last.

    Attributes:
        taken: The code in `Steps` of each action here. A missing action and a reset count as
            actions of their own, whose tables are learnt and then left out.
        levels: (actions, levels), the reward that each code stands for after each action.
    """

    actions: np.ndarray
    observations: np.ndarray
    rewards: np.ndarray
    offsets: np.ndarray
    taken: np.ndarray
    n_observations: int
    levels: np.ndarray

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def n_actions(self) -> int:
        return len(self.taken)

    @property
    def n_levels(self) -> int:
        return self.levels.shape[1]

    @property
    def has_resets(self) -> bool:
        """Whether episodes open with a reset, which is then action 0."""
        return bool(self.taken[0] == RESET)

    @cached_property
    def elapsed(self) -> np.ndarray:
        """How many steps of its episode come before each step."""
        return np.arange(len(self)) - np.repeat(self.offsets[:-1], np.diff(self.offsets))

    @cached_property
    def remaining(self) -> np.ndarray:
        """How many steps of its episode are left, with itself."""
        return np.repeat(self.offsets[1:], np.diff(self.offsets)) - np.arange(len(self))

    def sample(self, n_steps: int, n_runs: int = 16) -> "Symbols":
        """About so many steps, in evenly spaced runs, as the policy may have changed with time."""
        if len(self) <= n_steps:
            return self
        begins = np.arange(n_runs) * (len(self) // n_runs)
        rows = begins[:, None] + np.arange(n_steps // n_runs)
        opens = self.elapsed[rows] == 0
        opens[:, 0], rows = True, rows.ravel()
        return replace(
            self,
            actions=self.actions[rows],
            observations=self.observations[rows],
            rewards=self.rewards[rows],
            offsets=np.append(np.flatnonzero(opens), len(rows)),
        )


def as_symbols(steps: Steps, rng: np.random.Generator) -> Symbols:
    """Rewards with many values are rounded at random, which keeps their mean in every state."""
    occurs = np.bincount(steps.actions - RESET) > 0
    taken, actions = np.flatnonzero(occurs) + RESET, (occurs.cumsum() - 1)[steps.actions - RESET]
    known = ~np.isnan(steps.rewards)
    rows = [np.flatnonzero(known & (actions == action)) for action in range(len(taken))]
    least = steps.rewards[known].min(keepdims=True) if known.any() else np.zeros(1)
    found = [_levels(steps.rewards[each]) if len(each) else least for each in rows]
    width = max(map(len, found))
    rewards = np.full(len(actions), width)
    for each, levels in zip(rows, found, strict=True):
        places = np.interp(steps.rewards[each], levels, np.arange(len(levels)))
        rewards[each] = np.floor(places) + (rng.random(len(each)) < places % 1)
    n_observations = len(steps.observation_labels)
    observations = np.where(steps.observations == MISSING, n_observations, steps.observations)
    padded = np.array([np.pad(levels, (0, width - len(levels)), "edge") for levels in found])
    return Symbols(
        actions, observations.astype(int), rewards, steps.offsets, taken, n_observations, padded
    )


def _levels(rewards: np.ndarray) -> np.ndarray:
    """The values themselves, or those among them between which rounding adds little variance.

    The interval that adds most is parted, and so on; then each level moves to its best place.
    Outliers thus get levels of their own, and other rewards are not rounded to them.
    """
    ordered = np.sort(rewards)
    if len(values := ordered[np.append(True, np.diff(ordered) > 0)]) <= MOST_LEVELS:
        return values

    @cache
    def parted(low: float, high: float) -> tuple[float, float]:
        """The variance added between two levels, and the third level that lowers it most."""
        inner = ordered[ordered.searchsorted(low, "right") : ordered.searchsorted(high)]
        if not len(inner):
            return -1, low
        place = min(int((below := high - inner).sum() / (high - low)), len(inner) - 1)
        return (below * (inner - low)).sum(), inner[place]

    levels = [values[0], values[-1]]
    while len(levels) < MOST_LEVELS:
        insort(levels, max(starmap(parted, pairwise(levels)))[1])
    for i in [*range(1, MOST_LEVELS - 1)] * _SWEEPS:
        levels[i] = parted(levels[i - 1], levels[i + 1])[1]
    return np.array(levels)
