"""From steps to tables: moments, then EM."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from latent_tensor.data.pomdp.tables import Tables
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.pomdp.learning.clusters import cluster_start
from latent_tensor.models.pomdp.learning.likelihood import (
    GENERAL,
    PLAIN,
    Fit,
    Form,
    Likelihood,
    Tally,
)
from latent_tensor.models.pomdp.learning.moments import Start, three_view_start
from latent_tensor.models.pomdp.learning.search import (
    BLUR,
    PASSES,
    TOL,
    best_form,
    merge_down,
    n_spare,
    split_and_merge,
)
from latent_tensor.models.pomdp.learning.steps import RESET, Steps, read_steps
from latent_tensor.models.pomdp.learning.symbols import Symbols, as_symbols
from latent_tensor.tensors.format import check_cells

__all__ = ["Learnt", "Steps", "learn", "read_steps"]

_SEARCHED_PER_STATE = 2500  # steps on which local optima are compared
_TOL, _MAX_PASSES = 0.05, 500  # nats in all; sampling alone costs half a nat a parameter


@dataclass(frozen=True)
class Learnt:
    """`n_iter` counts every forward-backward pass, over all the steps or some."""

    tables: Tables
    notes: list[str]
    n_iter: int
    converged: bool


def learn(
    steps: Steps,
    n_states: int,
    refine: bool,
    rng: np.random.Generator,
    device: Cpu,
    tick: Callable[[], Any] = lambda: None,
) -> Learnt:
    """Estimate the tables, with states in order of falling visits."""
    n_iter = 0

    def counted() -> None:
        nonlocal n_iter
        n_iter += 1
        tick()

    symbols = as_symbols(steps, rng)
    most = n_states + n_spare(n_states)
    check_cells((len(steps.action_labels), most, most, symbols.n_levels + 1), "A POMDP's table")
    start = three_view_start(symbols, n_states, rng)
    if not refine:
        return Learnt(as_tables(start.tally, PLAIN, symbols, steps), [], 0, True)
    some = Likelihood(symbols.sample(_SEARCHED_PER_STATE * max(n_states, 8)), device, counted)
    fit = _search(some, symbols, start, rng)
    whole = Likelihood(symbols, device, counted)
    fit = whole.climb(fit.tally, fit.form, _TOL, _MAX_PASSES)
    return Learnt(as_tables(fit.tally, fit.form, symbols, steps), [], n_iter, fit.converged)


def _search(
    likelihood: Likelihood, symbols: Symbols, start: Start, rng: np.random.Generator
) -> Fit:
    n_states = len(start.tally.first)
    fit = best_form(likelihood, likelihood.climb(start.tally.blurred(BLUR), PLAIN, TOL, PASSES))
    if start.is_sound and fit.form == PLAIN:
        return fit
    clusters = cluster_start(symbols, n_states + n_spare(n_states), rng)
    other = best_form(likelihood, merge_down(likelihood, clusters, GENERAL, n_states))
    fit = other if other.evidence > fit.evidence else fit
    return best_form(likelihood, split_and_merge(likelihood, fit, rng))


def as_tables(tally: Tally, form: Form, symbols: Symbols, steps: Steps) -> Tables:
    """For all of the labels. An action never taken changes nothing, and pays the least seen."""
    visits = tally.moves.sum(axis=(0, 2))
    tally = tally.mapped(np.eye(len(visits))[:, np.argsort(-visits, kind="stable")])
    if len(symbols.offsets) == 2:
        tally = tally._replace(first=tally.moves.sum(axis=(0, 2)))
    start, moves, seen, paid = tally.estimate(form)
    if symbols.taken[0] == RESET and len(symbols.offsets) > 2:
        start = start @ moves[0]
    paid = (moves * (paid @ symbols.levels[:, None, :, None])[..., 0]).sum(axis=2)
    seen = np.broadcast_to(seen, tally.seen.shape)

    n_actions, real = len(steps.action_labels), symbols.taken >= 0
    transitions = np.tile(np.eye(len(start)), (n_actions, 1, 1))
    observations = np.tile(tally.estimate(PLAIN)[2], (n_actions, 1, 1))
    rewards = np.full((n_actions, len(start)), np.nanmin(steps.rewards))
    for table, found in (transitions, moves), (observations, seen), (rewards, paid):
        table[symbols.taken[real]] = found[real]
    return Tables(start, transitions, observations, rewards)
