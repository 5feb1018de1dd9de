"""The score functions of a Gaussian, which are Hermite polynomials, and of a mixture."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np

from latent_tensor.kernels.devices import open_cpu
from latent_tensor.moments.scores import Score, Sums
from latent_tensor.tensors.algebra import finite


class GaussianScore(Score):
    """Scores of N(`mean`, `covariance`).

    Args:
        mean: (d,).
        covariance: A positive definite (d, d) matrix, d variances, or one variance.
        n_jobs: Threads. The result is the same for any number.
    """

    def __init__(self, mean: Any, covariance: Any = 1.0, *, n_jobs: int | None = -1) -> None:
        self._mean, spread = finite(mean, "The mean").copy(), finite(covariance, "The covariance")
        self.dimension, self._n_jobs = (size := self._mean.size), n_jobs
        if self._mean.shape != (size,) or spread.shape not in ((), (1,), (size,), (size, size)):
            raise ValueError(
                "A mean of shape (d,) needs a covariance of shape (d, d), (d,) or (); not "
                f"{self._mean.shape} and {spread.shape}."
            )
        self._precision, self._log_volume = _inverted(spread, size)

    def _times_precision(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self._precision if self._precision.ndim == 2 else rows * self._precision

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        """Up to a constant that all Gaussians of this dimension share."""
        centred = rows - self._mean
        return (centred * self._times_precision(centred)).sum(axis=1) / -2 - self._log_volume

    def _sums(self, rows: np.ndarray, weights: np.ndarray, order: int) -> Iterator[Sums]:
        yield partial(self._hermite, rows, weights, order)

    def _hermite(
        self, rows: np.ndarray, weights: np.ndarray, order: int, vectors: np.ndarray
    ) -> np.ndarray:
        """Sₘ(I, v, …, v) = P (x − μ) Hₘ₋₁ − (m − 1) P v Hₘ₋₂, for the precision P.

        H are the Hermite polynomials of vᵀP (x − μ), whose variance is vᵀP v.
        """
        images = self._times_precision(vectors.T).T
        variances = (images * vectors).sum(axis=0)

        def terms(some: slice) -> np.ndarray:
            centred = rows[some] - self._mean
            along = centred @ images
            lower, upper = np.zeros_like(variances), weights[some, None]
            for degree in range(order - 1):
                lower, upper = upper, along * upper - degree * variances * lower
            return centred.T @ upper - (order - 1) * lower.sum(axis=0) * vectors

        with open_cpu(self._n_jobs) as cpu:
            return self._times_precision(cpu.sum_rows(terms, (len(rows), max(vectors.shape))).T).T


class MixtureScore(Score):
    """Scores of a Gaussian mixture: its components' own, weighted by their posterior at x.

    Args:
        weights: (k,).
        means: (k, d).
        covariances: One for each component, as `GaussianScore` takes it: (k, d, d), (k, d) or (k,).
    """

    def __init__(
        self, weights: Any, means: Any, covariances: Any, *, n_jobs: int | None = -1
    ) -> None:
        shares = finite(weights, "The weights")
        if shares.ndim != 1 or (shares < 0).any() or not shares.any():
            raise ValueError("The weights must be a vector with no negative entry, and not all 0.")
        if not np.shape(means)[:1] == np.shape(covariances)[:1] == shares.shape:
            raise ValueError(f"Each of the {len(shares)} weights needs a mean and a covariance.")
        self._logs = np.log(shares[shares > 0])
        pairs = zip(np.asarray(means)[shares > 0], np.asarray(covariances)[shares > 0], strict=True)
        self._parts = [GaussianScore(*pair, n_jobs=n_jobs) for pair in pairs]
        self.dimension = self._parts[0].dimension

    @classmethod
    def of(cls, mixture: Any, *, n_jobs: int | None = -1) -> Self:
        """The scores of a fitted `GaussianMixture`, ours or scikit-learn's."""
        if not hasattr(mixture, "covariances_"):
            raise ValueError(f"A fitted GaussianMixture is needed, not {mixture!r:.40}.")
        spread = mixture.covariances_
        if getattr(mixture, "_kind", mixture.covariance_type) == "tied":
            spread = [spread] * len(mixture.weights_)
        return cls(mixture.weights_, mixture.means_, spread, n_jobs=n_jobs)

    def _sums(self, rows: np.ndarray, weights: np.ndarray, order: int) -> Iterator[Sums]:
        logs = np.array([part._log_density(rows) for part in self._parts]) + self._logs[:, None]
        shares = np.exp(logs - logs.max(axis=0))
        for part, own in zip(self._parts, shares * (weights / shares.sum(axis=0)), strict=True):
            yield from part._sums(rows, own, order)


def _inverted(covariance: np.ndarray, size: int) -> tuple[np.ndarray, float]:
    """The inverse, as a vector if the covariance is no matrix, and log √det."""
    variances = covariance.diagonal() if covariance.ndim == 2 else np.broadcast_to(covariance, size)
    if (variances > 0).all():
        volume = np.log(variances).sum() / 2
        if covariance.ndim < 2:
            return 1 / variances, volume
        scales = np.outer(variances**0.5, variances**0.5)
        values, axes = np.linalg.eigh(correlations := covariance / scales)
        is_symmetric = np.allclose(correlations, correlations.T, atol=1e-6)
        if is_symmetric and values[0] > size * np.finfo(float).eps * values[-1]:
            return (axes / values) @ axes.T / scales, volume + np.log(values).sum() / 2
    raise ValueError(
        "The covariance must be symmetric and positive definite, or there is no density. Leave out "
        "columns that are constant or follow from the others."
    )
