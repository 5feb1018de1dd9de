"""The sketch of an outer product is the circular convolution of its vectors' count sketches."""

import math
from collections.abc import Sequence

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.hashing import spread
from latent_tensor.sketching.hashes import BATCH, Hashes, central_mean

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


def correlate(
    hashes: Hashes,
    conjugate: np.ndarray,
    factors: Sequence[np.ndarray],
    modes: Sequence[int],
    device: Cpu,
) -> np.ndarray:
    """The mean over `modes` of the contraction that leaves the mode open, as in `Contractible`.

    `conjugate` is that of the table's real FFT. Several modes share their forward transforms.
    """
    from scipy import fft

    needed = [m for m in range(len(factors)) if any(m != mode for mode in modes)]
    n_vectors = factors[needed[0] if needed else 0].shape[1]
    estimates = np.zeros((hashes.n_repetitions, n_vectors, hashes.shape[modes[0]]))

    def estimate(task: tuple[int, slice]) -> None:
        row, batch = task
        spectra = {m: _spectra(hashes, row, m, factors[m].T[batch]) for m in needed}
        for mode in modes:
            others = (spectrum for m, spectrum in spectra.items() if m != mode)
            product = next(others, 1) * conjugate[row]
            for spectrum in others:
                product *= spectrum
            # Conjugating the table, not the many vectors, leaves the correlation reversed.
            reverse = fft.irfft(product, hashes.length, overwrite_x=True)
            found = reverse.take(-hashes.buckets[mode][row], axis=-1)
            estimates[row, batch] += found * hashes.signs[mode][row]

    batches = _batches(n_vectors, hashes.length)
    device.workers.map(estimate, [(r, b) for r in range(len(estimates)) for b in batches])
    return np.ascontiguousarray(central_mean(estimates).T) / len(modes)


def transform_cost(hashes: Hashes) -> float:
    """A measure of the time that `convolve` takes for a term: points times their logarithm."""
    return hashes.n_repetitions * len(hashes.shape) * hashes.length * math.log2(2 * hashes.length)


def _batches(n_vectors: int, length: int) -> list[slice]:
    step = max(_LEAST_VECTORS, BATCH // length)
    return [slice(start, start + step) for start in range(0, n_vectors, step)]


def _spectra(hashes: Hashes, row: int, mode: int, vectors: np.ndarray) -> np.ndarray:
    from scipy import fft

    sketches = np.empty((len(vectors), hashes.length))
    vectors = np.array(vectors, float, order="C")
    spread(hashes.buckets[mode][row], hashes.signs[mode][row], vectors, sketches)
    return fft.rfft(sketches)
