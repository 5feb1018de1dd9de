"""Filtering, smoothing, Viterbi and sampling, each exact on a sequence of any length.

Rows of states are float64, padded to whole lanes. Sequence i is steps bounds[i] to bounds[i + 1],
and `symbols` are rows of the emissions.
"""

import math

import numpy as np

from latent_tensor.kernels.lanes import LANES, add, larger, load, pick, store, zeros
from latent_tensor.kernels.runtime import kernel

Model = tuple[np.ndarray, np.ndarray, np.ndarray]  # (width,), (states, width), (symbols, width)
_LEAST_PRODUCT, _LEAST_DIVISOR = 1e-20, 1e-300


@kernel
def filter_states(
    symbols: np.ndarray, bounds: np.ndarray, model: Model, beliefs: np.ndarray, scores: np.ndarray
) -> None:
    """Each sequence's log-likelihood and, unless `beliefs` is empty, p(state | steps so far)."""
    start, transitions, emissions = model
    (n_states, width), joint = transitions.shape, np.empty(len(start))
    ahead = np.empty(width)
    for sequence in range(len(scores)):
        score, product = 0.0, 1.0
        for i in range(width):
            ahead[i] = start[i]
        for t in range(bounds[sequence], bounds[sequence + 1]):
            mass = 0.0
            for i in range(n_states):
                joint[i] = ahead[i] * emissions[symbols[t], i]
                mass += joint[i]
            product *= mass
            if product < _LEAST_PRODUCT:
                score, product = score + math.log(product), 1.0
            if mass == 0:
                break
            for i in range(n_states):
                joint[i] /= mass
            for i in range(n_states if len(beliefs) else 0):
                beliefs[t, i] = joint[i]
            for column in range(0, width, LANES):
                sums = zeros(ahead, 0)
                for i in range(n_states):
                    sums = add(sums, pick(joint, i) * load(transitions, i * width, column))
                store(ahead, 0, column, sums)
        scores[sequence] = score + math.log(product)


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


@kernel
def best_paths(
    symbols: np.ndarray, bounds: np.ndarray, logs: Model, paths: np.ndarray, scores: np.ndarray
) -> None:
    """The likeliest states, and their log-probability together with the symbols.

    Only the maxima are kept, which vectorises; the way back finds the one choice that it needs.
    """
    start, transitions, emissions = logs
    n_states, width = transitions.shape
    for sequence in range(len(scores)):
        first, length = bounds[sequence], bounds[sequence + 1] - bounds[sequence]
        best, scores[sequence] = np.empty((length, width)), 0.0
        for t in range(length):
            for column in range(0, width, LANES):
                most = load(start, 0, column)
                for i in range(n_states if t else 0):
                    way = add(pick(best, (t - 1) * width + i), load(transitions, i * width, column))
                    most = larger(most, way) if i else way
                shown = load(emissions, symbols[first + t] * width, column)
                store(best, t * width, column, add(most, shown))
        state = -1
        for t in range(length - 1, -1, -1):
            chosen, highest = 0, -math.inf
            for i in range(n_states):
                value = best[t, i] + (transitions[i, state] if state >= 0 else 0.0)
                if value > highest:
                    chosen, highest = i, value
            if state < 0:
                scores[sequence] = highest
            paths[first + t] = state = chosen


@kernel
def walk(cumulative: np.ndarray, bounds: np.ndarray, draws: np.ndarray, states: np.ndarray) -> None:
    """States from uniform draws. Rows of `cumulative` end at 1; its last is for the start."""
    for sequence in range(len(bounds) - 1):
        row = len(cumulative) - 1
        for t in range(bounds[sequence], bounds[sequence + 1]):
            state = 0
            for i in range(cumulative.shape[1] - 1):
                state += cumulative[row, i] <= draws[t]
            states[t] = row = state
