"""The scaled forward-backward pass, for chains whose transitions an action chooses at each step.

States lie along the lanes, in float64 rows padded with zeros. One sequence is a chain of dependent
products, so `GROUP` of them advance together. Those that end early go on with blank steps, which
emit nothing and weigh nothing.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from latent_tensor.kernels.lanes import LANES, add, larger, load, pick, store, total, zeros
from latent_tensor.kernels.runtime import kernel

GROUP = 4
_LEAST = 1e-150  # the probability of an impossible step, and the least product before a logarithm
_BATCH = 128  # steps whose transitions are counted while they are in the cache
# Counting references to arrays in each call, which threads share, would outlast the arithmetic.
_inlined = register_jitable(_nrt=False, forceinline=True)


@kernel
def count_expected(
    steps: tuple[np.ndarray, np.ndarray],
    pieces: np.ndarray,
    weights: np.ndarray,
    tables: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    n_states: int,
    sums: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> float:
    """The weighted log-likelihood of the pieces. Their expected counts are added to `sums`.

    Args:
        steps: The symbol of each step, -1 for a blank, and the action that leads into it. Actions
            are not read if there is only one.
        pieces: Rows of (first step, length, row of the starts), by falling length, in whole groups.
        tables: Starts, (kinds, width); transitions, (actions, width, width); their transposes; and
            emissions, (1 + symbols, width), whose first row, of ones, serves blanks.
        sums: For the starts, transitions and emissions. The first two lack a factor, which is the
            probability itself. If they are empty, nothing is counted.
    """
    (symbols, actions), (starts, transitions, transposes, emissions) = steps, tables
    width, most = starts.shape[1], pieces[0, 1] * GROUP
    (begun, moved, emitted), is_plain = sums, len(transitions) == 1
    beliefs, evidence = _aligned(most * width), _aligned(most * width)
    scales, shares = _aligned(most * LANES), np.empty(most)
    rows, matrices = np.empty(most, np.int64), np.zeros(most, np.int64)
    score = 0.0
    for group in range(0, len(pieces), GROUP):
        size = pieces[group, 1] * GROUP
        for k in range(GROUP):
            first, length = pieces[group + k, 0], pieces[group + k, 1]
            for t in range(size // GROUP):
                at, is_real = t * GROUP + k, t < length
                rows[at] = (symbols[first + t] + 1) * width if is_real else 0
                shares[at] = weights[group + k] if is_real else 0.0
                if not is_plain:
                    matrices[at] = actions[first + t] * width * width if is_real else 0
            matrices[k] = pieces[group + k, 2] * width
        layout = rows[:size], matrices, shares, n_states
        _forward(layout, starts, transitions, emissions, beliefs, scales)
        if len(begun):
            _backward(layout, transposes, emissions, beliefs, scales, evidence, emitted)
            _count_moves(layout, beliefs, evidence, begun, moved)
        for k in range(GROUP):
            product = 1.0
            for t in range(pieces[group + k, 1]):
                product *= scales[(t * GROUP + k) * LANES]
                if not _LEAST < product < 1 / _LEAST:
                    score, product = score - weights[group + k] * math.log(product), 1.0
            score -= weights[group + k] * math.log(product)
    return score


@kernel
def _aligned(size: int) -> np.ndarray:
    raw = np.empty(size + LANES)
    return raw[-(np.int64(raw.ctypes.data) // 8) % LANES :]


@_inlined
def _spaced(first: int, gap: int) -> tuple[int, int, int, int]:
    return first, first + gap, first + 2 * gap, first + 3 * gap


@_inlined
def _four(array: np.ndarray, first: int) -> tuple[int, int, int, int]:
    at = np.uint64(first)
    return array[at], array[at + np.uint8(1)], array[at + np.uint8(2)], array[at + np.uint8(3)]


@_inlined
def _times(vectors: np.ndarray, at: int, table: np.ndarray, which: Any, n: int, column: int) -> Any:
    """Lanes of each of a group's vectors times its matrix."""
    width, sums = table.shape[2], zeros(table, which)
    if len(table) == 1:
        for i in range(n):
            sums = add(sums, pick(vectors, _spaced(at + i, width)) * load(table, i * width, column))
    else:
        for i in range(n):
            row = load(table, which, i * width + column)
            sums = add(sums, pick(vectors, _spaced(at + i, width)) * row)
    return sums


