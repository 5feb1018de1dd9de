"""CPU kernels that sort, search and group the entries of a sparse tensor.

`indices` is (entries, order) int64, and rows are compared as words are in a dictionary.
"""

import numpy as np

from latent_tensor.kernels.lanes import prefetch
from latent_tensor.kernels.runtime import kernel

_AHEAD = 16  # entries between asking for a cache line and needing it


@kernel
def compare_rows(left: np.ndarray, i: int, right: np.ndarray, j: int) -> int:
    """Negative, zero or positive as left[i] is before, at or after right[j], on right's modes."""
    for mode in range(right.shape[1]):
        difference = left[np.uint64(i), mode] - right[np.uint64(j), mode]
        if difference:
            return difference
    return 0


@kernel
def is_sorted(indices: np.ndarray) -> bool:
    """Whether no row is before the one above it."""
    entry = 1
    while entry < len(indices) and compare_rows(indices, entry - 1, indices, entry) <= 0:
        entry += 1
    return entry >= len(indices)


@kernel
def pack_keys(
    indices: np.ndarray, entries: np.ndarray, fields: np.ndarray, keys: np.ndarray
) -> None:
    """Add bits of indices[entries] to `keys`. A field is a mode, a shift, a mask and a place."""
    for position in range(len(entries)):
        entry, key = np.uint64(entries[position]), keys[position] | position
        for f in range(len(fields)):
            index = indices[entry, np.uint64(fields[f, 0])]
            key |= ((index >> fields[f, 1]) & fields[f, 2]) << fields[f, 3]
        keys[position] = key


@kernel
def gather_sums(
    indices: np.ndarray, values: np.ndarray, order: np.ndarray, rows: np.ndarray, sums: np.ndarray
) -> int:
    """Copy entries in an order that sorts them, adding equal ones. Returns how many are left."""
    n_rows, width = 0, indices.shape[1]
    for position in range(len(order)):
        entry, soon = np.uint64(order[position]), order[min(position + _AHEAD, len(order) - 1)]
        prefetch(indices, soon * width, (0, width - 1))
        prefetch(values, soon, 0)
        differs = n_rows == 0
        for mode in range(width):
            rows[np.uint64(n_rows), mode] = index = indices[entry, mode]
            differs |= index != rows[np.uint64(max(n_rows - 1, 0)), mode]
        if differs:
            sums[np.uint64(n_rows)] = values[entry]
            n_rows += 1
        else:
            sums[np.uint64(n_rows - 1)] += values[entry]
    return n_rows


@kernel
def find_runs(indices: np.ndarray, prefixes: np.ndarray, runs: np.ndarray) -> None:
    """runs[j] ← the start and stop of the rows that begin with prefixes[j]. Both are sorted."""
    start = 0
    for j in range(len(prefixes)):
        low = start
        for side in range(2):
            high, step = low, 1  # gallop, since the next answer is near the last
            while high < len(indices) and compare_rows(indices, high, prefixes, j) < side:
                low, high, step = high + 1, min(high + step, len(indices)), 2 * step
            while low < high:
                middle = (low + high) // 2
                if compare_rows(indices, middle, prefixes, j) < side:
                    low = middle + 1
                else:
                    high = middle
            runs[j, side] = low
        start = runs[j, 0]


@kernel
def group_entries(
    indices: np.ndarray,
    values: np.ndarray,
    mode: int,
    starts: np.ndarray,
    others: np.ndarray,
    grouped: np.ndarray,
) -> None:
    """A stable counting sort by one mode. `starts` comes as zeros, two more than the slices."""
    column = np.uint64(mode)
    for entry in range(len(values)):
        starts[np.uint64(indices[entry, column] + 2)] += 1
    for index in range(2, len(starts)):
        starts[index] += starts[index - 1]
    for entry in range(len(values)):
        cursor = np.uint64(indices[entry, column] + 1)
        place = np.uint64(starts[cursor])
        starts[cursor] += 1
        prefetch(grouped, place, _AHEAD)
        prefetch(others, np.int64(place) * others.shape[1], _AHEAD * others.shape[1])
        grouped[place] = values[entry]
        for m in range(others.shape[1]):
            others[place, m] = indices[entry, np.uint64(m + (m >= mode))]
