"""A mixture's parameters in the data's own units: how rows are scored by them, and drawn."""

from dataclasses import dataclass

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.views.categorical import Indicators
from latent_tensor.models.views.continuous import Columns, marginal_scores
from latent_tensor.models.views.reading import View
from latent_tensor.models.views.sample import Sample

_FARTHEST = 1e100  # standard deviations, so that squares stay finite


@dataclass(frozen=True)
class Profiles:
    """The classes, and each view's distribution in them.

    Attributes:
        weights: (k,).
        centres: For each view its labels' probabilities or its columns' means, (k, width).
        spreads: For each view None if it is categorical; else the variances, (k, width), or the
            covariances, (k, width, width).
    """

    weights: np.ndarray
    centres: list[np.ndarray]
    spreads: list[np.ndarray | None]

    def n_parameters(self) -> int:
        per_class = 1
        for centre, spread in zip(self.centres, self.spreads, strict=True):
            width = centre.shape[1]
            if spread is None:
                per_class += max(0, width - 1)
            else:
                per_class += 2 * width if spread.ndim == 2 else width * (width + 3) // 2
        return len(self.weights) * per_class - 1

    def scores(self, views: list[View], device: Cpu) -> np.ndarray:
        """log p(row, class), (samples, k)."""
        n_rows, gap = len(views[0].values), np.zeros((1, len(self.weights)))
        tables, columns, scores = [np.log(self.weights)[None]], [], np.zeros((n_rows, gap.size))
        for view, centre, spread in zip(views, self.centres, self.spreads, strict=True):
            if spread is None:
                tables += [np.log(centre.T), gap]
                continue
            origin, scale = self.weights @ centre, np.sqrt(self.weights @ variances(spread))
            values = ((view.values - origin) / scale).clip(-_FARTHEST, _FARTHEST)
            means = ((centre - origin) / scale).T
            scores -= (~np.isnan(values) @ np.log(scale))[:, None]
            if spread.ndim == 3:
                scores += marginal_scores(values, means, spread / scale / scale[:, None])
            else:
                columns.append((values.T, means, (spread / scale**2).T))
        gaussians = []
        if columns:
            values, *moments = map(np.concatenate, zip(*columns, strict=True))
            gaussians = [Columns(values.T, np.zeros((2, 0)))]
            tables.append(Columns.coefficients(*moments))
        indicators = Indicators([view for view in views if view.is_categorical], n_rows)
        sample = Sample(indicators, gaussians, np.ones(n_rows), device)
        return scores + sample.times(np.concatenate(tables))

    def draw(self, n_rows: int, rng: np.random.Generator) -> tuple[list[np.ndarray], np.ndarray]:
        """Each view's codes or values, and each row's class."""
        classes = rng.choice(len(self.weights), n_rows, p=self.weights)
        members = [np.flatnonzero(classes == k) for k in range(len(self.weights))]
        views = []
        for centre, spread in zip(self.centres, self.spreads, strict=True):
            width = centre.shape[1]
            view = np.full(n_rows, -1) if spread is None else rng.standard_normal((n_rows, width))
            for k, rows in enumerate(members if width else []):
                if spread is None:
                    view[rows] = rng.choice(width, len(rows), p=centre[k])
                elif spread.ndim == 2:
                    view[rows] = centre[k] + view[rows] * np.sqrt(spread[k])
                else:
                    view[rows] = centre[k] + view[rows] @ np.linalg.cholesky(spread[k]).T
            views.append(view)
        return views, classes


def variances(spread: np.ndarray) -> np.ndarray:
    """(k, width), from variances or covariances."""
    return spread if spread.ndim == 2 else spread.diagonal(0, 1, 2)
