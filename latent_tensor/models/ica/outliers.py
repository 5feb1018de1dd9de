"""Gross outliers: samples far out that spoil the sources of all the others."""

from collections.abc import Callable

import numpy as np

from latent_tensor.models.ica.densities import fit_quantiles, log_densities
from latent_tensor.models.ica.likelihood import maximise
from latent_tensor.models.panels import Panels

# A far sample's |z|² is so many times that which this share of the samples stays below.
_FAR, _BULK = 8, 0.9
_PROBED = 8192  # samples that give that quantile, or a likelihood
_PASSES = 6  # of the climb that tests the sources
_SINGULAR = 1e4  # a condition number at which some sources are the same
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


def is_spoilt(unmixing: np.ndarray, clean: Panels, on_pass: Callable[[], object]) -> bool:
    """Whether a short climb makes the clean samples likelier, by more than chance allows."""
    size = clean.size
    unmixing = unmixing / (np.linalg.norm(unmixing, axis=1, keepdims=True) + np.finfo(float).tiny)
    if np.linalg.cond(unmixing) > _SINGULAR:
        return True
    climbed = maximise(clean, clean, unmixing, on_pass, _PASSES).unmixing
    margin = _GAIN * size + (_CHANCE + _CHANCE_PER_PAIR * size**2) / clean.n_samples
    return _likelihood(climbed, clean) > _likelihood(unmixing, clean) + margin


def _likelihood(unmixing: np.ndarray, panels: Panels) -> float:
    sources = panels.sources(unmixing)
    densities = log_densities(
        sources.T[:: 1 + panels.n_samples // _PROBED], *fit_quantiles(sources)
    )
    return float(densities.mean() + np.linalg.slogdet(unmixing)[1])
