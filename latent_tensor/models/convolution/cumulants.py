"""The third and fourth cumulants of a signal's windows, whitened and kept implicit."""

import math

import numpy as np
from scipy.linalg import solve_toeplitz

from latent_tensor.kernels.threads import Workers
from latent_tensor.linalg import whiten
from latent_tensor.models.convolution.circulant import Frames, filter_spectra
from latent_tensor.models.convolution.colour import Colour
from latent_tensor.models.convolution.signals import Signals, runs

_BLOCK_STEPS = 3 * 2**13  # for one channel: threads lose on smaller blocks
_MOST_LAGS = 8  # of the whitening in time
_FLOOR = 0.1  # of the mean power, added before whitening so that noise is not raised to the signal


def whitened(signals: Signals, n_lags: int) -> tuple[np.ndarray, Colour]:
    """The values with unit variance and a flatter spectrum, and the map that gave them."""
    values = signals.values.astype(float)
    values -= values.sum(axis=0) / signals.n_steps
    values[signals.gaps] = 0
    covariance, identity = values.T @ values / signals.n_steps, np.eye(values.shape[1])
    channels = whiten(covariance + _FLOOR * covariance.diagonal().mean() * identity, len(identity))
    values = values @ channels.matrix
    n_lags = min(n_lags, _MOST_LAGS)
    lagged = np.array([np.vdot(values[i:], values[: len(values) - i]) for i in range(n_lags + 1)])
    lagged[0] *= 1 + _FLOOR
    taps = solve_toeplitz(lagged, np.eye(n_lags + 1)[0])
    filtered = taps[0] * values
    for lag in range(1, n_lags + 1):
        filtered[lag:] += taps[lag] * values[:-lag]
    filtered /= np.sqrt(np.vdot(filtered, filtered) / (signals.n_steps * len(identity)))
    return filtered.astype(np.float32), Colour(taps, channels.matrix)


class WindowCumulants:
    """Of the windows that lie within a signal. A signal shorter than they are gives one."""

    def __init__(self, values: np.ndarray, signals: Signals, width: int, workers: Workers) -> None:
        self.width, self._workers = width, workers
        counts = np.maximum(signals.lengths - width + 1, 1)
        first = signals.starts + signals.filter_length // 2
        first = (first + np.minimum(signals.lengths - width, 0) // 2).clip(0, len(values) - 1)
        self.positions = runs(first, counts)
        self.values = np.pad(values, [(0, width), (0, 0)])
        outside = np.ones(len(values), bool)
        outside[self.positions] = False
        self._blocks = []
        most = max(_BLOCK_STEPS // min(values.shape[1], 4), 32 * width)
        n_blocks = 1 if len(values) <= most else 2 * math.ceil(len(values) / most / 2)
        size = math.ceil(len(values) / n_blocks)
        for start in range(0, len(values), size):
            part = outside[start : start + size]
            frames = Frames(self.values[start : start + len(part) + width - 1], width)
            mask = np.append(part, np.ones(-len(part) % frames.hop, bool))
            self._blocks.append((frames, np.nonzero(mask.reshape(-1, frames.hop).T)))

    def along(self, filters: np.ndarray) -> np.ndarray:
        """T(I, f, f) and T(I, f, f, f) for each filter f: (2, filters, width, channels).

        Each block of windows gives the fourth cumulant its own variances, which saves a product.
        """
        spectra = filter_spectra(filters)

        def sums(block: tuple[Frames, tuple[np.ndarray, ...]]) -> np.ndarray:
            frames, (rows, columns) = block
            responses = frames.responses(spectra)
            responses[rows, :, columns] = 0
            n_windows = max(frames.hop * responses.shape[2] - len(rows), 1)
            squares = responses * responses
            third = frames.weighted_windows(squares)
            squares -= 3 * squares.sum(axis=0).sum(axis=1, keepdims=True) / n_windows
            squares *= responses
            return np.array([third, frames.weighted_windows(squares)], float)

        return np.sum(self._workers.map(sums, self._blocks), axis=0) / len(self.positions)
