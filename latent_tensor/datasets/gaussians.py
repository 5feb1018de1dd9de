"""Samples from a mixture of Gaussians."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors.format import check_cells

_WEIGHT_RATIO = 10  # of the heaviest component to the lightest


@dataclass(frozen=True, repr=False)
class PlantedGaussians:
    """Samples, and the truth behind them.

    Attributes:
        data: (samples, features).
        labels: (samples,), the component of each.
        weights: (components,).
        means: (components, features).
        covariances: (components,) if spherical, (components, features) if diagonal, and else
            (components, features, features).
    """

    data: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    def __repr__(self) -> str:
        return f"<PlantedGaussians: {len(self.means)} components, data of shape {self.data.shape}>"


def make_gaussians(
    n_samples: int = 2000,
    n_features: int = 10,
    n_components: int = 5,
    *,
    separation: float = 2.0,
    covariance_type: str = "spherical",
    variation: float = 0.0,
    weights: Any = None,
    random_state: Any = 0,
) -> PlantedGaussians:
    """Draw from Gaussians with random means. They do not depend on how many samples are drawn.

    Args:
        separation: The deviation of each coordinate of the means.
        covariance_type: "spherical", "diag" or "full", whose axes are turned at random.
        variation: The deviation of the logarithms of the variances. At 0 the noise is N(0, I).
        weights: The components' relative sizes. By default they fall geometrically, tenfold in all.
    """
    n, d = as_count(n_samples, "n_samples"), as_count(n_features, "n_features")
    k, rng = as_count(n_components, "n_components"), as_generator(random_state)
    if covariance_type not in ("spherical", "diag", "full"):
        raise ValueError(
            f"covariance_type must be 'spherical', 'diag' or 'full', not {covariance_type!r:.40}."
        )
    check_cells((max(n, k * d if covariance_type == "full" else k), d), "The data")
    weights = np.geomspace(_WEIGHT_RATIO, 1, k) if weights is None else np.asarray(weights, float)
    if weights.shape != (k,) or not np.all((weights > 0) & (weights < np.inf)):
        raise ValueError(f"weights must be {k} positive numbers, one for each component.")
    weights = weights / weights.sum()
    means = rng.normal(0, as_tolerance(separation, "separation"), (k, d))
    shape = k if covariance_type == "spherical" else (k, d)
    covariances = rng.lognormal(0, as_tolerance(variation, "variation"), shape)
    axes = np.linalg.qr(rng.standard_normal((k, d, d)))[0] if covariance_type == "full" else None
    labels = rng.choice(k, n, p=weights)
    data = rng.standard_normal((n, d)) * np.sqrt(covariances).reshape(k, -1)[labels]
    if axes is not None:
        for component, turn in enumerate(axes):
            data[labels == component] @= turn.T
        covariances = axes * covariances[:, None] @ axes.swapaxes(1, 2)
    return PlantedGaussians(data + means[labels], labels, weights, means, covariances)