@_inlined
def _forward(
    layout: Any,
    starts: np.ndarray,
    transitions: np.ndarray,
    emissions: np.ndarray,
    beliefs: np.ndarray,
    scales: np.ndarray,
) -> None:
    """p(state | steps so far), and 1 / p(step | earlier steps) in every lane."""
    (rows, matrices, _, n_states), width = layout, starts.shape[1]
    scales[0] = _LEAST
    least, one = pick(scales, 0), pick(emissions, 0)
    for at in range(0, len(rows), GROUP):
        here, seen, which = _spaced(at * width, width), _four(rows, at), _four(matrices, at)
        mass = zeros(beliefs, here)
        for column in range(0, width, LANES):
            if at:
                ahead = _times(beliefs, (at - GROUP) * width, transitions, which, n_states, column)
            else:
                ahead = load(starts, which, column)
            joint = ahead * load(emissions, seen, column)
            store(beliefs, here, column, joint)
            mass = add(mass, joint)
        scale = one / larger(total(mass), least)
        store(scales, _spaced(at * LANES, LANES), 0, scale)
        for column in range(0, width, LANES):
            store(beliefs, here, column, load(beliefs, here, column) * scale)


@_inlined
def _backward(
    layout: Any,
    transposes: np.ndarray,
    emissions: np.ndarray,
    beliefs: np.ndarray,
    scales: np.ndarray,
    evidence: np.ndarray,
    emitted: np.ndarray,
) -> None:
    """Count emissions, and give weight · p(this step and later | state) / p(them | earlier)."""
    (rows, matrices, shares, n_states), width = layout, emissions.shape[1]
    last, weight = len(rows) - GROUP, pick(shares, (0, 1, 2, 3))
    for at in range(last, -1, -GROUP):
        here, seen = _spaced(at * width, width), _four(rows, at)
        scale, which = (
            load(scales, _spaced(at * LANES, LANES), 0),
            _four(matrices, min(at + GROUP, last)),
        )
        for column in range(0, width, LANES):
            later = weight
            if at < last:
                later = _times(evidence, (at + GROUP) * width, transposes, which, n_states, column)
            store(evidence, here, column, later * (load(emissions, seen, column) * scale))
            posterior = later * load(beliefs, here, column)
            for k in range(GROUP):  # one at a time, as two may have the same symbol
                store(emitted, seen[k], column, add(load(emitted, seen[k], column), posterior[k]))


@_inlined
def _count_moves(
    layout: Any, beliefs: np.ndarray, evidence: np.ndarray, begun: np.ndarray, moved: np.ndarray
) -> None:
    """Add each step's evidence to its start, or times the belief before it to its action."""
    (rows, matrices, shares, n_states), width = layout, begun.shape[1]
    for k in range(GROUP):
        for column in range(0, width, LANES):
            more = load(evidence, k * width, column)
            store(begun, matrices[k], column, add(load(begun, matrices[k], column), more))
    if len(moved) > 1:
        for at in range(GROUP, len(rows)):
            for column in range(0, width if shares[at] else 0, LANES):
                after = load(evidence, at * width, column)
                for i in range(n_states):
                    row, more = matrices[at] + i * width, pick(beliefs, (at - GROUP) * width + i)
                    store(moved, row, column, add(load(moved, row, column), more * after))
        return
    for batch in range(GROUP, len(rows), _BATCH):
        for i in range(0, n_states, LANES):
            low, high = _spaced(i * width, width), _spaced((i + 4) * width, width)
            for column in range(0, width, LANES):
                lows, highs = load(moved, low, column), load(moved, high, column)
                for at in range(batch, min(batch + _BATCH, len(rows))):
                    if shares[np.uint64(at)]:
                        after, before = load(evidence, at * width, column), (at - GROUP) * width + i
                        lows = add(lows, pick(beliefs, _spaced(before, 1)) * after)
                        highs = add(highs, pick(beliefs, _spaced(before + 4, 1)) * after)
                store(moved, low, column, lows)
                store(moved, high, column, highs)
