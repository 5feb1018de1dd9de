"""Sort, search and group a list of entries, whose indices are checked (entries, order) int64."""

from typing import Any, NamedTuple

import numpy as np

from latent_tensor.kernels.entries import (
    find_runs,
    gather_sums,
    group_entries,
    is_sorted,
    pack_keys,
)
from latent_tensor.kernels.runtime import read_only

_KEY_BITS = 63
MAX_ENTRIES = 2**31  # a sort key holds two numbers below this, and at least a bit of the index


class Slices(NamedTuple):
    """Entries grouped by one mode: index i has those from starts[i] to starts[i + 1].

    `others` is (entries, order − 1), and holds their indices in the other modes.
    """

    starts: np.ndarray
    others: np.ndarray
    values: np.ndarray


def group_by_mode(
    indices: np.ndarray, values: np.ndarray, mode: int, size: int, dtype: Any = np.int64
) -> Slices:
    """Group entries by a mode of `size` indices, keeping their order. `dtype` is for `others`."""
    starts, grouped = np.zeros(size + 2, np.int64), np.empty_like(values)
    others = np.empty((len(values), indices.shape[1] - 1), dtype)
    group_entries(read_only(indices), read_only(values), mode, starts, others, grouped)
    return Slices(starts[:-1], others, grouped)


def sum_entries(
    indices: np.ndarray, values: np.ndarray, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Sorted copies, with the values at equal indices added in the order given."""
    order = sort_order(indices, shape)
    rows, sums = np.empty_like(indices), np.empty_like(values)
    left = gather_sums(read_only(indices), read_only(values), order, rows, sums)
    if left < 0.75 * len(values):  # views would keep the whole arrays alive
        return rows[:left].copy(), sums[:left].copy()
    return rows[:left], sums[:left]


def locate(indices: np.ndarray, prefixes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """For each row of `prefixes`, the start and stop of the sorted entries that begin with it."""
    order = sort_order(prefixes, shape[: prefixes.shape[1]])
    found, runs = np.empty((2, len(prefixes), 2), np.int64)
    find_runs(read_only(indices), prefixes.take(order, axis=0), found)
    runs[order] = found
    return runs


def sort_order(indices: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The stable order of the rows, for any number of cells.

    NumPy sorts plain integers many times faster than it finds an order. So a key holds as many
    leading bits of a row as fit above its position, and only ties go on to the next bits.
    """
    widths = np.array([(size - 1).bit_length() for size in shape])
    order = entries = np.arange(len(indices))
    if is_sorted(read_only(indices)):
        return order
    places: Any = slice(None)
    groups, n_done = np.zeros(len(indices), np.int64), 0
    while len(entries) > 1:
        low = (len(entries) - 1).bit_length()
        high = _KEY_BITS - int(groups[-1]).bit_length()
        keys = np.left_shift(groups, high, out=groups)
        pack_keys(read_only(indices), entries, _fields(widths, n_done, high, low), keys)
        keys.sort()
        order[places] = entries.take(keys & (2**low - 1))
        n_done += high - low
        if n_done >= widths.sum():
            break
        keys >>= low
        follows = np.concatenate([[False], keys[1:] == keys[:-1], [False]])
        tied = np.flatnonzero(follows[:-1] | follows[1:])
        places = tied if isinstance(places, slice) else places[tied]
        entries, groups = order[places], np.cumsum(~follows[tied])
    return order


def _fields(widths: np.ndarray, n_done: int, high: int, low: int) -> np.ndarray:
    """For `pack_keys`: the bits of a row after the first `n_done`, placed from `high` to `low`."""
    ends = np.cumsum(widths) - n_done
    first, last = np.clip([ends - widths, ends], 0, high - low)
    fields = [np.arange(len(widths)), ends - last, (1 << (last - first)) - 1, high - last]
    return np.column_stack(fields)[first < last]
