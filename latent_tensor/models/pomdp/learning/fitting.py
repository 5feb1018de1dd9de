"""From steps to tables: moments, then EM."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from latent_tensor.data.pomdp.tables import Tables, check_sizes
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.arguments import as_count
from latent_tensor.models.pomdp.learning.clusters import cluster_start
from latent_tensor.models.pomdp.learning.conditions import (
    fit_notes,
    has_spare_state,
    moment_notes,
    sample_notes,
)
from latent_tensor.models.pomdp.learning.likelihood import (
    PLAIN,
    Form,
    Likelihood,
    Tally,
)
from latent_tensor.models.pomdp.learning.moments import three_view_start
from latent_tensor.models.pomdp.learning.search import (
    best_form,
    n_spare,
    search,
    settle,
)
from latent_tensor.models.pomdp.learning.steps import Steps, read_steps
from latent_tensor.models.pomdp.learning.symbols import MOST_LEVELS, Symbols, as_symbols
from latent_tensor.tensors.format import check_cells

__all__ = ["Learnt", "Steps", "learn", "read_steps"]

MAX_STATES, _MAX_LABELS = 128, {"actions": 256, "observations": 4096}
_TINY = 1e-9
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

    _check_request(steps, n_states)
    symbols, most = as_symbols(steps, rng), n_states + n_spare(n_states)
    start = three_view_start(symbols, n_states, rng)
    notes = [*sample_notes(steps, symbols, n_states)]
    if not refine:
        tables = as_tables(start.tally.ordered(), PLAIN, symbols, steps)
        return Learnt(tables, [*notes, *moment_notes(steps, symbols, start)], 0, True)

    whole = Likelihood(symbols, device, counted)
    fit = best_form(whole, settle(whole, start.tally, PLAIN)) if start.is_sound else None
    if fit is None or fit.form.seen_by_action:
        n_searched = max(_SEARCHED_PER_STATE * max(n_states, 8), len(symbols) // 8)
        some = Likelihood(symbols.sample(n_searched), device, counted)
        found = search(some, start.tally, cluster_start(symbols, most, rng), rng)
        other = best_form(whole, found)
        fit = other if fit is None or other.evidence > fit.evidence else fit
        if has_spare_state(some, found) and has_spare_state(whole, fit):
            notes.append(
                f"Fewer states than {n_states} explain these steps as well, so some are alike or "
                "arbitrary. Lower n_states, or collect more steps."
            )
    fit = whole.climb(fit.tally, fit.form, _TOL, _MAX_PASSES)
    fit = replace(fit, tally=fit.tally.ordered())
    tables = as_tables(fit.tally, fit.form, symbols, steps)
    return Learnt(tables, [*notes, *fit_notes(steps, symbols, fit)], n_iter, fit.converged)


def _check_request(steps: Steps, n_states: int) -> None:
    as_count(n_states, "n_states", most=MAX_STATES)
    for kind, labels in (
        ("actions", steps.action_labels),
        ("observations", steps.observation_labels),
    ):
        if len(labels) > (most := _MAX_LABELS[kind]):
            raise ValueError(
                f"The table has {len(labels):,} different {kind}, past the limit of {most:,}. "
                "They must be labels: put measurements into bins first, as with pandas.qcut."
            )
    check_sizes(n_states, len(steps.action_labels), len(steps.observation_labels))
    check_cells((len(steps.action_labels), n_states, n_states, 8 * MOST_LEVELS), "The work space")
    check_cells((len(steps.actions), 8 * n_states), "The work space")


def as_tables(tally: Tally, form: Form, symbols: Symbols, steps: Steps) -> Tables:
    """For all of the labels. An action never taken changes nothing, and pays the least seen."""
    start, moves, seen, paid = tally.estimate(form)
    start = start @ moves[0] if symbols.has_resets else start
    # The states' long-run shares count as one episode's start, or as all if there is only one.
    visits, n_others = tally.moves.sum(axis=(0, 2)) + _TINY, len(symbols.offsets) - 2
    start = (n_others * start + visits / visits.sum()) / (n_others + 1)
    paid = (moves * (paid @ symbols.levels[:, None, :, None])[..., 0]).sum(axis=2)
    seen = np.broadcast_to(seen, tally.seen.shape)

    n_actions, real = len(steps.action_labels), symbols.taken >= 0
    transitions = np.tile(np.eye(len(start)), (n_actions, 1, 1))
    observations = np.tile(tally.estimate(PLAIN)[2], (n_actions, 1, 1))
    rewards = np.full((n_actions, len(start)), symbols.levels.min())
    for table, found in (transitions, moves), (observations, seen), (rewards, paid):
        table[symbols.taken[real]] = found[real]
    return Tables(start, transitions, observations, rewards)
