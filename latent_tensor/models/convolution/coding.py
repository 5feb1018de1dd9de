"""Sparse activations for given filters."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from latent_tensor.kernels.pursuit import add_events, pursue, subtract_drift
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.convolution.circulant import Frames, filter_spectra, overlaps
from latent_tensor.models.convolution.signals import Signals

_BLOCK_CELLS, _LEAST_BLOCK = 2**16, 64  # a block stays in cache, and holds so many filter lengths
_MARGIN = 3  # filter lengths that a block codes beyond its own steps, to agree with its neighbours
_KNOT_LENGTHS, _LEAST_KNOT = 4, 64  # filter lengths, and steps, between knots of the drift
_ROUNDS = 3


@dataclass(frozen=True)
class Events:
    """The non-zero activations, in order of their cells: position × filters + filter."""

    cells: np.ndarray
    amplitudes: np.ndarray

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0, np.float32))

    def places(self, signals: Signals, n_filters: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each event's signal, the step at its centre, and its filter."""
        positions, kinds = np.divmod(self.cells, n_filters)
        signal = np.searchsorted(signals.starts, positions, "right") - 1
        return signal, positions - signals.starts[signal], kinds

    def add_to(self, values: np.ndarray, filters: np.ndarray) -> np.ndarray:
        flat = np.ascontiguousarray(filters.reshape(len(filters), -1), np.float32)
        add_events(self.cells, self.amplitudes, flat, values)
        return values


def encode(
    signals: Signals, filters: np.ndarray, threshold: float, workers: Workers
) -> tuple[Events, Signals]:
    """The events over `threshold` for unit filters, and the signals less their drift."""
    signals, events = signals.copy(), Events.none()
    for _ in range(_ROUNDS):
        left = residual(signals, filters, events)
        events, _ = improve(left, filters, events, threshold, workers)
    residual(signals, filters, events)
    return events, signals


def knot_spacing(filter_length: int) -> int:
    return max(_KNOT_LENGTHS * filter_length, _LEAST_KNOT)


def residual(signals: Signals, filters: np.ndarray, events: Events) -> Signals:
    """What the events leave. Its drift is taken from it, and in place from `signals`.

    It is zero between signals, so that an event may reach past an end at no cost.
    """
    values, length = events.add_to(signals.values.copy(), -filters), signals.filter_length
    values[signals.gaps] = 0
    first = signals.starts + length // 2
    subtract_drift(values, signals.values, first, signals.lengths, knot_spacing(length))
    return replace(signals, values=values)


def improve(
    left: Signals, filters: np.ndarray, events: Events, threshold: float, workers: Workers
) -> tuple[Events, float]:
    """Better events than those which left this residual, and the new residual's noise level.

    That is the root mean square of its products with the filters.
    """
    n_filters, length, _ = filters.shape
    spectra, table = filter_spectra(filters), overlaps(filters, filters).transpose(1, 0, 2)
    table = np.ascontiguousarray(table, np.float32).reshape(n_filters, -1)
    size = max(_BLOCK_CELLS // n_filters, _LEAST_BLOCK * length)
    signal, first, stop = left.pieces(size)
    starts, lengths, margin = left.starts[signal], left.lengths[signal], _MARGIN * length
    own = np.stack([starts + first, starts + stop], axis=1)
    coded = (own + np.array([-margin, margin])).clip(starts[:, None], (starts + lengths)[:, None])
    # Whole signals share a block; a piece of a longer one has its own.
    alone = lengths > size
    cuts = np.flatnonzero((np.diff(starts // size) > 0) | alone[1:] | alone[:-1]) + 1

    def code(pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        start, end = coded[pieces[0], 0], coded[pieces[-1], 1]
        responses = Frames(left.values[start : end + length - 1], length).responses(spectra)
        responses = responses.transpose(1, 0, 2).ravel()
        codes, offset = np.zeros_like(responses), start * n_filters
        known = slice(*np.searchsorted(events.cells, [offset, end * n_filters]))
        codes[events.cells[known] - offset] = events.amplitudes[known]
        pursue(responses, codes, table, threshold, (coded[pieces] - start) * n_filters)
        spans = (own[pieces] - start) * n_filters
        cells = np.flatnonzero(codes[spans[0, 0] : spans[-1, 1]] != 0) + spans[0, 0]
        squares = np.add.reduceat(responses[: spans[-1, 1]] ** 2, spans.ravel()[:-1])[::2]
        return cells + offset, codes[cells], float(squares.sum())

    cells, amplitudes, squares = zip(
        *workers.map(code, np.split(np.arange(len(own)), cuts)), strict=True
    )
    noise = (sum(squares) / (left.n_steps * n_filters)) ** 0.5
    return Events(np.concatenate(cells), np.concatenate(amplitudes)), noise
