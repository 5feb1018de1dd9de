"""Continuous views as Gaussians, on standardised columns where NaN is a gap."""

from copy import copy
from typing import Self

import numpy as np
import pandas as pd

from latent_tensor.kernels.device import padded
from latent_tensor.kernels.gaussians import add_statistics, factorise, log_densities
from latent_tensor.kernels.lanes import LANES
from latent_tensor.models.resolution import Resolution, raised

_LOG_2PI = np.log(2 * np.pi)
_NEGLIGIBLE = 1e-9  # a share of a row
_PRIOR_ROWS = 1e-3  # of a standard normal, added to each class
_LEAST_VARIANCE = 1e-12  # of the dense spread's square
_ROUNDING = 1e-13  # of a mean square, lost when the squared mean is taken from it


def guards_of(values: np.ndarray, n_classes: int) -> np.ndarray:
    """Each standardised column's least variance in a class, and its prior's weight: (2, columns).

    The prior is slight even beside tight clusters or an outlier.
    """
    resolution = Resolution.of(values)
    floors = resolution.least(len(values) / n_classes).clip(_LEAST_VARIANCE * resolution.spread**2)
    floors[~(abs(values) > 0).any(axis=0)] = 1  # else the prior would favour large classes
    return np.array([floors, _PRIOR_ROWS * resolution.spread**2])


class Columns:
    """Columns that are independent in each class. The features are all 1, all x and all x²."""

    def __init__(self, values: np.ndarray, guards: np.ndarray) -> None:
        seen = ~np.isnan(values)
        self.width, (self.floors, self.priors) = values.shape[1], guards[:, :, None]
        self.size, self.cost = 3 * self.width, self.width
        self.linear = np.arange(self.width, 2 * self.width)
        values = np.where(seen, values, 0)
        seen = seen[:, :1] if (seen == seen[:, :1]).all() else seen  # one serves for all
        self.features = np.ascontiguousarray(np.hstack([seen, values, values**2]))

    def take(self, rows: np.ndarray) -> Self:
        part = copy(self)
        part.features = self.features[rows]
        return part

    def times(self, rows: slice, table: np.ndarray) -> np.ndarray:
        """(F θ)ᵀ."""
        if self.features.shape[1] < self.size:
            table = np.vstack([table[: self.width].sum(axis=0), table[self.width :]])
        return np.dot(table.T, self.features[rows].T)

    def sums(self, rows: slice, shares: np.ndarray) -> np.ndarray:
        """Fᵀ R, from Rᵀ."""
        sums = np.dot(shares, self.features[rows]).T
        return sums[np.maximum(0, np.arange(len(sums) - self.size, len(sums)))]

    def prior(self) -> np.ndarray:
        return np.concatenate([self.priors, 0 * self.priors, self.priors])

    def moments(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and the variances, (columns, classes)."""
        counts, first, second = sums.reshape(3, self.width, -1)
        means = first / counts
        return means, np.maximum(second / counts * (1 + _ROUNDING) - means**2, self.floors)

    def natural(self, sums: np.ndarray) -> np.ndarray:
        return self.coefficients(*self.moments(sums))

    @staticmethod
    def coefficients(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        constant = _LOG_2PI + np.log(variances) + means**2 / variances
        return np.concatenate([constant / -2, means / variances, -0.5 / variances])

    def repair(self, sums: np.ndarray) -> bool:
        counts, first, second = sums.reshape(3, self.width, -1)
        return bool((counts > 0).all() and (counts * second >= first**2).all())


class Correlated(Columns):
    """One view with a covariance in each class, seen whole or not at all: (1, x)⊗(1, x)."""

    def __init__(self, values: np.ndarray, guards: np.ndarray) -> None:
        self.features = np.nan_to_num(np.column_stack([values[:, 0] * 0 + 1, values])).copy("C")
        self.width, (self.floors, self.priors) = self.features.shape[1], guards[:, :, None]
        self.size, self.cost = self.width**2, self.width**2
        self.linear = np.arange(1, self.width)

    def times(self, rows: slice, table: np.ndarray) -> np.ndarray:
        values, forms = self.features[rows], table.T.copy().reshape(-1, self.width, self.width)
        return np.array([np.einsum("ij,ij->i", values @ form, values) for form in forms])

    def sums(self, rows: slice, shares: np.ndarray) -> np.ndarray:
        values, k, width = self.features[rows], len(shares), padded(self.width, LANES)
        sums, centres = np.zeros((k, 2 + width, width)), np.zeros((k, self.width))
        add_statistics(values, shares.copy(), np.full(k, _NEGLIGIBLE), centres, sums)
        lower = sums[:, 2 : 2 + self.width, : self.width]
        whole = np.where(np.tri(self.width, dtype=bool), lower, lower.swapaxes(1, 2))
        return whole.reshape(k, -1).T

    def prior(self) -> np.ndarray:
        return self.priors.min() * np.eye(self.width).reshape(-1, 1)

    def moments(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means, (columns, classes), and the covariances, (classes, columns, columns)."""
        raw = (sums / sums[0]).T.reshape(-1, self.width, self.width)
        means, squares = raw[:, 0, 1:], raw[:, 1:, 1:] * (1 + _ROUNDING * np.eye(self.width - 1))
        central = np.ascontiguousarray(squares - means[:, None] * means[:, :, None])
        return means.T, raised(central, self.floors[:, 0].copy())

    @staticmethod
    def coefficients(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        width, n_classes = means.shape
        eye = np.broadcast_to(np.eye(width), variances.shape)
        centring = np.concatenate([-means.T[:, :, None], eye], axis=2)
        forms = centring.swapaxes(1, 2) @ np.linalg.solve(variances, centring)
        forms[:, 0, 0] += width * _LOG_2PI + np.linalg.slogdet(variances)[1]
        return forms.reshape(n_classes, -1).T / -2

    def repair(self, sums: np.ndarray) -> bool:
        return bool(np.linalg.eigvalsh(sums.T.reshape(-1, self.width, self.width)).min() > 0)


def marginal_scores(values: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """log p(the columns that a row has | class), (samples, classes), for a correlated view."""
    seen, scores = ~np.isnan(values), np.zeros((len(values), len(covariances)))
    patterns = pd.DataFrame(np.packbits(seen, axis=1))
    for rows in patterns.groupby(list(patterns)).indices.values():
        if (kept := seen[rows[0]]).any():
            mixture = means[kept].T.copy(), covariances[:, kept][:, :, kept].copy()
            factors, peaks, _ = factorise(np.ones(len(covariances)), *mixture, np.zeros(kept.sum()))
            scores[rows] = log_densities(values[rows][:, kept].copy(), factors, peaks).T[
                : len(rows)
            ]
    return scores
