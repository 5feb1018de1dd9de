"""A policy that acts on beliefs, and its value in a world that may differ from its model."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from latent_tensor.data.pomdp.paths import Path
from latent_tensor.data.pomdp.tables import Labels, Tables
from latent_tensor.kernels import walks
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.arguments import as_count
from latent_tensor.models.pomdp.beliefs import as_belief, updated

_N_EPISODES, _ALL_STEPS = 4000, 5 * 10**6  # the most by default
_TAIL = 1e-5  # the share of the discounted weight that falls after a simulated episode's end
_BLOCK_CELLS, _BLOCK_EPISODES = 2**20, 250
_MAX_STEPS = 10**5


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """At belief b, take the action of the vector α with the greatest α·b, and earn that or more.

    Attributes:
        tables, labels, discount: The model that it was planned in.
        vectors: (vectors, states).
        choices: (vectors,), the position of each one's action.
    """

    tables: Tables
    labels: Labels
    discount: float
    vectors: np.ndarray
    choices: np.ndarray

    def value(self, belief: Any = None) -> float:
        """A lower bound on the plan's value in its model, by default from the start."""
        return float(self._values(belief).max())

    def action(self, belief: Any = None) -> Hashable:
        """The label of the action to take."""
        return self.labels.actions[self.choices[self._values(belief).argmax()]]

    def update(self, belief: Any, action: Hashable, observation: Hashable) -> np.ndarray:
        """The next belief. An impossible observation restarts it, and an unknown one is ignored."""
        return updated(self.tables, self.labels, belief, action, observation)[0]

    def walk(
        self,
        world: Tables,
        codes: tuple[np.ndarray, np.ndarray],
        shape: tuple[int, int],
        rng: np.random.Generator,
    ) -> Path:
        """Play (episodes, steps) in a world, whose `codes` come from `translation`."""
        uniforms, path = Path.blank(*shape, rng)
        plan = np.array(self.vectors), np.array(self.choices), np.zeros(0, np.int64), *codes
        walks.walk_believing(world.dynamics, self.tables.dynamics, plan, uniforms, tuple(path))
        return path

    def translation(self, world: Labels) -> tuple[np.ndarray, np.ndarray]:
        """The world's code of each action, and the plan's of each of the world's observations."""
        actions = world.actions.get_indexer(self.labels.actions)
        observations = self.labels.observations.get_indexer(world.observations)
        if actions.min() < 0:
            label = self.labels.actions.tolist()[actions.argmin()]
            raise ValueError(f"The plan has the action {label!r:.40}, which this model lacks.")
        if observations.max() < 0:
            raise ValueError("The plan and this model have no observation's label in common.")
        return actions, observations

    def _values(self, belief: Any) -> np.ndarray:
        return self.vectors @ as_belief(belief, self.tables, self.labels)

    def __repr__(self) -> str:
        return f"<Plan: {len(self.vectors)} vectors, worth at least {self.value():.6g}>"


class Estimate(NamedTuple):
    """A discounted value, and its standard error."""

    value: float
    error: float


def evaluate(
    world: Tables,
    plan: Plan,
    labels: Labels,
    discount: float,
    n_episodes: int | None,
    rng: np.random.Generator,
    device: Cpu,
) -> Estimate:
    """Simulate a plan in `world`. By default, long episodes are fewer: each averages more steps.

    Each step counts its expected reward given the history, which varies far less than the reward.
    """
    codes, weights = plan.translation(labels), _weights(discount)
    if n_episodes is None:
        n_episodes = min(_N_EPISODES, _ALL_STEPS // len(weights))
    n_episodes = as_count(n_episodes, "n_episodes", 2, 10**8)
    size = max(1, min(_BLOCK_EPISODES, _BLOCK_CELLS // (len(weights) * world.n_states)))
    sizes = np.diff([*range(0, n_episodes, size), n_episodes]).tolist()

    def play(block: tuple[int, np.random.Generator]) -> np.ndarray:
        path = plan.walk(world, codes, (block[0], len(weights)), block[1])
        beliefs = path.beliefs(world)[:, :-1]
        return np.einsum("ets,ets->et", beliefs, world.rewards[path.actions]) @ weights

    blocks = zip(sizes, rng.spawn(len(sizes)), strict=True)
    returns = np.concatenate(device.workers.map(play, blocks))
    return Estimate(float(returns.mean()), float(returns.std(ddof=1)) / math.sqrt(n_episodes))


def _weights(discount: float) -> np.ndarray:
    """γᵗ, with the mean of the second half standing for all later ones."""
    if discount >= 1:
        raise ValueError("A discounted value needs a discount below 1. Use set_params.")
    n_steps = 1 + math.ceil(math.log(_TAIL) / math.log(max(discount, _TAIL)))
    weights = discount ** np.arange(min(n_steps, _MAX_STEPS), dtype=float)
    late = weights[len(weights) // 2 :]
    late += discount ** len(weights) / (1 - discount) / len(late)
    return weights
