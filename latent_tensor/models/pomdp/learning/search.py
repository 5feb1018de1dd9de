"""The way out of local optima: climb with spare states, and merge them away."""

import math
from itertools import combinations

import numpy as np

from latent_tensor.models.hmm.moves import divergences
from latent_tensor.models.pomdp.learning.likelihood import (
    GENERAL,
    PLAIN,
    Fit,
    Form,
    Likelihood,
    Tally,
)

_BLUR = 0.05
# While fits are only compared, a round of EM must gain so many nats, and such a share of the
# score. Models with little noise thus get the patience that their long plateaus need.
_TOL, _RELATIVE_TOL, _PASSES = 0.1, 2e-5, 60
_TRIED, _TRIAL_PASSES, _MERGED_PASSES = 4, 3, 8
_ROUNDS, _IDLE_ROUNDS = 12, 3
_NOTABLE = 5.0  # nats


def n_spare(n_states: int) -> int:
    """All of a small model split at once: look-alike states often part only together."""
    return min(max(n_states, 2), 12)


def search(likelihood: Likelihood, views: Tally, clusters: Tally, rng: np.random.Generator) -> Fit:
    """From the better of the two starts; `clusters` has spare states."""
    merged = merge_down(likelihood, settle(likelihood, clusters, GENERAL), len(views.first))
    fits = [best_form(likelihood, fit) for fit in (settle(likelihood, views, PLAIN), merged)]
    return _split_and_merge(likelihood, max(fits, key=lambda fit: fit.evidence), rng)


def settle(likelihood: Likelihood, start: Tally, form: Form) -> Fit:
    """Climb from a start, whose zeros may be wrong."""
    return _climb(likelihood, start.blurred(_BLUR), form)


def _climb(likelihood: Likelihood, tally: Tally, form: Form, max_iter: int = _PASSES) -> Fit:
    score, tally = likelihood.expect(tally.estimate(form))
    return likelihood.climb(tally, form, max(_TOL, -_RELATIVE_TOL * score), max_iter)


def _chance(richer: Fit, poorer: Fit) -> float:
    """What sampling alone lets the richer fit gain: half a nat for each further parameter."""
    sizes = [fit.tally.n_parameters(fit.form) for fit in (richer, poorer)]
    return max(sizes[0] - sizes[1], 0) / 2


def best_form(likelihood: Likelihood, fit: Fit) -> Fit:
    """Change what the observations and the rewards depend on, where the evidence grows."""
    symbols = likelihood.symbols
    fit = _climb(likelihood, fit.tally, fit.form)
    for field, n_kinds in zip(Form._fields, (symbols.n_actions, symbols.n_levels), strict=True):
        if n_kinds > 1:
            form = fit.form._replace(**{field: not getattr(fit.form, field)})
            # A round of EM that gains a small part of the price of the change will not repay it.
            price = abs(likelihood.penalty(fit.tally, form) - (fit.score - fit.evidence))
            other = likelihood.climb(fit.tally, form, max(_TOL, price / _PASSES), _PASSES)
            fit = other if other.evidence > fit.evidence else fit
    return fit


def _split_and_merge(likelihood: Likelihood, fit: Fit, rng: np.random.Generator) -> Fit:
    """Split the states in turn, until some rounds gain nothing."""
    n_states, n_idle, waiting = len(fit.tally.first), 0, np.zeros(0, int)
    hollow = 10 * _NOTABLE  # a gain that spare states have brought and lost again
    for _ in range(_ROUNDS):
        waiting = np.append(waiting, rng.permutation(n_states))
        chosen, waiting = np.split(waiting, [min(n_spare(n_states), n_states)])
        other, n_idle = settle(likelihood, _split(fit.tally, chosen, rng), fit.form), n_idle + 1
        if (gain := other.score - fit.score) > _NOTABLE + min(_chance(other, fit), hollow):
            other = merge_down(likelihood, other, n_states)
            if other.score > fit.score + _NOTABLE + _chance(other, fit):
                n_idle = 0
            else:
                hollow = max(hollow, 2 * gain)
            fit = other if other.score > fit.score else fit
        if n_idle == _IDLE_ROUNDS:
            break
    return fit


def merge_down(likelihood: Likelihood, fit: Fit, n_states: int) -> Fit:
    """Merge the pair of states that loses least, and so on."""
    while len(fit.tally.first) > n_states:
        fit = _merge_best(likelihood, fit)
    return _climb(likelihood, fit.tally, fit.form)


def _merge_best(likelihood: Likelihood, fit: Fit) -> Fit:
    """The counts suggest some pairs, and the likelihood chooses."""
    size, trials = len(fit.tally.first), []
    pairs = np.array(list(combinations(range(size), 2)))
    losses = _losses(fit.tally.pooled(fit.form))
    for kept, gone in pairs[np.argsort(losses, kind="stable")[:_TRIED]]:
        shares = np.eye(size)
        shares[gone] = shares[kept]
        merged = fit.tally.mapped(np.delete(shares, gone, axis=1))
        trials.append(likelihood.climb(merged, fit.form, math.inf, _TRIAL_PASSES))
        if trials[-1].score > fit.score - _NOTABLE - _chance(fit, trials[-1]):
            return trials[-1]
    best = max(trials, key=lambda trial: trial.score)
    return _climb(likelihood, best.tally, fit.form, _MERGED_PASSES)


def _losses(tally: Tally) -> np.ndarray:
    """What pooling each two states' outcomes would cost, were the states seen."""
    tables = (*tally.moves, *tally.seen, *tally.paid.sum(axis=2))
    return np.sum([divergences(counts.T) for counts in tables], axis=0)


def _split(tally: Tally, chosen: np.ndarray, rng: np.random.Generator) -> Tally:
    """Halve some states, and set the halves apart at random."""
    size = len(tally.first)
    shares = np.hstack([np.eye(size), np.eye(size)[:, chosen]])
    halves = tally.mapped(shares / shares.sum(axis=1, keepdims=True))
    return Tally(*(counts * rng.exponential(size=counts.shape) for counts in halves))
