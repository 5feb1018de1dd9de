"""Quasi-Newton descent, in coordinates that even out the curvature, with its own weight decay."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize

from latent_tensor.kernels.neurons import RELU
from latent_tensor.models.neural.problem import Net, Problem
from latent_tensor.models.neural.regression import gram_of

_STEPS = 20  # between two looks at the curvature
_DAMPING = 0.02  # of the mean curvature
_LEAST_NOISE = 1e-6  # a variance, above what float32 resolves
_CURVATURE_SAMPLES = 4096


@dataclass(frozen=True)
class State:
    """A network under way.

    Attributes:
        decay: The weight of half the squared weights in the objective.
        noise: What the objective is divided by to give nats: the variance, or 1 for classes.
        freedom: The number of weights that the data determine.
    """

    net: Net
    decay: float
    noise: float = 1.0
    freedom: float = 0.0
    converged: bool = False


def objective(problem: Problem, net: Net, decay: float) -> tuple[float, Net]:
    """The loss with weight decay, and its gradient."""
    loss, gradient = problem.gradient(net)
    pulls = _pulls(problem, net)
    loss += decay * sum(map(np.vdot, net, pulls)) / 2
    return loss, Net(*(g + decay * pull for g, pull in zip(gradient, pulls, strict=True)))


def descend(
    problem: Problem, state: State, n_stages: int, tol: float, rng: np.random.Generator
) -> State:
    """Run L-BFGS in stages, until one gains under `tol` nats for each determined weight.

    Each stage first takes the weight decay towards the greatest evidence (MacKay 1992).
    """
    some = problem.some(max(_CURVATURE_SAMPLES, 8 * len(state.net.first)), rng)
    n_values = problem.n_samples * (len(problem.targets) - problem.are_classes)
    for _ in range(n_stages):
        net = _balanced(problem, state.net)
        curvature = _Curvature.at(some, net, problem.n_samples / some.n_samples)
        freedom = -n_values * np.expm1(-curvature.freedom(state.decay) / n_values)
        noise = 1.0
        if not problem.are_classes:
            noise = max(2 * problem.gradient(net)[0] / max(n_values - freedom, 1), _LEAST_NOISE)
        squares = sum(map(np.vdot, net, _pulls(problem, net)))
        decay = np.clip(noise * (freedom + 1) / (squares + 1), state.decay / 30, state.decay * 3)
        least = tol * noise * (freedom + 10)
        net, gain = _stage(problem, net, decay, curvature, least / _STEPS)
        state = State(net, decay, noise, freedom, bool(gain < least))
        if state.converged:
            break
    return state


def hand_over(problem: Problem, state: State, minimiser: Callable[..., Any]) -> Net:
    """The better of the network and what a minimiser with SciPy's convention makes of it."""
    chart = _Curvature.at(problem, state.net, 1).chart(state.net, state.decay)
    problem, size = problem.exact(), problem.n_samples

    def function(x: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = objective(problem, chart.net(x * size**0.5), state.decay)
        return loss / size, chart.slope(gradient) / size**0.5

    start = np.zeros(sum(layer.size for layer in state.net))
    method = None if minimiser is minimize else minimiser
    found = np.asarray(minimize(function, start.copy(), jac=True, method=method).x, float)
    is_better = np.isfinite(found).all() and function(found)[0] < function(start)[0]
    return chart.net(found * size**0.5) if is_better else state.net


def _stage(
    problem: Problem, net: Net, decay: float, curvature: "_Curvature", least: float
) -> tuple[Net, float]:
    """The network after some steps, each gaining `least` or more, and their gain."""
    chart, (before, gradient) = curvature.chart(net, decay), objective(problem, net, decay)
    # SciPy's first step has length one, and its tolerance is absolute for values below one.
    length, height = np.linalg.norm(chart.slope(gradient)) / 3 + 1e-30, before + 1e-30

    def function(x: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slope = objective(problem, chart.net(length * x), decay) if x.any() else start
        return loss / height, chart.slope(slope) * (length / height)

    start, options = (before, gradient), {"maxiter": _STEPS, "ftol": least / height / 2, "gtol": 0}
    origin = np.zeros(sum(layer.size for layer in net))
    found = minimize(function, origin, jac=True, method="L-BFGS-B", options=options)
    return chart.net(length * found.x), before - found.fun * height


def _pulls(problem: Problem, net: Net) -> Net:
    """The gradient of half the squared weights, as they are on standardised features."""
    skip = net.skip * problem.prior[: net.skip.shape[1]]
    skip[:, 0] = 0
    return Net(net.first * problem.prior, net.second, skip)


def _balanced(problem: Problem, net: Net) -> Net:
    """The same function with the least weights: a ReLU's two layers can trade their sizes."""
    if problem.kind != RELU:
        return net
    ratios = (((net.second**2).sum(axis=0) + 1e-4) / (net.first**2 @ problem.prior + 1e-4)) ** 0.25
    return Net(net.first * ratios[:, None], net.second / ratios, net.skip)


@dataclass(frozen=True)
class _Curvature:
    """Gauss–Newton's matrix for each layer alone. That of the first is `units` ⊗ I, as z is white."""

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

    def chart(self, net: Net, decay: float) -> "_Chart":
        first = self.values[:, None] + _DAMPING * self.values.mean() + decay * self.problem.prior
        gram = gram_of(self.problem, self.features, len(self.values), decay)
        gram += _DAMPING * np.median(gram.diagonal()) * np.eye(len(gram))
        return _Chart(net, self.units, first**-0.5, np.linalg.inv(np.linalg.cholesky(gram)))


@dataclass(frozen=True)
class _Chart:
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
