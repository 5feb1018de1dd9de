"""Gross outliers: samples far out that spoil the sources of all the others."""

import numpy as np

from latent_tensor.models.ica.densities import fit_quantiles, log_densities
from latent_tensor.models.ica.panels import Panels

# A far sample's |z|² is so many times that which this share of the samples stays below.
_FAR, _BULK = 8, 0.9
_PROBED = 4096  # samples that give that quantile
# In nats: a gain for each source and sample that matters; and the total that chance reaches.
_GAIN, _CHANCE, _CHANCE_PER_PAIR = 0.002, 20, 2


def find_far(panels: Panels) -> np.ndarray:
    """The positions of far samples, if they outweigh all others in the fourth moment."""
    squares, n_samples, size = panels.squares, panels.n_samples, panels.size
    probed = np.sort(squares[:: 1 + n_samples // _PROBED])
    far = np.flatnonzero(squares > max(_FAR * probed[int(_BULK * len(probed))], _FAR * size / 2))
    # A sample inflates the covariance that measures it, which hides it where there are few.
    unmasked = squares[far] / np.maximum(1 - squares[far] / n_samples, 1 / n_samples)
    return far if unmasked @ unmasked > n_samples * size * (size + 2) else far[:0]


def is_better(unmixing: np.ndarray, other: np.ndarray, panels: Panels) -> bool:
    """Whether the first makes the samples likelier, by more than fitting it to them would."""
    size, count = panels.size, panels.n_samples
    margin = _GAIN * size + (_CHANCE + _CHANCE_PER_PAIR * size**2) / count
    return bool(_likelihood(unmixing, panels) > _likelihood(other, panels) + margin)


def _likelihood(unmixing: np.ndarray, panels: Panels) -> float:
    rows = unmixing / (np.linalg.norm(unmixing, axis=1, keepdims=True) + np.finfo(float).tiny)
    sources = panels.sources(rows)
    return log_densities(sources.T, *fit_quantiles(sources)).mean() + np.linalg.slogdet(rows)[1]
