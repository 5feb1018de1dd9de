"""The loss's curvature in Kronecker form, and the coordinates that even it out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from latent_tensor.models.neural.problem import Net, Problem
from latent_tensor.models.neural.regression import gram_of

_DAMPING = 0.005  # of the mean curvature


@dataclass(frozen=True)
class Curvature:
    """Gauss–Newton's matrix for each layer alone. As z is white, the first's is (units, units)."""

    problem: Problem
    values: np.ndarray
    units: np.ndarray
    features: np.ndarray

    @classmethod
    def at(cls, problem: Problem, net: Net, multiple: float) -> Self:
        hidden, slopes = problem.hidden(net.first)
        weights = np.float32(multiple)
        if problem.are_classes:
            shares = problem.predictions(net, hidden)
            weights = weights * (1.000001 - (shares**2).sum(axis=0)).clip(0) / (len(shares) - 1)
        slopes *= weights**0.5
        values, units = np.linalg.eigh((slopes @ slopes.T) * (net.second.T @ net.second))
        features = np.vstack([hidden, problem.z[: net.skip.shape[1]]]) * weights**0.5
        return cls(problem, values.clip(0), units, features)

    def freedom(self, decay: float) -> float:
        """Σ λ / (λ + decay) over the curvatures λ."""
        problem, hidden = self.problem, self.features[: len(self.values)]
        first = self.values[:, None] / problem.prior
        second = np.linalg.eigvalsh((hidden @ hidden.T).astype(float)).clip(0)
        n_outputs = len(problem.targets) - problem.are_classes
        return (first / (first + decay)).sum() + n_outputs * (second / (second + decay)).sum()

    def chart(self, net: Net, decay: float) -> "Chart":
        first = self.values[:, None] + _DAMPING * self.values.mean() + decay * self.problem.prior
        gram = gram_of(self.problem, self.features, len(self.values), decay)
        gram += _DAMPING * np.median(gram.diagonal()) * np.eye(len(gram))
        return Chart(net, self.units, first**-0.5, np.linalg.inv(np.linalg.cholesky(gram)))


@dataclass(frozen=True)
class Chart:
    """Coordinates around `origin` in which the curvature is about the identity."""

    origin: Net
    units: np.ndarray
    scales: np.ndarray
    root: np.ndarray

    def net(self, x: np.ndarray) -> Net:
        (first, second, skip), size = self.origin, self.scales.size
        inner = self.units @ (x[:size].reshape(first.shape) * self.scales)
        outer = x[size:].reshape(len(second), -1) @ self.root
        return Net(first + inner, second + outer[:, : len(first)], skip + outer[:, len(first) :])

    def slope(self, gradient: Net) -> np.ndarray:
        inner = (self.units.T @ gradient.first) * self.scales
        return np.concatenate([inner.ravel(), (np.hstack(gradient[1:]) @ self.root.T).ravel()])
