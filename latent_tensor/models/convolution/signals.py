"""Signals of unequal length, end to end in one array."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

_PIECE = 32  # filter lengths in each piece of a sample


@dataclass(frozen=True)
class Signals:
    """Each signal between zeros, so that no window crosses two.

    The window at position `starts[i] + t` is `values[position : position + filter_length]`, and
    has step t of signal i at its centre, `filter_length // 2`.

    Attributes:
        values: (rows, channels), float32.
        lengths: (signals,).
    """

    values: np.ndarray
    lengths: np.ndarray
    filter_length: int

    @classmethod
    def pack(cls, steps: np.ndarray, lengths: np.ndarray, filter_length: int) -> Self:
        """From the (steps, channels) of all signals, one after another."""
        lengths = np.asarray(lengths, np.int64)
        shape = len(steps) + len(lengths) * (filter_length - 1), steps.shape[1]
        packed = cls(np.zeros(shape, np.float32), lengths, filter_length)
        packed.values[packed.rows] = steps
        return packed

    @cached_property
    def starts(self) -> np.ndarray:
        sizes = self.lengths + self.filter_length - 1
        return np.cumsum(sizes) - sizes

    @cached_property
    def rows(self) -> np.ndarray | slice:
        """Where the steps lie in `values`."""
        centre = self.filter_length // 2
        if len(self.lengths) == 1:
            return slice(centre, centre + self.n_steps)
        return runs(self.starts + centre, self.lengths)

    @cached_property
    def gaps(self) -> np.ndarray:
        """Where the zeros lie."""
        offsets, centre = np.arange(self.filter_length - 1), self.filter_length // 2
        return (
            self.starts[:, None] + offsets + self.lengths[:, None] * (offsets >= centre)
        ).ravel()

    @property
    def n_steps(self) -> int:
        return int(self.lengths.sum())

    def copy(self) -> Self:
        return replace(self, values=self.values.copy())

    def sample(self, n_steps: int) -> Self:
        """Evenly spread pieces, of about so many steps in all."""
        if self.n_steps <= n_steps:
            return self
        signal, first, stop = self.pieces(_PIECE * max(self.filter_length, 32))
        chosen = np.linspace(0, len(first) - 1, -(-len(first) * n_steps // self.n_steps), dtype=int)
        lengths = (stop - first)[chosen]
        rows = runs((self.starts[signal] + first)[chosen] + self.filter_length // 2, lengths)
        return self.pack(self.values[rows], lengths, self.filter_length)

    def pieces(self, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Cut each signal evenly into pieces of at most so many steps: signal, first step, stop."""
        counts = -(-self.lengths // most)
        signal, number = np.repeat(np.arange(len(counts)), counts), runs(0 * counts, counts)
        length, count = self.lengths[signal], counts[signal]
        return signal, number * length // count, (number + 1) * length // count


def runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges with these starts and lengths, joined."""
    return np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
