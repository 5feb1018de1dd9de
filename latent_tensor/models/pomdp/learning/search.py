"""The way out of local optima: climb with spare states, and merge them away."""

import math
from itertools import combinations

import numpy as np
from scipy.special import xlogy

from latent_tensor.models.pomdp.learning.likelihood import Fit, Form, Likelihood, Tally

BLUR = 0.05
TOL, PASSES = 0.5, 60  # nats that a round must gain while fits are only compared
_TRIED, _TRIAL_PASSES, _MERGED_PASSES = 4, 3, 8
_ROUNDS, _IDLE_ROUNDS, _GAIN = 6, 2, 5.0


def n_spare(n_states: int) -> int:
    return min(max(2, n_states // 2), 8)


def best_form(likelihood: Likelihood, fit: Fit) -> Fit:
    """Change what the observations and the rewards depend on, where the evidence grows."""
    symbols = likelihood.symbols
    for field, matters in zip(Form._fields, (symbols.n_actions, symbols.n_levels), strict=True):
        if matters > 1:
            form = fit.form._replace(**{field: not getattr(fit.form, field)})
            other = likelihood.climb(fit.tally, form, TOL, PASSES // 2)
            fit = other if other.evidence > fit.evidence else fit
    return fit


def split_and_merge(likelihood: Likelihood, fit: Fit, rng: np.random.Generator) -> Fit:
    """Until some rounds gain nothing."""
    n_states, n_idle = len(fit.tally.first), 0
    for _ in range(_ROUNDS):
        other = merge_down(likelihood, _split(fit.tally, rng), fit.form, n_states)
        n_idle = 0 if other.score > fit.score + _GAIN else n_idle + 1
        fit = other if other.evidence > fit.evidence else fit
        if n_idle == _IDLE_ROUNDS:
            break
    return fit


def merge_down(likelihood: Likelihood, tally: Tally, form: Form, n_states: int) -> Fit:
    """Climb, then merge the pair that loses least, and so on."""
    fit = likelihood.climb(tally.blurred(BLUR), form, TOL, PASSES)
    while len(fit.tally.first) > n_states:
        fit = likelihood.climb(merge_best(likelihood, fit).tally, form, TOL, _MERGED_PASSES)
    return likelihood.climb(fit.tally, form, TOL, PASSES)


def merge_best(likelihood: Likelihood, fit: Fit) -> Fit:
    """With one state fewer. The counts suggest some pairs, and the likelihood chooses."""
    size = len(fit.tally.first)
    pairs = list(combinations(range(size), 2))
    losses = _losses(fit.tally.pooled(fit.form), *np.transpose(pairs))
    trials = []
    for kept, gone in (pairs[i] for i in np.argsort(losses, kind="stable")[:_TRIED]):
        shares = np.eye(size)
        shares[gone] = shares[kept]
        merged = fit.tally.mapped(np.delete(shares, gone, axis=1))
        trials.append(likelihood.climb(merged, fit.form, math.inf, _TRIAL_PASSES))
    return max(trials, key=lambda trial: trial.score)


def _losses(tally: Tally, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """What pooling two states' outcomes would cost, were the states seen."""

    def fitted(counts: np.ndarray) -> np.ndarray:
        sums = counts.sum(axis=2)
        return xlogy(counts, counts).sum(axis=(0, 2)) - xlogy(sums, sums).sum(axis=0)

    tables = tally.moves, tally.seen, tally.paid.sum(axis=2)
    return sum(
        fitted(x)[left] + fitted(x)[right] - fitted(x[:, left] + x[:, right]) for x in tables
    )


def _split(tally: Tally, rng: np.random.Generator) -> Tally:
    """Halve some states, the busy ones more often, and set the halves apart at random."""
    size, visits = len(tally.first), tally.moves.sum(axis=(0, 2)) + 1
    chosen = rng.choice(size, min(size, n_spare(size)), replace=False, p=visits / visits.sum())
    shares = np.hstack([np.eye(size), np.eye(size)[:, chosen]])
    halves = tally.mapped(shares / shares.sum(axis=1, keepdims=True))
    return Tally(*(counts * rng.exponential(size=counts.shape) for counts in halves))
