"""The sketch of an outer product is the circular convolution of its vectors' count sketches."""

import math
from collections.abc import Sequence

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.hashing import spread
from latent_tensor.sketching.hashes import BATCH, Hashes

# The FFT gives each of a few vectors a lane of the processor's.
_LEAST_VECTORS = 4


def convolve(
    hashes: Hashes, views: Sequence[np.ndarray], weights: np.ndarray, device: Cpu
) -> np.ndarray:
    """The table of Σₙ weights[n] · views[0][n] ⊗ views[1][n] ⊗ …"""
    from scipy import fft

    def repetition(row: int) -> np.ndarray:
        total = np.zeros(hashes.length // 2 + 1, complex)
        for batch in _batches(len(weights), hashes.length):
            product = _spectra(hashes, row, 0, views[0][batch] * weights[batch, None])
            for mode in range(1, len(views)):
                product *= _spectra(hashes, row, mode, views[mode][batch])
            total += product.sum(axis=0)
        return fft.irfft(total, hashes.length)

    return np.array(device.workers.map(repetition, range(hashes.n_repetitions)))


class Spectrum:
    """A table's real FFT, for contractions. float32 is faster, and finer than their noise."""

    def __init__(self, table: np.ndarray, hashes: Hashes) -> None:
        self.hashes, self.scale = hashes, abs(table).max() or 1.0
        # Conjugating the table, not the many vectors, leaves each correlation reversed.
        self.conjugate = np.fft.rfft(table / self.scale).conj().astype(np.complex64)

    def contract(
        self, factors: Sequence[np.ndarray], modes: Sequence[int], device: Cpu
    ) -> np.ndarray:
        """The mean, over repetitions and `modes`, of the contraction that leaves that mode open.

        A median would not be linear in the vectors. Least squares then finds huge components that
        cancel and seem to fit, even with a trimmed or a clipped mean.
        """
        from scipy import fft

        hashes, needed = self.hashes, [m for m in range(len(factors)) if [m] != list(modes)]
        peaks = {m: abs(factors[m]).max(axis=0).astype(float) for m in needed}
        vectors = {m: (factors[m] / (peak + (peak == 0))).T for m, peak in peaks.items()}
        n_vectors = factors[needed[0] if needed else 0].shape[1]
        estimates = np.zeros((hashes.n_repetitions, n_vectors, hashes.shape[modes[0]]))

        def estimate(task: tuple[int, slice]) -> None:
            row, batch = task
            spectra = {
                m: _spectra(hashes, row, m, v[batch], np.float32) for m, v in vectors.items()
            }
            for mode in modes:
                others = (spectrum for m, spectrum in spectra.items() if m != mode)
                product = next(others, 1) * self.conjugate[row]
                for spectrum in others:
                    product *= spectrum
                reverse = fft.irfft(product, hashes.length)
                found = reverse.take(-hashes.buckets[mode][row], axis=-1)
                estimates[row, batch] += found * hashes.signs[mode][row]

        batches = _batches(n_vectors, hashes.length)
        device.workers.map(estimate, [(r, b) for r in range(len(estimates)) for b in batches])
        scale = math.prod((peaks[m] for m in needed if m != modes[0]), start=self.scale)
        return np.ascontiguousarray(estimates.mean(axis=0).T) * (scale / len(modes))


def transform_cost(hashes: Hashes) -> float:
    """A measure of the time that `convolve` takes for a term: points times their logarithm."""
    return hashes.n_repetitions * len(hashes.shape) * hashes.length * math.log2(2 * hashes.length)


def _batches(n_vectors: int, length: int) -> list[slice]:
    step = max(_LEAST_VECTORS, BATCH // length)
    return [slice(start, start + step) for start in range(0, n_vectors, step)]


def _spectra(
    hashes: Hashes, row: int, mode: int, vectors: np.ndarray, dtype: type = float
) -> np.ndarray:
    from scipy import fft

    sketches: np.ndarray = np.empty((len(vectors), hashes.length), dtype)
    vectors = np.array(vectors, float, order="C")
    spread(hashes.buckets[mode][row], hashes.signs[mode][row], vectors, sketches)
    return fft.rfft(sketches)
