"""Products with all shifts of (filters, length, channels) arrays, by FFT.

Padding to twice the length makes each circulant product the exact linear one.
"""

from functools import cached_property

import numpy as np
from scipy import fft

_SOLVER_STEPS, _SOLVED = 12, 1e-2  # a step inside an outer iteration need not be exact
_TAPER = 2e-3  # the share of a filter's energy that may be lost to keep it central


class Frames:
    """The spectra of overlapping frames of a signal, for products with all its windows.

    Values by position have the shape (size, filters, frames): position = frame × hop + row. The
    rows from `hop` on are zero.
    """

    def __init__(self, values: np.ndarray, length: int) -> None:
        self.length, self.size = length, frame_size(length)
        self.hop = self.size - length + 1
        n_frames = max(1, -(-(len(values) - length + 1) // self.hop))
        padded = np.zeros((n_frames * self.hop + length - 1, values.shape[1]), np.float32)
        padded[: len(values)] = values
        row, column = padded.strides
        shape, strides = (self.size, values.shape[1], n_frames), (row, column, self.hop * row)
        self.spectra = fft.rfft(np.ndarray(shape, np.float32, padded, strides=strides), axis=0)

    def responses(self, spectra: np.ndarray) -> np.ndarray:
        """Each window's product with the filters whose `filter_spectra` these are."""
        products = spectra @ self.spectra if spectra.shape[2] > 1 else spectra * self.spectra
        responses = fft.irfft(products, self.size, axis=0)
        responses[self.hop :] = 0
        return responses

    def weighted_windows(self, weights: np.ndarray) -> np.ndarray:
        """Σ weight × window for each filter: the transpose of `responses`."""
        spectra = (fft.rfft(weights, axis=0) @ self._adjoint).conj()
        return fft.irfft(spectra, self.size, axis=0)[: self.length].transpose(1, 0, 2)

    @cached_property
    def _adjoint(self) -> np.ndarray:
        return self.spectra.conj().mT


def frame_size(length: int) -> int:
    return 1 << (4 * length).bit_length()


def filter_spectra(filters: np.ndarray) -> np.ndarray:
    """(frequencies, filters, channels), conjugate."""
    turned = np.ascontiguousarray(filters.transpose(1, 0, 2), np.float32)
    return fft.rfft(turned, frame_size(filters.shape[1]), axis=0).conj()


def overlaps(filters: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[length − 1 + s, l, m] is the product of filter l with `others[m]` placed s steps later."""
    length = filters.shape[1]
    size = fft.next_fast_len(2 * length - 1, real=True)
    one, other = (fft.rfft(x.transpose(1, 0, 2), size, axis=0) for x in (filters, others))
    products = fft.irfft(one @ other.conj().transpose(0, 2, 1), size, axis=0)
    return products[np.arange(1 - length, length)]


def likenesses(filters: np.ndarray) -> np.ndarray:
    """The greatest |cosine| over the shifts of each pair of unit filters; zero on the diagonal."""
    single = filters.astype(np.float32)
    parts = np.array_split(
        single, min(len(single), 1 + single[:, :, 0].size * len(single) // 2**20)
    )
    found = np.concatenate([abs(overlaps(part, single)).max(axis=0) for part in parts])
    np.fill_diagonal(found, 0)
    return found.clip(max=1)


class ShiftSystem:
    """The map from filters f to Σₘ Σₛ table[length − 1 + s, l, m] × (fₘ placed s steps later)."""

    def __init__(self, table: np.ndarray) -> None:
        self.length = (len(table) + 1) // 2
        self.size = fft.next_fast_len(len(table), real=True)
        self.spectra = fft.rfft(table, self.size, axis=0)
        self.diagonal = table[self.length - 1].diagonal()[:, None, None]

    def __matmul__(self, filters: np.ndarray) -> np.ndarray:
        spectra = self.spectra @ fft.rfft(filters.transpose(1, 0, 2), self.size, axis=0)
        images = fft.irfft(spectra, self.size, axis=0)[self.length - 1 : 2 * self.length - 1]
        return images.transpose(1, 0, 2)

    def solve(self, sides: np.ndarray) -> np.ndarray:
        """By a few conjugate gradients, which leave alone what the system hardly determines."""
        scale = 1 / np.where(self.diagonal > 0, self.diagonal, np.inf)
        solution, left, direction = np.zeros_like(sides), sides, scale * sides
        first = size = np.vdot(left, direction)
        for _ in range(_SOLVER_STEPS):
            image = self @ direction
            if (curvature := np.vdot(direction, image)) <= 0:
                break
            solution, left = (
                solution + size / curvature * direction,
                left - size / curvature * image,
            )
            before, size = size, np.vdot(left, scale * left)
            if size <= _SOLVED * first:
                break
            direction = scale * left + size / before * direction
        return solution


def norms(filters: np.ndarray) -> np.ndarray:
    return np.sqrt((filters**2).sum(axis=(1, 2)))


def unit(filters: np.ndarray) -> np.ndarray:
    return filters / norms(filters).clip(np.finfo(float).tiny)[:, None, None]


def best_starts(filters: np.ndarray, length: int) -> np.ndarray:
    """Where the `length` steps start that hold most of each filter, as centrally as may be."""
    taper = 1 - _TAPER * ((2 * np.arange(length) + 1) / length - 1) ** 2
    return np.array([np.correlate(each, taper).argmax() for each in (filters**2).sum(axis=2)])


def crop(filters: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """`length` steps of each filter from its start on, with zeros where it has none."""
    steps = starts[:, None] + np.arange(length)
    inside = (steps >= 0) & (steps < filters.shape[1])
    return filters[np.arange(len(filters))[:, None], steps * inside] * inside[:, :, None]
