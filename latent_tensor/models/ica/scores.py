"""Each source's score function ψ = −(log p)′, fitted to its samples (Pham and Garat 1997).

ψ is a line plus a weighted sum of bends F′, where F = √((y − c)² + w²). Since E[f ψ] = E[f′] for
any f, the weights nearest to the true score solve a linear system, and no density is needed.
"""

from functools import cache

import numpy as np

from latent_tensor.kernels.sources import FUNCTIONS, sum_bases
from latent_tensor.models.panels import Panels

# The centre c and width w of each, for a source of unit variance: a broad bend, a sharp peak, and
# shoulders and edges on each side, which serve flat, skewed and two-peaked densities.
BENDS = np.array([[0, 1], [0, 0.15], [-0.8, 0.4], [0.8, 0.4], [-1.8, 0.5], [1.8, 0.5]], np.float32)
# Ridges, times the samples: for all bends, and for the broad one alone. Sharp bends are noisier.
_RIDGES = np.array([np.diag([0.3, 150, 20, 20, 10, 10, 0, 0]), np.diag([0.3, *[1e12] * 5, 0, 0])])
_LEAST_RIDGE = 1e-4 * np.eye(FUNCTIONS)  # keeps the score of a source with few values finite
# The information, times the samples, that the other bends add by chance. These figures were chosen
# on planted sources of 200 to 20,000 samples.
_CHANCE = 50


def fit_scores(panels: Panels, unmixing: np.ndarray) -> np.ndarray:
    """The weights (sources, bends). All but the broad bend count as far as they beat chance."""
    sums = panels.average(sum_bases, unmixing, len(unmixing), BENDS)
    gram, slopes = sums[:, :, :FUNCTIONS], sums[:, :, FUNCTIONS:]
    slopes[:, len(BENDS)] = 1
    ridges = _RIDGES[:, None] / panels.n_samples + _LEAST_RIDGE
    both = np.linalg.solve(gram + ridges, slopes)
    rich, plain = (both * slopes).sum(axis=2)
    weights, broad = both[:, :, : len(BENDS), 0]
    chance = _CHANCE / np.maximum((rich / plain - 1) * panels.n_samples, _CHANCE)
    return (weights + chance * (broad - weights)).astype(np.float32)


def departures(means: np.ndarray, n_samples: int) -> np.ndarray:
    """From each standardised source's mean of each F, a statistic that is χ² for a Gaussian."""
    expected, precision = _under_a_gaussian()
    return n_samples * ((means - expected) @ precision * (means - expected)).sum(axis=1)


@cache
def _under_a_gaussian() -> tuple[np.ndarray, np.ndarray]:
    """The mean of each F, and their inverse covariance once the mean and variance are fixed."""
    y = np.linspace(-8, 8, 801)
    masses = np.exp(-(y**2) / 2)
    functions = np.vstack([np.hypot(y - BENDS[:, :1], BENDS[:, 1:]), y, y**2])
    precision = np.linalg.inv(np.cov(functions, aweights=masses, bias=True))
    return np.average(functions[:-2], axis=1, weights=masses), precision[:-2, :-2]
