"""Where the kernels add each entry of a moment."""

import math
from functools import lru_cache

import numpy as np

_MAX_REMEMBERED = 2**16  # cells of an array that is quicker to fill than its tables are to make


class Layout:
    """Entry (i, j, …) lies at places[0, i] + places[1, j] + … among `cells` numbers.

    A symmetric tensor is packed as its entries with i ≤ j ≤ …, a 6th of all at order 3 and a 24th
    at order 4. Any other is in C order.
    """

    def __init__(self, shape: tuple[int, ...], is_packed: bool) -> None:
        self.shape, self.is_packed = shape, is_packed
        if is_packed:
            self.places = _packed_places(shape[0], len(shape))
            self.cells = int(self.places[-1, -1])
        else:
            strides = np.array([[math.prod(shape[mode + 1 :])] for mode in range(len(shape))])
            self.places, self.cells = strides * np.arange(max(shape)), math.prod(shape)

    def unpack(self, sums: np.ndarray) -> np.ndarray:
        """The whole array."""
        if not self.is_packed:
            return sums.reshape(self.shape)
        make = _remembered_tables if math.prod(self.shape) <= _MAX_REMEMBERED else _tables
        for table in make(self.shape[0], len(self.shape)):
            sums = sums.take(table, axis=0)
        return sums


@lru_cache(16)
def _packed_places(size: int, order: int) -> np.ndarray:
    places = [np.arange(size + 1)]
    for _ in range(order - 1):
        places.append(places[-1].cumsum())
    return np.array(places)


def _tables(size: int, order: int) -> list[np.ndarray]:
    """Where some packed indices go when one more joins them, from the most indices down."""
    places, indices = _packed_places(size, order), np.arange(size)
    tables = [indices[None]]
    for mode in range(1, order):
        last = np.repeat(indices, np.diff(places[mode - 1]))
        positions = np.arange(len(last))
        table = tables[-1][positions - places[mode - 1, last]]
        table += places[mode, last, None]
        np.add(positions[:, None], places[mode, :size], out=table, where=indices >= last[:, None])
        tables.append(table)
    return tables[:0:-1]


_remembered_tables = lru_cache(16)(_tables)
