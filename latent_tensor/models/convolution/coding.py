"""Sparse activations for given filters."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from latent_tensor.kernels.pursuit import add_events, pursue, subtract_drift
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.convolution.circulant import Frames, filter_spectra, overlaps
from latent_tensor.models.convolution.signals import Signals

_BLOCK_CELLS, _LEAST_BLOCK = 2**17, 64  # a block stays in cache, and holds so many filter lengths
_KNOT_LENGTHS, _LEAST_KNOT = 4, 64  # filter lengths, and steps, between knots of the drift
_FIRST_SHARE, _STEP, _MOST_RATIO = 3, 2.5, 1e4  # of the thresholds that lead down to the last


@dataclass(frozen=True)
class Events:
    """The non-zero activations, in order of their cells: position × filters + filter."""

    cells: np.ndarray
    amplitudes: np.ndarray

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0, np.float32))

    @property
    def usual_amplitude(self) -> float:
        """That of the events which hold the energy."""
        squares = self.amplitudes.astype(float) ** 2
        return math.sqrt(squares @ squares / squares.sum()) if squares.any() else 0.0

    def places(self, signals: Signals, n_filters: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each event's signal, the step at its centre, and its filter."""
        positions, kinds = np.divmod(self.cells, n_filters)
        signal = np.searchsorted(signals.starts, positions, "right") - 1
        return signal, positions - signals.starts[signal], kinds

    def unwhitened(self, signals: Signals, n_lags: int, gains: np.ndarray) -> "Events":
        """From the cells and units of filters that a whitening made longer, and scaled."""
        positions, kinds = np.divmod(self.cells, len(gains))
        starts = signals.starts + n_lags * np.arange(len(signals.starts))
        moves = (np.searchsorted(starts, positions, "right") - 1) * n_lags * len(gains)
        return Events(self.cells - moves, (self.amplitudes / gains[kinds]).astype(np.float32))

    def add_to(self, values: np.ndarray, filters: np.ndarray) -> np.ndarray:
        flat = np.ascontiguousarray(filters.reshape(len(filters), -1), np.float32)
        add_events(self.cells, self.amplitudes, flat, values)
        return values


def encode(
    signals: Signals, filters: np.ndarray, threshold: float, workers: Workers, amplitude: float = 0
) -> tuple[Events, Signals]:
    """The events over `threshold` for unit filters, and the signals less most of their drift.

    The threshold comes down in steps from near the usual `amplitude`. The drift then settles before
    small events can stand in for it.
    """
    signals, events, pursuit = signals.copy(), Events.none(), Pursuit(signals, filters, workers)
    ratio = min(max(amplitude / threshold / _FIRST_SHARE, _STEP), _MOST_RATIO)
    for cut in np.geomspace(ratio * threshold, threshold, 1 + math.ceil(math.log(ratio, _STEP))):
        events, _ = pursuit.improve(residual(signals, filters, events), events, cut)
    return events, signals


def knot_spacing(filter_length: int) -> int:
    return max(_KNOT_LENGTHS * filter_length, _LEAST_KNOT)


def residual(signals: Signals, filters: np.ndarray, events: Events) -> Signals:
    """What the events leave. Its drift is taken from it, and in place from `signals`.

    It is zero between signals, so that an event may reach past an end at no cost.
    """
    left, length = signals.copy(), signals.filter_length
    events.add_to(left.values, -filters)[signals.gaps] = 0
    first = signals.starts + length // 2
    subtract_drift(left.values, signals.values, first, signals.lengths, knot_spacing(length))
    return left


class Pursuit:
    """Codes residuals of signals of these lengths by these unit filters, block by block."""

    def __init__(self, signals: Signals, filters: np.ndarray, workers: Workers) -> None:
        self._n_filters, length, _ = filters.shape
        self._spectra, self._workers = filter_spectra(filters), workers
        table = overlaps(filters, filters).transpose(1, 0, 2)
        self._table = np.ascontiguousarray(table, np.float32).reshape(len(filters), -1)
        self._blocks = signals.blocks(max(_BLOCK_CELLS // len(filters), _LEAST_BLOCK * length))

    def improve(self, left: Signals, events: Events, threshold: float) -> tuple[Events, float]:
        """Better events than those which left this residual, and the new residual's noise level.

        That is the root mean square of its products with the filters.
        """
        n_filters, length = self._n_filters, left.filter_length

        def code(block: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray, float]:
            start, end = block[1][0, 0], block[1][-1, 1]
            own, coded = ((ranges - start) * n_filters for ranges in block)
            frames = Frames(left.values[start : end + length - 1], length)
            responses = frames.responses(self._spectra)[: frames.hop].transpose(2, 0, 1).ravel()
            codes, offset = np.zeros_like(responses), start * n_filters
            known = slice(*np.searchsorted(events.cells, [offset, end * n_filters]))
            codes[events.cells[known] - offset] = events.amplitudes[known]
            pursue(responses, codes, self._table, float(threshold), coded)
            cells = np.flatnonzero(codes[own[0, 0] : own[-1, 1]] != 0) + own[0, 0]
            squares = np.add.reduceat(responses[: own[-1, 1]] ** 2, own.ravel()[:-1])[::2]
            return cells + offset, codes[cells], float(squares.sum())

        cells, amplitudes, squares = zip(*self._workers.map(code, self._blocks), strict=True)
        noise = math.sqrt(sum(squares) / (left.n_steps * n_filters))
        return Events(np.concatenate(cells), np.concatenate(amplitudes)), noise
