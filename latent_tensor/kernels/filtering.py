"""Filtering and smoothing, exact on a sequence of any length.

Rows of states are float64, padded to whole lanes. Sequence i is steps bounds[i] to bounds[i + 1],
and `symbols` are rows of the emissions.
"""

import math

import numpy as np
from numba.extending import register_jitable

from latent_tensor.kernels.lanes import LANES, add, load, pick, store, total, zeros
from latent_tensor.kernels.runtime import kernel

Model = tuple[np.ndarray, np.ndarray, np.ndarray]  # (width,), (states, width), (symbols, width)
_LEAST_MASS, _LEAST_DIVISOR = 1e-20, 1e-300
_FAINT = 1e-150  # a belief that could underflow in one more step


@kernel
def filter_states(
    symbols: np.ndarray, bounds: np.ndarray, model: Model, beliefs: np.ndarray, scores: np.ndarray
) -> None:
    """Each sequence's log-likelihood and, unless `beliefs` is empty, p(state | steps so far).

    A belief that underflows is lost for good where no other state leads to it, though later steps
    might have revived it. Such a sequence scores NaN, and is one for `infer_in_logs`.
    """
    start, transitions, emissions = model
    (n_states, width), mass = transitions.shape, np.ones(LANES)
    joint, earlier = np.empty(width), np.empty(width)
    n_watched = n_states if transitions[:, :n_states].min() < math.sqrt(_FAINT) else 0
    for sequence in range(len(scores)):
        score, mass[0] = 0.0, 1.0
        for t in range(bounds[sequence], bounds[sequence + 1]):
            n_ways, masses = n_states if t > bounds[sequence] else 0, zeros(joint, 0)
            for i in range(0, width, LANES):
                store(earlier, 0, i, load(joint, 0, i))
            for column in range(0, width, LANES):
                sums = zeros(joint, 0) if n_ways else load(start, 0, column)
                for i in range(n_ways):
                    sums = add(sums, pick(earlier, i) * load(transitions, i * width, column))
                sums = sums * load(emissions, symbols[t] * width, column)
                store(joint, 0, column, sums)
                masses = add(masses, sums)
            store(mass, 0, 0, total(masses))
            for i in range(n_watched):
                if 0 < joint[i] < _FAINT:
                    mass[0] = math.nan
            if not mass[0] > 0:
                break
            if mass[0] < _LEAST_MASS:  # seldom, so that no step waits for a division
                for i in range(n_states):
                    joint[i] /= mass[0]
                score, mass[0] = score + math.log(mass[0]), 1.0
            if len(beliefs):
                scale = 1 / mass[0]
                for i in range(n_states):
                    beliefs[t, i] = joint[i] * scale
        scores[sequence] = score + math.log(mass[0])


@kernel
def infer_in_logs(symbols: np.ndarray, logs: Model, beliefs: np.ndarray, smoothed: bool) -> float:
    """One sequence's log-likelihood and, unless `beliefs` is empty, its log-beliefs. Slow."""
    start, transitions, emissions = logs
    n_states, score = len(transitions), 0.0
    ahead, joint = start.copy(), np.empty(n_states)
    for t in range(len(symbols)):
        mass = -math.inf
        for i in range(n_states):
            joint[i] = ahead[i] + emissions[symbols[t], i]
            mass, ahead[i] = _log_sum(mass, joint[i]), -math.inf
        if mass == -math.inf:
            return mass
        score += mass
        for i in range(n_states):
            if len(beliefs):
                beliefs[t, i] = joint[i] - mass
            for j in range(n_states):
                ahead[j] = _log_sum(ahead[j], joint[i] - mass + transitions[i, j])
    for t in range(len(beliefs) - 2 if smoothed else -1, -1, -1):
        joint[:] = -math.inf
        for j in range(n_states):
            mass = -math.inf
            for i in range(n_states):
                mass = _log_sum(mass, beliefs[t, i] + transitions[i, j])
            for i in range(n_states if mass > -math.inf else 0):
                joint[i] = _log_sum(joint[i], transitions[i, j] + beliefs[t + 1, j] - mass)
        for i in range(n_states):
            beliefs[t, i] += joint[i]
    return score


@register_jitable
def _log_sum(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b))) if abs(a - b) < 40 else max(a, b)


@kernel
def smooth_states(
    bounds: np.ndarray, transitions: np.ndarray, transposes: np.ndarray, beliefs: np.ndarray
) -> None:
    """Turn filtered beliefs, (steps, states), into p(state | the whole sequence)."""
    n_states, width = transitions.shape
    gains, factors = np.empty(width), np.empty(width)
    for sequence in range(len(bounds) - 1):
        for t in range(bounds[sequence + 1] - 2, bounds[sequence] - 1, -1):
            for column in range(0, width, LANES):
                sums = zeros(gains, 0)
                for i in range(n_states):
                    row = load(transitions, i * width, column)
                    sums = add(sums, pick(beliefs, t * n_states + i) * row)
                store(gains, 0, column, sums)
            for i in range(n_states):
                gains[i] = beliefs[t + 1, i] / max(gains[i], _LEAST_DIVISOR)
            for column in range(0, width, LANES):
                sums = zeros(gains, 0)
                for i in range(n_states):
                    sums = add(sums, pick(gains, i) * load(transposes, i * width, column))
                store(factors, 0, column, sums)
            for i in range(n_states):
                beliefs[t, i] *= factors[i]
