"""The exact value of a memoryless policy (O, A), its gradient, and an ascent along that.

A node of the policy's chain is (g, s): the state, and the group of the action that led to it, where
the actions of a group share their observation table. A model is (the nodes' first chances (G S,),
transitions (A, S, S), observations (G, S, O), rewards (A, S), each action's group (A,)).
"""

import numpy as np

from latent_tensor.kernels.runtime import kernel

Arrays = tuple[np.ndarray, ...]
_MAX_STEPS = 300
_GAP = 1e-6  # the first-order gain, of rewards that span 1, at which an ascent ends


@kernel
def _solve_both(matrix: np.ndarray, right: np.ndarray, left: np.ndarray) -> None:
    """M⁻¹ right and left M⁻¹ in place. M = I − γP has a dominant diagonal, so needs no pivots."""
    n = len(matrix)
    for k in range(n):
        pivot = matrix[k, k + 1 :]
        left[k] /= matrix[k, k]
        for i in range(k + 1, n):
            left[i] -= left[k] * matrix[k, i]
            if matrix[i, k] != 0:
                factor = matrix[i, k] = matrix[i, k] / matrix[k, k]
                right[i] -= factor * right[k]
                row = matrix[i, k + 1 :]
                for j in range(len(row)):
                    row[j] -= factor * pivot[j]
    for k in range(n - 1, -1, -1):
        for i in range(k + 1, n):
            right[k] -= matrix[k, i] * right[i]
            left[k] -= left[i] * matrix[i, k]
        right[k] /= matrix[k, k]


@kernel
def assess(model: Arrays, discount: float, policy: np.ndarray) -> tuple[float, np.ndarray]:
    """(1 − γ) times the value, and (O, A + 1): its gradient, then each observation's frequency."""
    first, transitions, emissions, rewards, groups = model
    n, (n_observations, n_actions), n_states = len(first), policy.shape, rewards.shape[1]
    matrix, values, visits = np.zeros((n, n)), np.zeros(n), np.zeros(n)
    for node in range(n):
        g, s = divmod(node, n_states)
        matrix[node, node], visits[node] = 1, (1 - discount) * first[node]
        for a in range(n_actions):
            chance = 0.0
            for o in range(n_observations):
                chance += emissions[g, s, o] * policy[o, a]
            values[node] += chance * rewards[a, s]
            for t in range(n_states):
                matrix[node, groups[a] * n_states + t] -= discount * chance * transitions[a, s, t]
    earned = values.copy()
    _solve_both(matrix, values, visits)
    value, total, slopes = 0.0, 0.0, np.zeros((n_observations, n_actions + 1))
    for node in range(n):
        g, s = divmod(node, n_states)
        value, total = value + visits[node] * earned[node], total + visits[node]
        for a in range(n_actions + 1):
            advantage = 1.0
            if a < n_actions:
                advantage = rewards[a, s] - values[node]
                for t in range(n_states):
                    advantage += discount * transitions[a, s, t] * values[groups[a] * n_states + t]
            for o in range(n_observations):
                slopes[o, a] += visits[node] * emissions[g, s, o] * advantage
    return value / total, slopes


@kernel
def _project(row: np.ndarray, floor: float) -> None:
    """To the nearest distribution with no entry below the floor (Michelot 1986)."""
    level = -np.inf
    for _ in range(len(row)):
        total, count = floor * len(row) - 1, 0
        for x in row:
            if x > level:
                total, count = total + x, count + 1
        if count > 0:
            level = max(level, total / count)
    for a in range(len(row)):
        row[a] = floor + max(row[a] - level, 0.0)


@kernel
def ascend(model: Arrays, discount: float, floor: float, policy: np.ndarray) -> tuple:
    """A local maximum's value and policy, by projected steps on the advantages given o."""
    n_observations, n_actions = policy.shape
    value, slopes = assess(model, discount, policy)
    step = 4.0
    for _ in range(_MAX_STEPS):
        trial, gap = policy.copy(), 0.0
        for o in range(n_observations):
            if slopes[o, n_actions] > 0:
                top = -np.inf
                for a in range(n_actions):
                    top = max(top, slopes[o, a])
                for a in range(n_actions):
                    gap += (policy[o, a] - floor) * (top - slopes[o, a])
                    trial[o, a] += step * (slopes[o, a] - top) / slopes[o, n_actions]
                _project(trial[o], floor)
        if gap < _GAP or step < _GAP**2:
            break
        trial_value, trial_slopes = assess(model, discount, trial)
        if trial_value > value:
            policy, value, slopes, step = trial, trial_value, trial_slopes, 2 * step
        else:
            step /= 4
    return value, policy
