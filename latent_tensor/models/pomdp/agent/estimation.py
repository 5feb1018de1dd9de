"""An epoch's model: the likeliest of the last one and some new starts, after EM on all steps.

The likelihood given the actions is the same whichever policies chose them. Moments are not, so
they are taken from steps under one policy.
"""

from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from latent_tensor.data.pomdp.tables import Tables
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.pomdp.agent.playing import END
from latent_tensor.models.pomdp.learning.conditions import moment_notes
from latent_tensor.models.pomdp.learning.likelihood import PLAIN, Form, Likelihood, Tally
from latent_tensor.models.pomdp.learning.moments import three_view_start
from latent_tensor.models.pomdp.learning.search import best_form
from latent_tensor.models.pomdp.learning.steps import RESET, Steps
from latent_tensor.models.pomdp.learning.symbols import Symbols, as_symbols

_TOL, _PASSES = 1.0, 20  # nats that a round must gain; the next epoch climbs on
_BLUR = 1e-3  # of a start's probabilities, since EM hardly lifts a zero


@dataclass(frozen=True)
class Estimate:
    """A model, and what its confidence sets rest on.

    Attributes:
        tables: If episodes terminate, the last state is their end: it stays, and pays nothing.
        visits: (A, S), how often each action is expected to have been taken in each state.
        variances: (A, S), of its reward.
        notes: The conditions that failed, of a model by moments alone.
    """

    tables: Tables
    form: Form
    visits: np.ndarray
    variances: np.ndarray
    notes: tuple[str, ...] = ()


def end_code(steps: Steps) -> int | None:
    labels = steps.observation_labels.tolist()
    return labels.index(END) if END in labels else None


def fully_observed(n_actions: int, n_observations: int) -> Tables:
    """The start in which each observation is a state."""
    even, shape = np.full(n_observations, 1 / n_observations), (n_actions, n_observations, 1)
    seen = np.tile(np.eye(n_observations), (n_actions, 1, 1))
    return Tables(even, np.tile(even, shape), seen, np.zeros(shape[:2]))


def estimate(
    steps: Steps,
    starts: list[Tables],
    form: Form | None,
    rng: np.random.Generator,
    device: Cpu,
) -> Estimate:
    """The best fit from any start, by the BIC. Without a `form`, that is chosen too."""
    symbols = as_symbols(steps, rng)
    likelihood = Likelihood(symbols, device, lambda: None)
    fits = []
    for start in starts:
        tally = likelihood.expect(_parameters(start, symbols))[1]
        fits.append(likelihood.climb(tally, form or PLAIN, _TOL, _PASSES))
    fit = max(fits, key=attrgetter("evidence"))
    fit = fit if form else best_form(likelihood, fit)
    return _estimate(fit.tally, fit.form, symbols, steps)


def moment_estimate(steps: Steps, n_states: int, rng: np.random.Generator) -> Estimate:
    """With no EM, from steps under one policy."""
    symbols = as_symbols(steps, rng)
    start = three_view_start(symbols, n_states, rng)
    notes = tuple(moment_notes(steps, symbols, start))
    return replace(_estimate(start.tally, PLAIN, symbols, steps), notes=notes)


def _parameters(tables: Tables, symbols: Symbols) -> tuple[np.ndarray, ...]:
    """As the likelihood takes them: for the actions that occur, the reset, and levels of reward."""
    taken, size = np.maximum(symbols.taken, 0), tables.n_states
    moves = tables.transitions[taken]
    moves[symbols.taken == RESET] = tables.start
    seen = np.zeros((len(taken), size, symbols.n_observations))
    seen[..., : tables.n_observations] = tables.observations[taken]
    # Only the means are known: half of each law lies on the two levels beside its mean.
    ranks = np.arange(symbols.n_levels)
    pairs = zip(tables.rewards[taken], symbols.levels, strict=True)
    places = np.array([np.interp(means, levels, ranks) for means, levels in pairs])
    paid = np.maximum(1 - abs(places[..., None, None] - ranks), 0) + 1 / len(ranks)
    laws = tables.start, moves, seen, paid / 2
    return tuple((1 - _BLUR) * law + _BLUR / law.shape[-1] for law in laws)


def _estimate(tally: Tally, form: Form, symbols: Symbols, steps: Steps) -> Estimate:
    """With states by falling visits, and a row for every action, taken or not."""
    end, seen = end_code(steps), tally.seen.sum(axis=0)
    order = seen.sum(axis=1)
    if end is not None:
        order[seen[:, end].argmax()] = -1
    tally = tally.mapped(np.eye(len(order))[:, np.argsort(-order, kind="stable")])

    def for_all(table: np.ndarray) -> np.ndarray:
        """The reset goes last."""
        whole = np.zeros((len(steps.action_labels) + 1, *table.shape[1:]))
        whole[np.maximum(symbols.taken, -1)] = table
        return whole

    tally = Tally(tally.first, *map(for_all, tally[1:]))
    first, moves, seen, paid = tally.estimate(form)
    levels = for_all(symbols.levels)[:, None, None]
    chances = moves[..., None] * paid
    rewards = (chances * levels).sum(axis=(2, 3))
    variances = (chances * (levels - rewards[..., None, None]) ** 2).sum(axis=(2, 3))
    start, seen = first @ moves[-1], np.broadcast_to(seen, tally.seen.shape).copy()
    if end is not None:
        _make_absorbing(start, moves, seen, rewards, end)
    tables = Tables(start, moves[:-1], seen[:-1], rewards[:-1])
    return Estimate(tables, form, tally.moves[:-1].sum(axis=2), variances[:-1])


def _make_absorbing(
    start: np.ndarray, moves: np.ndarray, seen: np.ndarray, rewards: np.ndarray, end: int
) -> None:
    """In place: the last state alone shows the observation `end`, and nothing leaves it."""
    ending = moves * seen[:, None, :, end]
    moves -= ending
    moves[..., -1] = ending.sum(axis=2)
    moves[:, -1], seen[..., end], seen[:, -1] = 0, 0, 0
    moves[:, -1, -1], seen[:, -1, end], rewards[:, -1], start[-1] = 1, 1, 0, 0
    for law in (start, moves, seen):
        law /= law.sum(axis=-1, keepdims=True)
