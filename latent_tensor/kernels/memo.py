"""CPU kernels that number the distinct points of a grid in a hash table, and list them.

Pair b · len(left) + a is the point [left[a], right[b]]. Its key is two words, and is the sum of
its halves' keys. `table` has a power of two of places, each −1 or the number of a row of `keys`.
"""

import numpy as np

from latent_tensor.kernels.lanes import prefetch
from latent_tensor.kernels.runtime import kernel

_AHEAD = 12  # pairs between asking for a cache line and needing it


@kernel
def _home(table: np.ndarray, word: int) -> int:
    return (((word ^ (word >> 32)) * 0x2545F4914F6CDD1D) >> 32) & (len(table) - 1)


@kernel
def fill_table(table: np.ndarray, keys: np.ndarray) -> None:
    """Enter distinct keys in an empty table."""
    for number in range(len(keys)):
        prefetch(table, _home(table, keys[min(number + _AHEAD, len(keys) - 1), 0]), 0)
        place = _home(table, keys[number, 0])
        while table[place] >= 0:
            place = (place + 1) & (len(table) - 1)
        table[place] = number


@kernel
def number_pairs(
    left: np.ndarray, right: np.ndarray, table: np.ndarray, keys: np.ndarray, n_known: int
) -> tuple[np.ndarray, np.ndarray]:
    """From the halves' keys, the number of each pair, and which pairs were new to the table."""
    numbers = np.empty(len(left) * len(right), np.int64)
    fresh, count = np.empty_like(numbers), n_known
    for b in range(len(right)):
        for a in range(len(left)):
            prefetch(table, _home(table, left[min(a + _AHEAD, len(left) - 1), 0] + right[b, 0]), 0)
            first, second = left[a, 0] + right[b, 0], left[a, 1] + right[b, 1]
            place = _home(table, first)
            while table[place] >= 0:
                if keys[table[place], 0] == first and keys[table[place], 1] == second:
                    break
                place = (place + 1) & (len(table) - 1)
            if table[place] < 0:
                table[place], keys[count, 0], keys[count, 1] = count, first, second
                fresh[count - n_known] = b * len(left) + a
                count += 1
            numbers[b * len(left) + a] = table[place]
    return numbers, fresh[: count - n_known]


@kernel
def list_pairs(left: np.ndarray, right: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The points with these numbers."""
    points = np.empty((len(pairs), left.shape[1] + right.shape[1]), np.int64)
    split = np.uint64(left.shape[1])
    for p in range(len(pairs)):
        b, a = divmod(np.uint64(pairs[p]), np.uint64(len(left)))
        for m in range(split):
            points[p, m] = left[a, m]
        for m in range(np.uint64(right.shape[1])):
            points[p, split + m] = right[b, m]
    return points
