"""The method: find the units by moments, regress, and polish with spare units."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from latent_tensor.kernels.device import padded
from latent_tensor.kernels.sample_panels import TILE
from latent_tensor.models.neural.coupling import can_couple
from latent_tensor.models.neural.descent import State, descend, objective, starting
from latent_tensor.models.neural.directions import CrossMoment, find_directions
from latent_tensor.models.neural.problem import Net, Problem
from latent_tensor.models.neural.regression import prune, regress, shape_units, without_skip

_RIDGE = 1.0  # of the first regression
_MOST_DIRECTIONS = 48  # from one set of moments, which cost their fourth power a sample
# The search for units takes this many samples for each weight, and needs the smaller number.
_SEARCH_SAMPLES, _LEAST_SAMPLES = 64, 4
_SCARCE_DIRECTIONS = 12  # for a start from fewer samples, where more would be noise
_FINE_SWEEPS = 7  # of the search for biases, when no descent follows
_CHANCE = 2.0  # a unit found in pure noise has less χ² than this for each of its weights
_MAX_ROUNDS = 8
# Around each pruning. Gentle units need more to part, and coupled descents stop once they have.
_STAGES, _COUPLED_STAGES = 2, 6
_ROUGH, _FINE = 0.1, 0.004  # tolerances of `descend`


def learn(
    problem: Problem,
    n_hidden: int,
    refine: bool,
    cross_moment: CrossMoment | None,
    rng: np.random.Generator,
) -> State:
    """`cross_moment` is over all samples, or None for Gaussian scores."""
    if not refine:
        return State(
            _plain(problem, by_moments(problem, n_hidden, True, rng, cross_moment)),
            _RIDGE,
            converged=True,
        )
    some = problem.some(max(2**15, _SEARCH_SAMPLES * n_hidden * len(problem.prior)), rng)
    source = some if cross_moment is None else problem
    return polish(
        problem, some, lambda k: by_moments(source, k, False, rng, cross_moment), n_hidden, rng
    )


def by_moments(
    problem: Problem,
    n_hidden: int,
    is_final: bool,
    rng: np.random.Generator,
    cross_moment: CrossMoment | None = None,
) -> Net:
    """The moments' network, with a linear term. Units beyond their reach are random."""
    count, some = min(n_hidden, most_directions(problem)), problem
    if not is_final and _is_scarce(problem, n_hidden):
        count = min(count, _SCARCE_DIRECTIONS)
        if problem.are_classes and cross_moment is None:  # which give no more than a span
            some = problem.few
    directions = find_directions(some, some.targets, count, rng, cross_moment)
    found = shape_units(problem, directions, problem.targets, _FINE_SWEEPS if is_final else 1)
    first = np.vstack([found, random_units(problem, n_hidden - len(found), rng)])
    return regress(problem, first, len(problem.z), _RIDGE)


def most_directions(problem: Problem) -> int:
    """How many the moments can give: each pair of them needs about ten samples."""
    return min(_MOST_DIRECTIONS, max(1, int((problem.n_samples / 5) ** 0.5)))


def random_units(problem: Problem, count: int, rng: np.random.Generator) -> np.ndarray:
    """First-layer rows from the prior, that bend among the samples: sharply, in few dimensions."""
    rows = rng.standard_normal((count, len(problem.prior))) / problem.prior**0.5
    rows[:, 1:] /= np.linalg.norm(rows[:, 1:], axis=1, keepdims=True)
    rows[:, 0] = rng.uniform(-1.5, 1.5, count)
    return rows * (1 + 2 / (len(problem.prior) - 1))


def _plain(problem: Problem, start: Net) -> Net:
    """The same units, with an output layer that has no linear term."""
    return regress(problem, without_skip(problem, start).first, 1, _RIDGE)


def polish(
    problem: Problem, some: Problem, start: Callable[[int], Net], k: int, rng: np.random.Generator
) -> State:
    """Descend from `start(n_units)`. Where the samples determine the units, search among `some`."""
    if _is_scarce(problem, k):
        state = starting(problem, _plain(some, start(k)))
    else:
        state = _search(some, start(_with_spares(k)), k, rng)
        net = (without_skip if problem.are_classes else _plain)(some, state.net)
        state = replace(state, net=net)
    return descend(problem, state, 20, _FINE)


def _is_scarce(problem: Problem, n_hidden: int) -> bool:
    return problem.n_samples < _LEAST_SAMPLES * n_hidden * len(problem.prior)


def _with_spares(n_hidden: int) -> int:
    return padded(n_hidden + 2 + n_hidden // 16, TILE)


def _search(problem: Problem, net: Net, k: int, rng: np.random.Generator) -> State:
    """Prune to k units, and offer new ones from the residual's moments while that gains."""

    n_stages = _COUPLED_STAGES if can_couple(problem, net) else _STAGES

    def settle(state: State) -> State:
        state = descend(problem, state, n_stages, _ROUGH)
        state = replace(state, net=prune(problem, state.net, k, state.decay))
        return descend(problem, state, n_stages, _ROUGH)

    best = settle(starting(problem, net))
    for _ in range(_MAX_ROUNDS):
        net = best.net
        residuals = problem.targets - problem.predictions(net, problem.hidden(net.first)[0])
        directions = find_directions(problem, residuals, _with_spares(k) - k, rng)
        offered = shape_units(problem, directions, residuals, 1)
        if _evidence(problem, offered, residuals) < _CHANCE * len(problem.prior):
            break
        second = np.hstack([net.second, 0.01 * rng.standard_normal((len(residuals), len(offered)))])
        trial = settle(replace(best, net=Net(np.vstack([net.first, offered]), second, net.skip)))
        before, after = (objective(problem, x.net, trial.decay)[0] for x in (best, trial))
        best = trial if after < before else best
        if before - after < trial.noise * len(problem.prior):  # what a unit gains by chance
            break
    return best


def _evidence(problem: Problem, offered: np.ndarray, residuals: np.ndarray) -> float:
    """The greatest χ² of an offered unit against the residuals, beyond a linear term."""
    hidden, z = problem.hidden(offered)[0], problem.z
    hidden -= (hidden @ z.T / problem.n_samples) @ z
    gains = ((hidden @ residuals.T) ** 2).sum(axis=1) / ((hidden**2).sum(axis=1) + 1e-6)
    return float(gains.max(initial=0) / (residuals.var() + 1e-12))
