"""Hum, coloured noise and unequal channels: a linear map that makes the background white.

Its output is a convolution model again, with the same events and longer filters.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import solveh_banded

from latent_tensor.models.convolution.circulant import crop, norms, unit
from latent_tensor.models.convolution.signals import Signals, runs

MOST_LAGS = 16  # they notch out a hum and a few harmonics
_STEPS_PER_LAG = 32  # of a signal, which loses a step for each lag
_STRETCH, _QUIET_SHARE, _MOST_STRETCHES = 32, 0.2, 128
_ROWS_PER_UNKNOWN, _PASSES = 16, 3
_COLOURED = 0.1  # the least fall in the log of the noise's power that is worth a second fit
_FLOOR = 1e-4  # of the background's power, so that no band or channel is raised without bound
_ROUNDING = 1e-6  # of float32, in signals that peak near 1
_CENTRAL = 1e-3  # the share of a filter's energy that may be lost to keep it central


@dataclass(frozen=True)
class Colour:
    """A filter in time, and a (channels, channels) mixing."""

    taps: np.ndarray
    mixing: np.ndarray

    @classmethod
    def white(cls, n_channels: int) -> Self:
        return cls(np.ones(1), np.eye(n_channels))

    @property
    def n_lags(self) -> int:
        return len(self.taps) - 1

    @property
    def is_white(self) -> bool:
        return not self.n_lags and np.array_equal(self.taps * self.mixing, np.eye(len(self.mixing)))

    def of_signals(self, signals: Signals) -> Signals:
        """Moved back by half the lags, so that events keep their times. Both ends become zero.

        The number of lags must be even.
        """
        lags, lengths = self.n_lags, signals.lengths
        steps = signals.values[signals.rows]
        steps = np.stack([np.convolve(x, self.taps) for x in self.mixing.T @ steps.T], axis=1)
        steps = steps[lags // 2 : len(steps) - lags // 2]
        ends, cut = lengths.cumsum(), np.minimum(lengths, lags // 2)
        steps[runs(ends - lengths, cut)] = steps[runs(ends - cut, cut)] = 0
        return Signals.pack(steps, lengths, signals.filter_length + lags)

    def of_filters(self, filters: np.ndarray) -> np.ndarray:
        """Longer by the lags, and not of unit norm."""
        padded = np.pad(filters @ self.mixing, [(0, 0), (self.n_lags,) * 2, (0, 0)])
        return sliding_window_view(padded, len(self.taps), axis=1) @ self.taps[::-1]

    def gains(self, filters: np.ndarray) -> np.ndarray:
        return norms(self.of_filters(filters))

    def undo(self, filters: np.ndarray) -> np.ndarray:
        """The least-squares inverse of `of_filters`."""
        return self._unfiltered(filters) @ np.linalg.inv(self.mixing)

    def undo_shifted(self, filters: np.ndarray) -> np.ndarray:
        """As `undo`, of unit norm, and for each filter at the shift that loses least of it."""
        shifts, length = np.arange(-self.n_lags, self.n_lags + 1), filters.shape[1]
        moved = [crop(filters, np.full(len(filters), shift), length) for shift in shifts]
        kept = np.array([(self._sides(x) * self._unfiltered(x)).sum(axis=(1, 2)) for x in moved])
        best = (kept - _CENTRAL * abs(shifts[:, None])).argmax(axis=0)
        return unit(self.undo(crop(filters, shifts[best], length)))

    def _sides(self, filters: np.ndarray) -> np.ndarray:
        return sliding_window_view(filters, len(self.taps), axis=1) @ self.taps

    def _unfiltered(self, filters: np.ndarray) -> np.ndarray:
        sides = self._sides(filters)
        lagged = np.correlate(self.taps, self.taps, "full")[self.n_lags :][: sides.shape[1]]
        bands = lagged[:, None].repeat(sides.shape[1], 1)
        solved = solveh_banded(bands, np.hstack(list(sides)), lower=True)
        return np.stack(np.hsplit(solved, len(filters)))


def background_colour(signals: Signals, faint: float) -> Colour | None:
    """The predictor of the quietest stretches, unless they are white, or deviate by under `faint`.

    Events are sparse and the background is everywhere, so even a regular train of events is not
    taken for hum. The map has determinant 1, so errors before and after it can be compared.
    """
    n_channels, size = signals.n_channels, _STRETCH
    lags = 2 * min(MOST_LAGS // 2, signals.n_steps // len(signals.lengths) // _STEPS_PER_LAG // 2)
    counts = (signals.lengths - lags).clip(0) // size
    firsts = np.repeat(signals.starts, counts) + size * runs(0 * counts, counts)
    n_quiet = int(_QUIET_SHARE * len(firsts))
    if n_quiet * size < _ROWS_PER_UNKNOWN * (lags + 1):
        return None
    stretches = sliding_window_view(signals.values, size + lags, axis=0)
    stretches = stretches[firsts + signals.filter_length // 2]  # (stretches, channels, steps)
    stretches -= np.einsum("sct->sc", stretches)[:, :, None] / (size + lags)
    errors, colour, most = stretches, None, max(_MOST_STRETCHES, n_channels)
    for _ in range(_PASSES):
        if colour:
            errors = colour.mixing.T @ (
                sliding_window_view(stretches, lags + 1, axis=2) @ colour.taps[::-1]
            )
        quiet = np.sort(np.argsort(np.einsum("sct,sct->s", errors, errors))[:n_quiet])
        colour = _predictor(stretches[quiet[:: -(-n_quiet // most)]].astype(float), lags, faint)
        if not colour:
            break
    return colour


def _predictor(stretches: np.ndarray, lags: int, faint: float) -> Colour | None:
    """Least squares over (stretches, channels, steps), with one filter for all channels."""
    n_channels = stretches.shape[1]
    windows = sliding_window_view(stretches.transpose(1, 0, 2), lags + 1, axis=2)[..., ::-1]
    rows = windows.reshape(-1, lags + 1)
    gram = rows.T @ rows / len(rows)
    if not (power := gram[0, 0]) > max(faint, _ROUNDING) ** 2:
        return None
    taps = np.linalg.solve(gram + _FLOOR * power * np.eye(lags + 1), np.eye(lags + 1)[0])
    errors = (rows @ (taps := taps / taps[0])).reshape(n_channels, -1)
    n_rows = errors.shape[1]
    covariance = errors @ errors.T / n_rows
    if n_rows < _ROWS_PER_UNKNOWN * n_channels:
        covariance = np.diag(covariance.diagonal())
    spectrum, axes = np.linalg.eigh(covariance + _FLOOR * power * np.eye(n_channels))
    left = np.exp(np.log(spectrum).mean())
    if np.log(power / left) < _COLOURED + 2 * lags / len(rows):
        return None
    return Colour(taps, (axes * np.sqrt(left / spectrum)) @ axes.T)
