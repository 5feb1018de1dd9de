"""Policies (O, A) that draw an action given the last observation alone."""

from typing import Any

import numpy as np
import pandas as pd

from latent_tensor.data.pomdp.tables import Labels, Tables, as_distributions
from latent_tensor.kernels.memoryless import ascend, assess
from latent_tensor.kernels.runtime import read_only
from latent_tensor.models.pomdp.beliefs import code_of

N_STARTS, _MOST_STARTS = 8, 128
_WORK = 2**23  # the operations of one step from every start, where the size sets their number
MAX_NODES = 4096  # each step solves a dense system of this size
# The average reward is the limit of (1 − γ) V, in periodic and reducible chains too. Here the
# bias of stopping short and the rounding balance.
_NEARLY_ONE = 1 - 1e-9


def average_reward(tables: Tables, policy: np.ndarray, discount: float = 1.0) -> float:
    """The reward a step in the long run; with a discount γ below 1, (1 − γ) times the value."""
    policy = np.array(policy, float, order="C")
    if policy.shape != (tables.n_observations, tables.n_actions):
        raise ValueError(f"The policy must be (observations, actions), not {policy.shape}.")
    return assess(_chain(tables, tables.rewards), min(discount, _NEARLY_ONE), policy)[0]


def memoryless_policy(
    tables: Tables,
    floor: float = 0.0,
    *,
    discount: float = 1.0,
    n_starts: int | None = N_STARTS,
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """The best local maximum of `average_reward`, from the uniform policy and random ones.

    Args:
        floor: The least probability of any action, at most 1 / A.
        n_starts: None takes more the smaller the model.
    """
    shape = tables.n_observations, tables.n_actions
    if not 0 <= floor <= 1 / shape[1]:
        raise ValueError(f"floor must be from 0 to 1 / {shape[1]} actions, not {floor!r}.")
    chain, discount = _chain(tables, _scaled(tables.rewards)), min(discount, _NEARLY_ONE)
    if n_starts is None:
        work = len(chain[0]) * (len(chain[0]) ** 2 + shape[0] * shape[1])
        n_starts = min(max(_WORK // work, N_STARTS), _MOST_STARTS)
    starts = (rng or np.random.default_rng(0)).dirichlet(np.ones(shape[1]), (n_starts, shape[0]))
    starts[0] = 1 / shape[1]
    starts = floor + (1 - floor * shape[1]) * starts
    ends = [ascend(chain, discount, float(floor), start) for start in starts]
    return max(ends, key=lambda end: end[0])[1]


def as_policy(policy: Any, labels: Labels) -> np.ndarray:
    """A checked (O, A) array. None is random play, and a DataFrame is matched by its labels.

    A DataFrame may leave out actions, which are never taken, and observations, met at random.
    """
    shape = len(labels.observations), len(labels.actions)
    table = np.full(shape, 1 / shape[1])
    if isinstance(policy, pd.DataFrame):
        rows = [code_of(x, labels.observations, "observations") for x in policy.index]
        columns = [code_of(x, labels.actions, "actions") for x in policy.columns]
        table[rows] = 0
        table[np.ix_(rows, columns)] = policy.to_numpy(float)
    elif np.shape(policy) == shape:
        table[:] = policy
    elif policy is not None:
        raise ValueError(f"A memoryless policy is a table of (observations, actions) = {shape}.")
    return as_distributions(table, "policy")


def _scaled(rewards: np.ndarray) -> np.ndarray:
    """From 0 to 1, but for a huge penalty, beside which all other differences would vanish."""
    best = rewards.max()
    lowest = max(rewards.min(), best - 100 * (best - np.median(np.unique(rewards))))
    return (rewards - lowest) / (best - lowest or 1)


def _chain(tables: Tables, rewards: np.ndarray) -> tuple[np.ndarray, ...]:
    seen: dict[bytes, int] = {}
    groups = np.array([seen.setdefault(x.tobytes(), len(seen)) for x in tables.observations])
    emissions = np.empty((len(seen), *tables.observations.shape[1:]))
    emissions[groups] = tables.observations
    first = np.outer(np.bincount(groups) / len(groups), tables.start).ravel()
    if len(first) > MAX_NODES:
        raise ValueError(
            f"{tables.n_states:,} states times {len(seen)} distinct observation tables is past the "
            f"limit of {MAX_NODES:,} for a memoryless policy."
        )
    return first, read_only(tables.transitions), emissions, read_only(rewards), groups
