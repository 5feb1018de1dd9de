"""Views that are independent given a latent class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors.format import check_cells


@dataclass(frozen=True, repr=False)
class PlantedViews:
    """Views, and the truth behind them.

    Attributes:
        views: Integer labels, (samples,), for each categorical view; then (samples, columns) for
            each continuous one.
        classes: (samples,).
        weights: (classes,), falling.
        means: For each view the probabilities of its labels, or its means, (classes, width).
    """

    views: list[np.ndarray]
    classes: np.ndarray
    weights: np.ndarray
    means: list[np.ndarray]

    def __repr__(self) -> str:
        sizes = f"{len(self.weights)} classes, {len(self.views)} views, {len(self.classes)} samples"
        return f"<PlantedViews: {sizes}>"


def make_views(
    n_samples: int = 5000,
    n_components: int = 4,
    *,
    n_labels: Sequence[int] = (10, 10, 10),
    n_columns: Sequence[int] = (),
    concentration: float = 0.5,
    separation: float = 1.0,
    random_state: int | np.random.Generator | None = 0,
) -> PlantedViews:
    """Draw samples of classes whose weights fall from 3 to 1. The truth ignores `n_samples`.

    Args:
        n_labels: The size of each categorical view.
        n_columns: The width of each continuous view, which has unit Gaussian noise.
        concentration: The Dirichlet parameter of a class's labels; small values set classes apart.
        separation: The standard deviation of the continuous views' means.
    """
    n_samples, k = as_count(n_samples, "n_samples"), as_count(n_components, "n_components")
    n_labels, n_columns = ([as_count(x, "A view's size") for x in y] for y in (n_labels, n_columns))
    if as_tolerance(concentration, "concentration") == 0:
        raise ValueError("concentration must be above 0.")
    check_cells((n_samples, len(n_labels) + sum(n_columns)), "A sample")
    check_cells((k, sum(n_labels) + sum(n_columns)), "The truth")
    rng, weights = as_generator(random_state), np.linspace(3, 1, k)
    weights /= weights.sum()
    tables = [rng.dirichlet(np.full(size, concentration), k) for size in n_labels]
    means = [rng.normal(0, as_tolerance(separation, "separation"), (k, size)) for size in n_columns]
    classes = rng.choice(k, n_samples, p=weights)
    members, sizes = classes.argsort(kind="stable"), np.bincount(classes, minlength=k)
    views = [np.empty(n_samples, int) for _ in tables]
    for view, table in zip(views, tables, strict=True):
        draws = [rng.choice(len(p), size, p=p) for p, size in zip(table, sizes, strict=True)]
        view[members] = np.concatenate(draws)
    views += [mean[classes] + rng.standard_normal((n_samples, mean.shape[1])) for mean in means]
    return PlantedViews(views, classes, weights, tables + means)
