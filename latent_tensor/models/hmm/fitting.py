"""From sequences of codes to counts: moments, a search over splits and merges, and Baum–Welch."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.lanes import LANES
from latent_tensor.models.hmm.ascent import Climb, Problem
from latent_tensor.models.hmm.classes import class_start
from latent_tensor.models.hmm.counting import Chains
from latent_tensor.models.hmm.moves import merge, split
from latent_tensor.models.hmm.residuals import split_mixed
from latent_tensor.models.hmm.start import Moments
from latent_tensor.models.hmm.tables import Tables
from latent_tensor.models.hmm.thinning import distinct, subsample

_MANY_SYMBOLS = 16  # a state; from here on symbols are also clustered
_CLUSTERINGS = 3
_CLUSTERS, _AXES, _MOST_CLUSTERS = 8, 3, 192  # the first two for each state
# The search reads this many steps, or this many for each parameter if that is more.
_SEARCHED, _STEPS_PER_PARAMETER = 200_000, 200
_MOMENT_STEPS = 4  # times as many
_RACE, _MAX_ITER = 8, 1000  # passes: to compare starts, and at the end
# A round of the search takes about this much work, in steps × states², within these limits on the
# passes of each climb. So cheap problems are searched the more thoroughly.
_ROUND_WORK, _PASS_WORK, _SHORTEST, _LONGEST = 2e9, 2e6, 24, 80
_MAX_ROUNDS, _MAX_IDLE = 16, 4
_RUGGED = 4  # times the noise: a search that has gained this much may fail once more
_TOL = 0.005  # of the noise in the log-likelihood, which is the root of the parameters' number
# The last climb is less exacting where fewer passes than this are affordable: it would crawl along
# ridges for gains far within the noise.
_LAST_PASSES, _LOOSEST = 320, 10
# With fewer steps a parameter, a large alphabet gets no search, and ends at this gain a step. On
# text the rest of the climb adds under 1% to the log-likelihood, and blurs the classes of words.
_SCARCE, _SCARCE_TOL = 2, 5e-3


@dataclass(frozen=True)
class Fit:
    """Counts with the prior's, by falling share of the steps."""

    counts: Tables
    converged: bool
    notes: list[str]


def fit_chains(
    chains: Chains,
    n_states: int,
    refine: bool,
    rng: np.random.Generator,
    device: Cpu,
    tick: Callable[[], Any],
) -> Fit:
    """Every code up to the highest must occur."""
    whole, notes = Problem(distinct(chains), chains.frequencies, device, tick), []
    if refine:
        end = _refined(whole, n_states, rng)
        counts, converged = end.counts, end.converged
        if not converged:
            notes.append(f"Baum–Welch had not come to rest after {_MAX_ITER} passes.")
    else:
        moments = Moments(whole.chains, len(whole.frequencies), n_states - 1, rng)
        found = moments.decomposed(n_states, rng, device.workers.n_threads)
        counts, converged = whole.with_prior(split(found, n_states, rng, unevenness=0)), True
        if (n_shown := min(len(found.start), moments.n_clear)) < n_states:
            notes.append(
                f"The moments show {n_shown} of {n_states} states above their noise: the rank "
                "condition fails, or the sample is too small. Use refine=True, or fewer states."
            )
    if n_states > 1 and np.diff(chains.bounds).max() < 3:
        notes.append("No sequence has three steps, so the data do not determine the states.")
    elif n_states > 1 and chains.n_steps < n_states * (n_states - 1) + len(whole.frequencies):
        notes.append(f"{chains.n_steps:,.0f} steps are too few to determine {n_states} states.")
    order = np.argsort(-counts.emissions.sum(axis=0), kind="stable")
    return Fit(counts.regrouped(np.eye(n_states)[:, order]), converged, notes)


def _refined(whole: Problem, n_states: int, rng: np.random.Generator) -> Climb:
    n_parameters, n_steps = whole.n_parameters(n_states), whole.chains.n_steps
    size = max(_SEARCHED, _STEPS_PER_PARAMETER * n_parameters)
    part = replace(whole, chains=subsample(whole.chains, size, rng))
    is_wide = n_states > 1 and len(whole.frequencies) >= _MANY_SYMBOLS * n_states
    start = _start(subsample(whole.chains, _MOMENT_STEPS * size, rng), part, n_states, is_wide, rng)
    if is_wide and n_steps < _SCARCE * n_parameters:
        return whole.climb(start, _SCARCE_TOL * n_steps, _MAX_ITER)
    looser = np.clip(_LAST_PASSES / _affordable(whole, n_states), 1, _LOOSEST)
    tol = _TOL * looser * math.sqrt(n_parameters)
    return whole.climb(_searched(part, start, rng), tol, _MAX_ITER)


def _affordable(problem: Problem, n_states: int) -> float:
    """The passes in a round's work."""
    return _ROUND_WORK / (len(problem.chains.symbols) * (n_states + 8) ** 2 + _PASS_WORK)


def _start(
    chains: Chains, part: Problem, n_states: int, is_wide: bool, rng: np.random.Generator
) -> Tables:
    """From the moments of `chains`. Several starts are raced on `part`."""
    n_symbols = len(part.frequencies)
    moments = Moments(chains, n_symbols, _AXES * n_states if is_wide else n_states - 1, rng)
    starts = [moments.decomposed(n_states, rng, part.device.workers.n_threads)]
    if is_wide and len(moments.strengths):
        n_clusters = max(n_states, min(_CLUSTERS * n_states, _MOST_CLUSTERS, n_symbols // 4))
        points = moments.surroundings()
        for _ in range(_CLUSTERINGS):
            starts.append(merge(class_start(chains, points, n_clusters, rng), n_states))
    starts = [split(part.with_prior(start), n_states, rng) for start in starts]
    if len(starts) == 1:
        return starts[0]
    return max((part.climb(start, 0, _RACE) for start in starts), key=lambda x: x.score).counts


def _searched(problem: Problem, start: Tables, rng: np.random.Generator) -> Tables:
    """Climb; then add spare states, climb, and merge, while that gains.

    A local optimum has one state doing the work of two, and two doing that of one. Spare states
    mend the first, and merging then finds the second.
    """
    n_states = len(start.start)
    noise = math.sqrt(problem.n_parameters(n_states))
    n_wide = n_states + max(2, n_states // 3)
    if (filled := n_wide - n_wide % LANES) - n_states >= max(2, n_states // 6):
        n_wide = filled  # the states beyond would cost as much as whole lanes
    affordable = _affordable(problem, n_wide)
    n_passes = int(np.clip(affordable, _SHORTEST, _LONGEST))
    # Where passes are dear, a gain must also be worth their time.
    tol = _TOL * noise * max(1, _LONGEST / affordable)

    def climb(counts: Tables, size: int) -> Climb:
        resized = merge(split(counts, size, rng), size, problem.likelihood)
        return problem.climb(resized, tol, n_passes)

    best, n_idle = climb(start, n_states), 0
    first, patience = best.score, np.clip(round(affordable / _SHORTEST), 1, _MAX_IDLE)
    for _ in range(_MAX_ROUNDS if n_states > 1 else 0):
        # The steps would name the same states again, so chance picks them after a failure.
        wide = best.counts if n_idle else split_mixed(best.counts, n_wide, problem.chains, rng)
        other = climb(climb(wide, n_wide).counts, n_states)
        n_idle = 0 if other.score > best.score + max(noise / 4, 50 * tol) else n_idle + 1
        best = max(best, other, key=lambda each: each.score)
        if n_idle >= patience + (best.score > first + _RUGGED * noise):
            break
    return best.counts
