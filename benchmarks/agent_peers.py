"""Q-learning and UCRL2, which take each observation for the state, with their own simulator.

A world is (start, transitions, observations, rewards, noise), the first three summed along their
last axis. Each learner gives the reward of every step, and its (state, observation, action).
"""

import numba
import numpy as np


def as_world(tables):
    laws = tables.start, tables.transitions, tables.observations
    return *(np.cumsum(law, axis=-1) for law in laws), np.array(tables.rewards), float(tables.noise)


@numba.njit(cache=True)
def _draw(cumulative, rng):
    u, outcome = rng.random(), 0
    while outcome < len(cumulative) - 1 and cumulative[outcome] <= u:
        outcome += 1
    return outcome


@numba.njit(cache=True)
def _begin(world, rng):
    state = _draw(world[0], rng)
    return state, _draw(world[2][0, state], rng)


@numba.njit(cache=True, inline="always")
def _step(world, state, action, rng):
    _, transitions, observations, rewards, noise = world
    reached = _draw(transitions[action, state], rng)
    reward = rewards[action, state] + noise * rng.standard_normal()
    return reached, _draw(observations[action, reached], rng), reward


@numba.njit(cache=True)
def q_learning(world, n_steps, rng, epsilon, cooling, discount, decay, rate, hope):
    """Epsilon-greedy, from values that are `hope` times the largest possible.

    After n visits the step size is 1 / n^decay but at least `rate`, and the chance of a random
    action is epsilon · (100 / n)^cooling.
    """
    n_actions, _, n_observations = world[2].shape
    values = np.full((n_observations, n_actions), hope * world[3].max() / (1 - discount))
    tries, visits = np.zeros(values.shape), np.zeros(n_observations)
    epsilons = np.zeros(n_observations)
    state, seen = _begin(world, rng)
    earned, path = np.empty(n_steps), np.empty((n_steps, 3), np.int32)
    for t in range(n_steps):
        visits[seen] += 1
        if visits[seen] < 64 or visits[seen] % 16 == 0:  # powers are slow
            epsilons[seen] = epsilon * (100 / visits[seen]) ** cooling
        action = values[seen].argmax()
        if rng.random() < epsilons[seen]:
            action = int(rng.random() * n_actions)
        path[t, 0], path[t, 1], path[t, 2] = state, seen, action
        state, following, earned[t] = _step(world, state, action, rng)
        tries[seen, action] += 1
        error = earned[t] + discount * values[following, values[following].argmax()]
        error -= values[seen, action]
        values[seen, action] += error * max(rate, tries[seen, action] ** -decay)
        seen = following
    return earned, path


@numba.njit(cache=True)
def _extended_value_iteration(moves, sums, t, width, span):
    """The greedy actions of the best MDP within UCRL2's bounds (δ = 0.05), scaled by `width`."""
    n, n_actions = sums.shape
    values, policy = np.zeros(n), np.zeros(n, np.int64)
    for _ in range(1000):
        order, updated = np.argsort(values), np.full(n, -np.inf)
        for o in range(n):
            for a in range(n_actions):
                count = max(1.0, moves[o, a].sum())
                bonus = width * span * np.sqrt(3.5 * np.log(40 * n * n_actions * t) / count)
                radius = width * np.sqrt(14 * n * np.log(40 * n_actions * t) / count)
                law = moves[o, a] / count
                law[order[-1]] = min(1.0, law[order[-1]] + radius / 2)
                law[order[-1]] += max(0.0, 1 - law.sum())
                for worst in order[:-1]:
                    law[worst] -= min(law[worst], max(0.0, law.sum() - 1))
                value = sums[o, a] / count + bonus + (law * values).sum()
                if value > updated[o]:
                    updated[o], policy[o] = value, a
        change = updated - values
        values = updated - updated.min()
        if change.max() - change.min() < span / np.sqrt(t):
            break
    return policy


@numba.njit(cache=True)
def ucrl2(world, n_steps, rng, width):
    """Jaksch, Ortner and Auer (2010). A `width` of 1 gives the paper's bounds."""
    n_actions, _, n = world[2].shape
    moves, sums = np.zeros((n, n_actions, n)), np.zeros((n, n_actions))
    span = world[3].max() - world[3].min()
    state, seen = _begin(world, rng)
    earned, path, t = np.empty(n_steps), np.empty((n_steps, 3), np.int32), 0
    while t < n_steps:
        policy = _extended_value_iteration(moves, sums, t + 1, width, span)
        left = np.maximum(moves.sum(axis=2), 1.0)
        while t < n_steps and left[seen, policy[seen]] > 0:
            action = policy[seen]
            path[t, 0], path[t, 1], path[t, 2] = state, seen, action
            state, following, earned[t] = _step(world, state, action, rng)
            left[seen, action] -= 1
            moves[seen, action, following] += 1
            sums[seen, action] += earned[t]
            seen, t = following, t + 1
    return earned, path


# Each learner's ladders of settings, and the settings from which tuning sets out.
PEERS = {
    "Q-learning": (
        q_learning,
        {
            "epsilon": (0.0, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1.0, 3.0),
            "cooling": (0.0, 0.25, 0.5, 1.0, 1.5, 2.5),
            "discount": (0.0, 0.3, 0.5, 0.7, 0.9, 0.97, 0.99, 0.997, 0.999),
            "decay": (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0),
            "rate": (0.0, 0.003, 0.03, 0.1, 0.3, 0.6, 1.0),
            "hope": (0.0, 0.5, 1.0, 2.0, 4.0, 10.0, 30.0),
        },
        [(0.2, 1.0, 0.5, 0.7, 0.0, 1.0), (0.2, 0.0, 0.5, 0.7, 0.3, 1.0)],
    ),
    "UCRL2": (ucrl2, {"width": (0.01, 0.03, 0.05, 0.07, 0.1, 0.14, 0.2, 0.3, 1.0)}, [(0.1,)]),
}
# The best that the case agent-tuning has found, in the ladders' order. No exploration is best: high
# first values do its work.
TUNED = {
    "ordinary": {"Q-learning": (0.0, 0.0, 0.97, 0.4, 0.0, 1.0), "UCRL2": (0.2,)},
    "aliased": {"Q-learning": (0.0, 0.0, 0.97, 1.0, 0.0, 4.0), "UCRL2": (0.07,)},
}
