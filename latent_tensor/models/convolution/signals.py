"""Signals of unequal length, end to end in one array."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

_MARGIN = 3  # filter lengths that a block codes beyond its own steps, to agree with its neighbours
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

    @cached_property
    def n_steps(self) -> int:
        return int(self.lengths.sum())

    @property
    def n_channels(self) -> int:
        return self.values.shape[1]

    def copy(self) -> Self:
        """With values of its own. It shares the layout, which is then worked out only once."""
        twin = copy.copy(self)
        vars(twin).update(values=self.values.copy(), gaps=self.gaps, starts=self.starts)
        return twin

    def sample(self, n_steps: int) -> Self:
        """Evenly spread pieces, of about so many steps in all."""
        if self.n_steps <= n_steps:
            return self
        signal, first, stop = self.pieces(_PIECE * max(self.filter_length, 32))
        chosen = np.linspace(0, len(first) - 1, -(-len(first) * n_steps // self.n_steps), dtype=int)
        lengths = (stop - first)[chosen]
        rows = runs((self.starts[signal] + first)[chosen] + self.filter_length // 2, lengths)
        return self.pack(self.values[rows], lengths, self.filter_length)

    def around(self, rows: np.ndarray, radius: int) -> Self:
        """The steps within `radius` of these rows of `values`, each unbroken run as a signal."""
        near = np.zeros(len(self.values), bool)
        near[(rows[:, None] + np.arange(-radius, radius)).clip(0, len(near) - 1)] = True
        near[self.gaps] = False
        edges = np.flatnonzero(np.diff(near, prepend=False, append=False))
        return self.pack(self.values[near], edges[1::2] - edges[::2], self.filter_length)

    def joined(self, other: Self) -> Self:
        values, lengths = np.vstack([self.values, other.values]), [self.lengths, other.lengths]
        return replace(self, values=values, lengths=np.concatenate(lengths))

    def blocks(self, size: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Groups of about so many positions: the (n, 2) ranges that each owns, and codes."""
        if len(self.lengths) == 1 and self.n_steps <= size:
            return [(whole := np.array([[0, self.n_steps]]), whole)]
        signal, first, stop = self.pieces(size)
        starts, lengths = self.starts[signal, None], self.lengths[signal, None]
        own = starts + np.stack([first, stop], axis=1)
        margins = _MARGIN * self.filter_length * np.array([-1, 1])
        coded = (own + margins).clip(starts, starts + lengths)
        # Whole signals share a block; a piece of a longer one has its own.
        alone = lengths[:, 0] > size
        cuts = np.flatnonzero((np.diff(starts[:, 0] // size) > 0) | alone[1:] | alone[:-1]) + 1
        return list(zip(np.split(own, cuts), np.split(coded, cuts), strict=True))

    def pieces(self, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Cut each signal evenly into pieces of at most so many steps: signal, first step, stop."""
        counts = -(-self.lengths // most)
        signal, number = np.repeat(np.arange(len(counts)), counts), runs(0 * counts, counts)
        length, count = self.lengths[signal], counts[signal]
        return signal, number * length // count, (number + 1) * length // count


def runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges with these starts and lengths, joined."""
    return np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
