"""POMDPs made by rule, larger or more far-sighted than the classic files."""

from itertools import product

import numpy as np

import latent_tensor as lt


def rock_sample(size, rocks):
    """A rover samples rocks that its sensor, worse from afar, finds good (Smith and Simmons)."""
    states = list(product(product(range(size), repeat=2), product((0, 1), repeat=len(rocks))))
    code, gone, n_actions = {s: i for i, s in enumerate(states)}, len(states), 5 + len(rocks)
    transitions = np.zeros((n_actions, gone + 1, gone + 1))
    emissions, rewards = np.zeros((n_actions, gone + 1, 2)), np.zeros((n_actions, gone + 1))
    transitions[:, gone, gone] = emissions[:, :, 0] = 1
    for ((x, y), good), s in code.items():
        for a, (dx, dy) in enumerate([(1, 0), (-1, 0), (0, 1), (0, -1)]):
            leaves = x + dx == size
            transitions[a, s, gone if leaves else code.get(((x + dx, y + dy), good), s)] = 1
            rewards[a, s] = 10 * leaves
        left = tuple(0 if rock == (x, y) else g for rock, g in zip(rocks, good, strict=True))
        transitions[4, s, code[(x, y), left]], rewards[4, s] = 1, 10 if left != good else -10
        for i, rock in enumerate(rocks):
            right = (1 + np.exp(-np.hypot(x - rock[0], y - rock[1]))) / 2
            transitions[5 + i, s, s] = 1
            emissions[5 + i, s] = (1 - right, right) if good[i] else (right, 1 - right)
    start = np.array([place == (0, size // 2) for place, _ in states] + [False])
    return lt.POMDP.from_tables((start / start.sum(), transitions, emissions, rewards))


def lock(n_states, discount, n_actions=3):
    """Only one long sequence of actions pays, and nothing is seen."""
    transitions, rewards = (
        np.zeros((n_actions, n_states, n_states)),
        np.zeros((n_actions, n_states)),
    )
    transitions[:, :, 0] = 1
    for s, a in enumerate(np.random.default_rng(0).integers(n_actions, size=n_states)):
        transitions[a, s], rewards[a, s] = np.eye(n_states)[(s + 1) % n_states], s == n_states - 1
    tables = np.eye(n_states)[0], transitions, np.ones((n_actions, n_states, 1)), rewards
    return lt.POMDP.from_tables(tables, discount=discount)


def oracle_walk(length, discount):
    """The far end of a corridor shows which of two doors at the near end pays (heaven and hell)."""
    states = list(product(range(length), (0, 1)))
    n = len(states)
    transitions, emissions, rewards = np.zeros((4, n, n)), np.zeros((4, n, 3)), np.zeros((4, n))
    start = np.eye(n)[:2].mean(axis=0)
    for s, (x, door) in enumerate(states):
        transitions[0, s, max(s - 2, door)] = transitions[1, s, min(s + 2, n - 2 + door)] = 1
        transitions[2:, s] = start if x == 0 else np.eye(n)[s]
        rewards[2 + door, s], rewards[3 - door, s] = (1, -1) if x == 0 else (0, 0)
        emissions[:, s, door if x == length - 1 else 2] = 1
    return lt.POMDP.from_tables((start, transitions, emissions, rewards), discount=discount)


def planted(n_states, n_actions, n_observations, discount):
    tables = lt.datasets.make_pomdp(n_states, n_actions, n_observations, n_steps=1).tables
    return lt.POMDP.from_tables(tables, discount=discount)
