"""Paths of states: the likeliest, and random ones. Arrays are laid out as in `filtering`."""

import math

import numpy as np
from numba.extending import register_jitable

from latent_tensor.kernels.filtering import Model
from latent_tensor.kernels.lanes import LANES, add, larger, load, pick, store
from latent_tensor.kernels.runtime import kernel

_HELD, _MEETING = 2048, 128  # steps of Viterbi's maxima in the cache, and those searched back


@kernel
def best_paths(
    symbols: np.ndarray, bounds: np.ndarray, logs: Model, paths: np.ndarray, scores: np.ndarray
) -> None:
    """The likeliest states, and their log-probability together with the symbols.

    Only the maxima are kept, which vectorises; the way back finds the one choice that it needs.
    Once the ways back from all states meet, the path up to there is settled and its rows are free.
    """
    start, transitions, emissions = logs
    n_states, width = transitions.shape
    ends = np.empty(n_states, np.int64)
    for sequence in range(len(scores)):
        first, last = bounds[sequence], bounds[sequence + 1] - 1
        best, scores[sequence] = np.empty((last + 1 - first, width)), 0.0
        for t in range(first, last + 1):
            row = t - first
            for column in range(0, width, LANES):
                most = load(start, 0, column)
                for i in range(n_states if row else 0):
                    before = pick(best, (row - 1) * width + i)
                    way = add(before, load(transitions, i * width, column))
                    most = larger(most, way) if i else way
                shown = load(emissions, symbols[t] * width, column)
                store(best, row * width, column, add(most, shown))
            if t < last and (row + 1) % _HELD:
                continue
            state, settled = np.argmax(best[row, :n_states]), row
            scores[sequence] = best[row, state]
            for i in range(n_states):
                ends[i] = i if t < last and best[row, i] > -math.inf else state
            while ends.min() < ends.max() and settled > row - _MEETING:
                settled -= 1
                for i in range(n_states):
                    ends[i] = _came_from(best, settled, transitions, ends[i])
            if ends.min() == ends.max():
                paths[first + settled] = state = ends[0]
                for back in range(settled - 1, -1, -1):
                    paths[first + back] = state = _came_from(best, back, transitions, state)
                for at in range(0, (row + 1 - settled) * width, LANES):
                    store(best, 0, at, load(best, settled * width, at))
                first += settled


@register_jitable(_nrt=False, forceinline=True)
def _came_from(best: np.ndarray, row: int, transitions: np.ndarray, state: int) -> int:
    at, column = np.uint64(row), np.uint64(state)
    chosen, highest = 0, -math.inf
    for i in range(len(transitions)):
        value = best[at, np.uint64(i)] + transitions[np.uint64(i), column]
        chosen, highest = i if value > highest else chosen, max(value, highest)
    return chosen


@kernel
def draw_paths(
    bounds: np.ndarray,
    transitions: np.ndarray,
    beliefs: np.ndarray,
    draws: np.ndarray,
    paths: np.ndarray,
) -> None:
    """States from p(path | sequence), backwards through filtered beliefs, by uniform draws."""
    n_states = len(transitions)
    sums = np.empty(n_states)
    for sequence in range(len(bounds) - 1):
        state = -1
        for t in range(bounds[sequence + 1] - 1, bounds[sequence] - 1, -1):
            mass = 0.0
            for i in range(n_states):
                mass += beliefs[t, i] * (transitions[i, state] if state >= 0 else 1.0)
                sums[i] = mass
            state, mark = 0, draws[t] * mass
            for i in range(n_states - 1):
                state += sums[i] <= mark
            paths[t] = state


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
