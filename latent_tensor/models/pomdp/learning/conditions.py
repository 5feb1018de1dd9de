"""Which condition of learning failed, in words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from latent_tensor.data.columns import list_names
from latent_tensor.models.pomdp.learning.likelihood import Fit, Likelihood
from latent_tensor.models.pomdp.learning.moments import Start
from latent_tensor.models.pomdp.learning.search import merge_down
from latent_tensor.models.pomdp.learning.steps import Steps
from latent_tensor.models.pomdp.learning.symbols import Symbols
from latent_tensor.models.pomdp.learning.windows import LEAST_COUNT, policy_counts

_STEPS_PER_PARAMETER = 5
_TESTED, _PLAIN_LEAD = 50_000, 10  # steps; a ratio of nats


def sample_notes(steps: Steps, symbols: Symbols, n_states: int) -> Iterator[str]:
    """What the table lacks, whatever the method."""
    labels, real = steps.action_labels, steps.actions >= 0
    counts = np.bincount(steps.actions[real], minlength=len(labels))
    unpaid = np.bincount(steps.actions[real], ~np.isnan(steps.rewards[real]), len(labels)) == 0
    if (counts == 0).any():
        yield (
            f"These actions were never taken: {list_names(labels[counts == 0])}. Each is set to "
            "leave the state as it is and pay the least reward seen, so that plans avoid it."
        )
    if (unpaid := unpaid & (counts > 0)).any():
        yield (
            f"No reward is recorded for these actions: {list_names(labels[unpaid])}. Each is set "
            "to pay the least reward seen."
        )
    n_parameters = n_states * ((counts > 0).sum() * n_states + symbols.n_observations - 1)
    rare = (counts > 0) & (counts < _STEPS_PER_PARAMETER * n_states)
    if counts.sum() < _STEPS_PER_PARAMETER * n_parameters:
        yield (
            f"{counts.sum():,} steps are few for {n_parameters:,} parameters, so the tables are "
            "mostly noise. Collect more steps, or lower n_states."
        )
    elif rare.any():
        yield f"These actions were taken too seldom to learn: {list_names(labels[rare])}."
    if n_states > 1 and np.diff(symbols.offsets).max() < 3:
        yield (
            "No episode has three steps, which hidden states need to show. Check that the episode "
            "column numbers episodes, and not rows."
        )
    if steps.hides_ends:
        yield (
            "Episodes terminate at no observation of their own, so the model takes their ends for "
            "time limits, and plans earn on beyond them. Give each terminal step an observation "
            "such as 'end', and count its state in n_states."
        )
    if not symbols.has_resets and _answers_late(symbols):
        yield (
            "Observations depend on the previous row's action, and not on their own row's. If each "
            "was seen before its row's action, fit with observation_first=True."
        )


def moment_notes(steps: Steps, symbols: Symbols, start: Start) -> Iterator[str]:
    """The conditions of the three views, which EM does without."""
    n_states, advice = len(start.tally.first), "refine=True does not need that."
    if gap := _gap(policy_counts(symbols)[1:-1, symbols.taken >= 0]):
        action = steps.action_labels[symbols.taken[symbols.taken >= 0][gap[1]]]
        yield (
            f"The action {action} never followed the observation "
            f"{steps.observation_labels[gap[0]]}. The moments need a policy that explores; {advice}"
        )
    if start.seen_by_action:
        yield (
            "The observations depend on the action, or n_states is too low. The moments need "
            f"observations that depend on the state alone; {advice}"
        )
    for n_clear, what in (start.n_shown, "observations"), (start.n_moved, "transitions"):
        if n_clear < n_states:
            yield (
                f"The {what} show rank {n_clear} above sampling noise. The moments need the rank "
                f"of n_states, {n_states}; {advice}"
            )


def fit_notes(steps: Steps, symbols: Symbols, fit: Fit) -> Iterator[str]:
    """What EM could not learn."""
    if gap := _gap(fit.tally.moves.sum(axis=2).T[:, symbols.taken >= 0]):
        action = steps.action_labels[symbols.taken[symbols.taken >= 0][gap[1]]]
        yield (
            f"The policy did not explore: it never took the action {action} in state {gap[0]}. "
            "Such rows of the tables hold the action's average over the other states."
        )
    if not fit.converged:
        yield "EM had not come to rest, as the data hardly tell some states apart."


def has_spare_state(likelihood: Likelihood, fit: Fit) -> bool:
    """Whether one state fewer explains the steps as well, for its price."""
    if (n_states := len(fit.tally.first)) == 1:
        return False
    return merge_down(likelihood, fit, n_states - 1).evidence > fit.evidence - 1


def _answers_late(symbols: Symbols) -> bool:
    """By two G-tests: of each of those actions against the observation, given the one before."""
    rows = np.flatnonzero(symbols.elapsed[:_TESTED] > 0)
    before, seen = symbols.observations[rows - 1], symbols.observations[rows]

    def fitted(contexts: np.ndarray) -> float:
        """The observations' log-likelihood, less what sampling alone adds to it."""
        cells = np.bincount(pd.factorize(contexts * (symbols.n_observations + 1) + seen)[0])
        sums = np.bincount(pd.factorize(contexts)[0])
        return float(cells @ np.log(cells) - sums @ np.log(sums)) - (len(cells) - len(sums)) / 2

    own, previous = (
        fitted(before * symbols.n_actions + symbols.actions[rows - lag]) - fitted(before)
        for lag in (0, 1)
    )
    return previous > _PLAIN_LEAD * max(own, symbols.n_observations * symbols.n_actions**0.5)


def _gap(counts: np.ndarray) -> tuple[int, int] | None:
    """A cell that is empty, though its row and column would give it many."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
    found = np.argwhere((counts < 1) & (expected >= LEAST_COUNT)).tolist()
    return (found[0][0], found[0][1]) if found else None
