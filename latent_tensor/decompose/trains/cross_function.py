"""A black-box function on a grid, asked in batches and never twice for one point."""

from collections.abc import Callable
from typing import Any

import numpy as np

from latent_tensor.kernels.memo import fill_table, list_pairs, number_pairs
from latent_tensor.tensors.format import as_real

_BATCH_INDICES = 2**20  # 8 MiB of points in one call
_FIRST_CAPACITY = 2**16


class BlackBox:
    """Remembers each value under a 128-bit hash of its point, so at any order in a few words.

    Attributes:
        words: (2, order) odd numbers. A point's key is words @ point, wrapping round.
        n_evaluations: How many points the function was given.
    """

    def __init__(self, function: Callable[[np.ndarray], Any], order: int) -> None:
        self.function, self.order, self.n_evaluations = function, order, 0
        self.words = np.random.default_rng(0).integers(-(2**63), 2**63, (2, order)) | 1
        self._keys, self._values = np.empty((0, 2), np.int64), np.empty(0)
        self._table = np.empty(0, np.int32)

    def at(self, points: np.ndarray) -> np.ndarray:
        """The values at (points, order) indices."""
        return self.pairs(points, np.empty((1, 0), np.int64))[0]

    def pairs(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """result[b, a] = f(left[a], right[b]), for leading and trailing indices."""
        left, right = np.array(left, order="C"), np.array(right, order="C")
        split, step = left.shape[1], max(1, _BATCH_INDICES // self.order)
        halves = left @ self.words[:, :split].T, right @ self.words[:, split:].T
        self._make_room(self.n_evaluations + len(left) * len(right))
        numbers, fresh = number_pairs(*halves, self._table, self._keys, self.n_evaluations)
        for first in range(0, len(fresh), step):
            batch = fresh[first : first + step]
            result = self.function(list_pairs(left, right, batch))
            values = _as_values(result, len(batch), self.order)
            if not np.isfinite(values).all():
                bad = np.isfinite(values).argmin()
                index = tuple(list_pairs(left, right, batch)[bad].tolist())
                raise ValueError(
                    f"The function gave {values[bad]} at the index {index}. It must be finite on "
                    "the whole grid."
                )
            self._values[self.n_evaluations :][: len(batch)] = values
            self.n_evaluations += len(batch)
        return self._values.take(numbers).reshape(len(right), len(left))

    def _make_room(self, n_points: int) -> None:
        if n_points <= len(self._values):
            return
        capacity, known = max(_FIRST_CAPACITY, 1 << n_points.bit_length()), self.n_evaluations
        keys, values = np.empty((capacity, 2), np.int64), np.empty(capacity)
        keys[:known], values[:known] = self._keys[:known], self._values[:known]
        self._keys, self._values, self._table = keys, values, np.full(2 * capacity, -1, np.int32)
        fill_table(self._table, keys[:known])


def _as_values(result: Any, n_points: int, order: int) -> np.ndarray:
    if result is None or np.shape(result) not in ((n_points,), (n_points, 1)):
        raise ValueError(
            f"The function was given indices of shape ({n_points}, {order}), a row for each point, "
            f"and must return {n_points} values; it returned "
            f"{None if result is None else f'shape {np.shape(result)}'}."
        )
    return as_real(result, "The function's result").reshape(n_points)
