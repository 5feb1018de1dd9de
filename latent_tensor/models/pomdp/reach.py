"""The beliefs to plan on: those that episodes reach often, and those far from all others."""

import math

import numpy as np
from scipy import sparse

from latent_tensor.data.pomdp.paths import Path
from latent_tensor.data.pomdp.tables import Tables
from latent_tensor.kernels import walks

# Episodes follow the plan or the true state's best action, with this chance of a random action.
_STYLES = (
    (walks.PLANNED, 0.0),
    (walks.PLANNED, 0.1),
    (walks.PLANNED, 0.5),
    (walks.GUIDED, 0.0),
    (walks.GUIDED, 0.3),
)
_BRANCHES = 3  # the likeliest observations that are followed after each action
_POOL = 128  # the candidates that wait
_ALIKE = 0.97  # the Bhattacharyya coefficient of two beliefs


def visited(
    tables: Tables,
    plan: tuple[np.ndarray, np.ndarray, np.ndarray],
    horizon: int,
    n_beliefs: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Many times `n_beliefs`, shuffled so that early steps and the plan's own tend to come first.

    Args:
        plan: The vectors, their actions, and the best action in each state if that were seen.
    """
    n_each, depth = math.ceil(n_beliefs / horizon), 2 * horizon
    uniforms, path = Path.blank(n_each * len(_STYLES), depth, rng)
    styles, chances = np.repeat(_STYLES, n_each, axis=0).T[:, :, None]
    random = rng.integers(tables.n_actions, size=path.actions.shape)
    path.actions[:] = np.where(rng.random(random.shape) < chances, random, styles)
    codes = np.arange(tables.n_actions), np.arange(tables.n_observations)
    walks.walk_believing(tables.dynamics, tables.dynamics, plan + codes, uniforms, tuple(path))
    keys = rng.exponential(size=random.shape) * np.exp(np.arange(depth) / horizon)
    keys *= np.where((styles == walks.PLANNED) & (chances == 0), 1, 3)
    episodes, steps = np.divmod(keys.argsort(axis=None, kind="stable"), depth)
    return path.beliefs(tables)[episodes, steps + 1]


def far_apart(tables: Tables, moves: sparse.csr_array, n_beliefs: int) -> np.ndarray:
    """From the start, again and again the successor that is least like any belief so far.

    This finds the long detours for information that neither a plan nor chance would take.

    Args:
        moves: The transitions as (A S, S).
    """
    n_actions, n_states, _ = tables.observations.shape
    by_action = [moves[a * n_states : (a + 1) * n_states].T for a in range(n_actions)]
    ahead = sparse.vstack(by_action, format="csr")
    # Beliefs are held as their roots, whose inner product is the coefficient.
    roots, pool, likeness = np.empty((n_beliefs, n_states)), np.sqrt([tables.start]), np.zeros(1)
    for n in range(n_beliefs):
        if not len(pool):
            return roots[:n] ** 2
        roots[n] = pool[0]
        predicted = (ahead @ roots[n] ** 2).reshape(n_actions, 1, n_states)
        chances = (predicted @ tables.observations)[:, 0]
        likeliest = np.argsort(-chances, axis=1, kind="stable")[:, :_BRANCHES]
        a, rank = np.nonzero(np.take_along_axis(chances, likeliest, axis=1))
        o = likeliest[a, rank]
        new = np.sqrt(predicted[a, 0] * tables.observations[a, :, o] / chances[a, o, None])
        likeness = np.append(np.maximum(likeness, pool @ roots[n]), (new @ roots[: n + 1].T).max(1))
        kept = likeness.argsort(kind="stable")[: min(_POOL, (likeness < _ALIKE).sum())]
        pool, likeness = np.concatenate([pool, new])[kept], likeness[kept]
    return roots**2
