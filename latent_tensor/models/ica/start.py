"""The moment estimator: power steps on the cumulants of whitened samples."""

from collections.abc import Callable

import numpy as np

from latent_tensor.decompose.symmetric.orthogonal import iterate
from latent_tensor.models.ica.cumulants import Cumulant
from latent_tensor.models.ica.likelihood import Separation
from latent_tensor.models.panels import Panels
from latent_tensor.tensors import Projected

# The most power steps, and the move that ends them: for a start, and for a result.
START, FINAL = (20, 0.1), (200, 1e-3)
# Among g Gaussian directions, a search reaches evidence of up to the first plus g times the second.
_CHANCE, _CHANCE_PER_SOURCE = 15, 5


def by_moments(
    panels: Panels,
    steps: tuple[int, float],
    rng: np.random.Generator,
    on_pass: Callable[[], object],
) -> Separation:
    """The orthogonal components of the fourth cumulant, and of the third where that is silent."""
    fourth = Cumulant(panels, 4, on_pass)
    kurtoses, vectors = iterate(fourth, rng.standard_normal((panels.size,) * 2), *steps)
    if fourth.n_passes <= steps[0] and leave_saddles(panels, vectors):
        kurtoses, vectors = iterate(fourth, vectors, *steps)
    evidence, last, n_passes = panels.n_samples * kurtoses**2 / 24, fourth, fourth.n_passes
    if (count := count_gaussian(evidence)) > 1:
        third, flat = Cumulant(panels, 3, on_pass), vectors[:, -count:]
        skews, turn = iterate(Projected(third, flat), np.eye(count), steps[0], FINAL[1])
        found, n_passes = panels.n_samples * skews**2 / 6, n_passes + third.n_passes
        if count_gaussian(found) < count:
            vectors[:, -count:], evidence[-count:], last = flat @ turn, found, third
    return Separation(vectors.T, evidence, n_passes, last.n_passes <= steps[0])


def leave_saddles(panels: Panels, vectors: np.ndarray) -> bool:
    """Turn pairs of columns by 45° where that clearly raises their kurtosis. Whether any were.

    Power steps nearly stand still at an even mixture of two sources, and with scores that adapt to
    it, that can be a maximum of the likelihood.
    """
    squares = np.square(panels.sources(vectors.T))
    variances = squares.mean(axis=1)
    pairs = squares @ squares.T / panels.n_samples - np.outer(variances, variances)
    own = (pairs.diagonal() - 2 * variances**2)[:, None]
    gains = np.triu(abs(own + own.T + 6 * pairs) / 2 - abs(own) - abs(own.T), 1)
    turned: set[int] = set()
    for i, j in np.argwhere(gains > (24 * _CHANCE / panels.n_samples) ** 0.5):
        if not turned & {i, j}:
            vectors[:, [i, j]] = vectors[:, [i, j]] @ [[1, 1], [1, -1]] / 2**0.5
            turned |= {i, j}
    return bool(turned)


def count_gaussian(evidence: np.ndarray) -> int:
    """The most sources that could all be Gaussian."""
    counts = np.arange(1, len(evidence) + 1)
    return int((counts * (np.sort(evidence) < _CHANCE + _CHANCE_PER_SOURCE * counts)).max())
