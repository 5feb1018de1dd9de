"""Signals that are sums of a few filters at sparse times."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors.format import check_cells


@dataclass(frozen=True, repr=False)
class PlantedConvolutions:
    """Signals, and the truth behind them.

    Attributes:
        signals: A (steps, channels) array for each.
        filters: (filters, length, channels), of unit norm.
        activations: For each signal, (steps, filters). An event lies at its filter's centre.
    """

    signals: list[np.ndarray]
    filters: np.ndarray
    activations: list[sparse.csr_array]

    def __repr__(self) -> str:
        return f"<PlantedConvolutions: {len(self.signals)} signals, filters {self.filters.shape}>"


def make_convolutions(
    lengths: int | Sequence[int] = 20_000,
    n_filters: int = 3,
    filter_length: int = 32,
    n_channels: int = 1,
    *,
    overlap: float = 0.5,
    smoothness: float = 0.0,
    symmetric: bool = False,
    noise: float = 0.02,
    random_state: int | np.random.Generator | None = 0,
) -> PlantedConvolutions:
    """Draw one signal of each length, with amplitudes of 0.5 plus an exponential of mean 0.5.

    The filters do not depend on the lengths.

    Args:
        overlap: The mean number of events that cover a step.
        smoothness: The steps over which a filter's values are correlated. At 0 they are white.
        symmetric: Whether amplitudes take either sign, and so have no third cumulant.
        noise: The standard deviation of the white noise added.
    """
    from scipy.ndimage import gaussian_filter1d  # slow to import

    sizes = [as_count(n, "A length") for n in np.atleast_1d(np.asarray(lengths))]
    n_filters, n_channels = as_count(n_filters, "n_filters"), as_count(n_channels, "n_channels")
    length = as_count(filter_length, "filter_length")
    check_cells((sum(sizes) + n_filters * length, n_filters + n_channels), "The signals' array")
    rate, rng = as_tolerance(overlap, "overlap") / (n_filters * length), as_generator(random_state)
    filters = rng.standard_normal((n_filters, length, n_channels))
    if as_tolerance(smoothness, "smoothness"):
        taper = np.hanning(length + 2)[1:-1, None]
        filters = gaussian_filter1d(filters, smoothness, axis=1) * taper
    filters /= np.linalg.norm(filters, axis=(1, 2), keepdims=True)
    signals, activations = [], []
    for size in sizes:
        times, kinds = np.nonzero(rng.random((size, n_filters)) < rate)
        amplitudes = 0.5 + rng.exponential(0.5, len(times))
        if symmetric:
            amplitudes *= rng.choice([-1, 1], len(times))
        signal = as_tolerance(noise, "noise") * rng.standard_normal((size + length, n_channels))
        for lag in range(length):
            np.add.at(signal, times + lag, amplitudes[:, None] * filters[kinds, lag])
        signals.append(signal[length // 2 :][:size])
        activations.append(sparse.csr_array((amplitudes, (times, kinds)), (size, n_filters)))
    return PlantedConvolutions(signals, filters, activations)
