"""Quasi-Newton descent, in coordinates that even out the curvature, with its own weight decay."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

from latent_tensor.kernels.neurons import RELU
from latent_tensor.models.neural.coupling import CoupledChart, can_couple
from latent_tensor.models.neural.curvature import Chart, Curvature
from latent_tensor.models.neural.problem import Net, Problem

_STEPS = 20  # between two looks at the curvature
_COUPLED_STEPS = 3  # that gain as much, from the whole curvature
_LEAST_NOISE = 1e-6  # a variance, above what float32 resolves
_FIRST_SHARE = 1e-3
_MUCH, _MARGIN = 0.1, 2  # unexplained variance that is checked against neighbours, and its leeway
_SETTLED = 0.4  # a change in the logarithm of the weight decay
# The least decay as a share of the noise's pull, and its rise with the unexplained variance; and
# the values a weight from which it falls. Chosen on diabetes, Friedman's functions and noise.
_LEAST_SHARE, _SHARE_OF_NOISE, _PLENTY = 0.08, 0.6, 5


@dataclass(frozen=True)
class State:
    """A network under way.

    Attributes:
        decay: The weight of half the squared weights in the objective.
        noise: What the objective is divided by to give nats: the variance, or 1 for classes.
    """

    net: Net
    decay: float
    noise: float = 1.0
    converged: bool = False


def starting(problem: Problem, net: Net) -> State:
    """With little decay, so that units find the signal before they pay for their weights."""
    return State(net, _FIRST_SHARE * _noise_pull(problem))


def _noise_pull(problem: Problem) -> float:
    """The length of Σ ε x over standardised features x, for noise ε of unit variance."""
    return float(problem.n_samples * (1 / problem.prior[1:]).sum()) ** 0.5


def objective(
    problem: Problem, net: Net, decay: float, plain: tuple[float, Net] | None = None
) -> tuple[float, Net]:
    """The loss with weight decay, and its gradient; from the `plain` ones if they are known."""
    loss, gradient = plain or problem.gradient(net)
    pulls = _pulls(problem, net)
    loss += decay * sum(map(np.vdot, net, pulls)) / 2
    return loss, Net(*(g + decay * pull for g, pull in zip(gradient, pulls, strict=True)))


def descend(problem: Problem, state: State, n_stages: int, tol: float) -> State:
    """Run L-BFGS in stages, until one gains under `tol` nats for each determined weight.

    Each stage first revises the weight decay, which must have settled too.
    """
    some = problem.few
    for _ in range(n_stages):
        net = _balanced(problem, state.net)
        curvature = Curvature.at(some, net, problem.n_samples / some.n_samples)
        plain = problem.gradient(net)
        decay, noise, freedom = _revise(problem, net, plain[0], curvature.freedom(state.decay))
        decay = float(np.clip(decay, state.decay / 30, state.decay * 4))
        least = tol * noise * (freedom + 10)
        if can_couple(problem, net):
            chart = CoupledChart.at(problem, net, decay, noise)
            net, gain = _stage(problem, chart, decay, plain, least / _COUPLED_STEPS)
        else:
            net, gain = _stage(problem, curvature.chart(net, decay), decay, plain, least / _STEPS)
        is_settled = abs(np.log(decay / state.decay)) < _SETTLED
        state = State(net, decay, noise, bool(gain < least and is_settled))
        if state.converged:
            break
    return state


def _revise(problem: Problem, net: Net, loss: float, freedom: float) -> tuple[float, float, float]:
    """The weight decay, the noise, and the number of weights that the data determine.

    The decay is that of the greatest evidence (MacKay 1992). That overlooks how units turn to chase
    noise, so where samples are scarce it is at least a share of what noise pulls a unit with.
    """
    n_outputs = len(problem.targets) - problem.are_classes
    n_values = problem.n_samples * n_outputs
    freedom = -n_values * np.expm1(-freedom / n_values)  # which stays below the values' number
    blank = np.log(n_outputs + 1) / n_outputs if problem.are_classes else 0.5  # a guess's loss
    unexplained = loss / max(n_values - freedom, 1) / blank
    if unexplained > _MUCH and not problem.are_classes:
        # Detail that is not fitted yet must not pass for noise, or the decay would erase it.
        unexplained = min(unexplained, _MARGIN * problem.roughness)
    noise = 1.0 if problem.are_classes else max(unexplained, _LEAST_NOISE)
    by_evidence = noise * (freedom + 1) / (sum(map(np.vdot, net, _pulls(problem, net))) + 1)
    variance = unexplained / (n_outputs + 1) if problem.are_classes else unexplained
    scarcity = min(1, _PLENTY * (net.first.size + net.second.size) / n_values) ** 2
    share = _LEAST_SHARE + _SHARE_OF_NOISE * min(unexplained, 1)
    return max(by_evidence, share * scarcity * variance**0.5 * _noise_pull(problem)), noise, freedom


def hand_over(problem: Problem, state: State, minimiser: Callable[..., Any]) -> Net:
    """The better of the network and what a minimiser with SciPy's convention makes of it."""
    chart = Curvature.at(problem, state.net, 1).chart(state.net, state.decay)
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
    problem: Problem,
    chart: Chart | CoupledChart,
    decay: float,
    plain: tuple[float, Net],
    least: float,
) -> tuple[Net, float]:
    """The network after some steps, each gaining `least` or more, and their gain."""
    before, gradient = objective(problem, net := chart.origin, decay, plain)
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
