"""From whitened samples to an unmixing: power steps on the fourth cumulant, then the likelihood."""

from collections.abc import Callable

import numpy as np

from latent_tensor.decompose.symmetric.orthogonal import iterate
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.ica.likelihood import Separation
from latent_tensor.models.ica.panels import Kurtosis, Panels
from latent_tensor.models.ica.subspace import Subspace

# The most power steps, and the move that ends them: for a start, and for a result.
START, FINAL = (20, 0.1), (200, 1e-3)
# Power steps leave noise behind once there are a few samples for each pair of sources.
_LEAST_SAMPLES, _SAMPLES_PER_PAIR, _LONGEST_STRETCH = 4096, 10, 16
# Among g Gaussian directions, a search reaches evidence of up to the first plus g times the second.
_CHANCE, _CHANCE_PER_SOURCE = 25, 5


def lay_out(
    data: np.ndarray, space: Subspace, rng: np.random.Generator, device: Cpu
) -> tuple[Panels, Panels]:
    """All samples, whitened; and enough for the start and the scores, one from each stretch."""
    n_samples, matrix = len(data), space.whitening.matrix
    panels = Panels.of(data, space.mean, matrix, device)
    count = max(_LEAST_SAMPLES, _SAMPLES_PER_PAIR * panels.size**2, n_samples // _LONGEST_STRETCH)
    if 2 * count > n_samples:
        return panels, panels
    rows = np.arange(count) * n_samples // count + rng.integers(n_samples // count, size=count)
    return panels, Panels.of(data.take(rows, axis=0), space.mean, matrix, device)


def by_moments(
    panels: Panels,
    steps: tuple[int, float],
    rng: np.random.Generator,
    on_pass: Callable[[], object],
) -> Separation:
    """The orthogonal components of the fourth cumulant."""
    cumulant = Kurtosis(panels, on_pass)
    kurtoses, vectors = iterate(cumulant, rng.standard_normal((panels.size,) * 2), *steps)
    evidence = panels.n_samples * kurtoses**2 / 24
    return Separation(vectors.T, evidence, cumulant.n_passes, cumulant.n_passes <= steps[0])


def count_gaussian(evidence: np.ndarray) -> int:
    """The most sources that could all be Gaussian."""
    counts = np.arange(1, len(evidence) + 1)
    return int((counts * (np.sort(evidence) < _CHANCE + _CHANCE_PER_SOURCE * counts)).max())
