"""A table of trajectories as integer codes."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from latent_tensor.models.pomdp.learning.columns import Columns
from latent_tensor.models.pomdp.learning.episodes import find_episodes, marked
from latent_tensor.models.views.reading import read_views, split_views

MISSING = -1
RESET = -2  # the action of a step that only shows an episode's first observation
_CHANCE = 1e-6  # that an ordinary observation is seen at the ends of episodes alone
_RESTING = 4  # steps added after a terminal observation


@dataclass(frozen=True)
class Steps:
    """Episodes laid end to end. Each step has an action, its reward, and the observation after it.

    Attributes:
        actions, observations: (n,) codes into the labels, or `MISSING`; an action may be `RESET`.
        rewards: (n,), with NaN for a gap.
        offsets: (episodes + 1,), where each episode begins, and then n.
        hides_ends: Whether the table says that episodes terminate, at no observation of their own.
    """

    actions: np.ndarray
    observations: np.ndarray
    rewards: np.ndarray
    offsets: np.ndarray
    action_labels: pd.Index
    observation_labels: pd.Index
    hides_ends: bool = False


def read_steps(
    table: Any, columns: Mapping[str, Hashable] | None = None, observation_first: bool = False
) -> Steps:
    """Read a DataFrame, or what one can be made from, with a row for each step in order of time.

    Args:
        columns: The table's own names for any of "episode", "action", "observation" and "reward".
            An episode of None makes the rows one episode.
        observation_first: A row's observation was seen before its action, and not after it.
            A column of next observations implies that.
    """
    if not isinstance(observation_first, bool | np.bool_):
        raise ValueError(f"observation_first must be True or False, not {observation_first!r:.40}.")
    found = Columns(table, columns)
    observation_first = observation_first or found.next_observation is not None
    order, offsets = find_episodes(found, observation_first)
    actions, action_labels = _codes(found.action)
    seen, lasts = found.observation, offsets[1:] - 1
    if found.next_observation is not None:
        seen = pd.concat([seen, found.next_observation]).rename(seen.name)
    codes, labels = _codes(seen)
    rewards = _rewards(found.reward)
    steps = Steps(actions[order], codes[order], rewards[order], offsets, action_labels, labels)
    if found.next_observation is not None:
        following = codes[len(order) :][order]
        steps = _after_actions(_chained(steps, following, seen.index[order]), following[lasts])
    elif observation_first:
        steps = _after_actions(steps, MISSING)
    if not any(found.flags.values()):
        return steps
    terminated = np.logical_or.reduceat(marked(found, "terminated")[order], offsets[:-1])
    return _at_rest(steps, terminated)


def _codes(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Categories are all kept, in their order. Other labels are sorted."""
    if column.isna().all():
        raise ValueError(f"The column {column.name!r} is empty.")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(np.int32), column.cat.categories
    try:
        (view,) = read_views(split_views({column.name: column}), categorical=True)
    except ValueError:
        raise ValueError(
            f"The column {column.name!r} must hold hashable labels. Turn lists and arrays into "
            "tuples, as with map(tuple)."
        ) from None
    return view.values, view.labels


def _rewards(column: pd.Series) -> np.ndarray:
    try:
        if column.dtype.kind in "cmM":
            raise TypeError("they are complex, or times")
        rewards = pd.to_numeric(column.astype(object) if column.dtype == "category" else column)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The rewards in {column.name!r} must be real numbers: {error}") from None
    values = rewards.to_numpy(float, na_value=np.nan)
    if np.isinf(values).any() or np.isnan(values).all():
        raise ValueError(f"The rewards in {column.name!r} are all missing, or some are infinite.")
    return values


def _chained(steps: Steps, following: np.ndarray, rows: pd.Index) -> Steps:
    """Check each row's next observation against the next row's, and let it fill a gap there."""
    seen, foretold = steps.observations, np.roll(following, 1)
    foretold[steps.offsets[:-1]] = MISSING
    if (broken := (seen != foretold) & (seen != MISSING) & (foretold != MISSING)).any():
        raise ValueError(
            f"The observation of row {rows[broken.argmax()]} is not the next observation of the "
            "row before it. Put the rows in order of time, and add an episode or done column."
        )
    return replace(steps, observations=np.maximum(seen, foretold))


def _after_actions(steps: Steps, finals: np.ndarray | int) -> Steps:
    """Give each action the next row's observation. The first goes to a new step, a reset.

    A last step of which nothing is then known is dropped.
    """
    offsets = steps.offsets + np.arange(len(steps.offsets))
    actions = np.insert(steps.actions, steps.offsets[:-1], RESET)
    seen = np.insert(steps.observations, steps.offsets[1:], finals)
    rewards = np.insert(steps.rewards, steps.offsets[:-1], np.nan)
    lasts = offsets[1:] - 1
    empty = (actions[lasts] == MISSING) & (seen[lasts] == MISSING) & np.isnan(rewards[lasts])
    actions, seen, rewards = (np.delete(each, lasts[empty]) for each in (actions, seen, rewards))
    offsets[1:] -= empty.cumsum()
    return replace(steps, actions=actions, observations=seen, rewards=rewards, offsets=offsets)


def _at_rest(steps: Steps, terminated: np.ndarray) -> Steps:
    """Repeat each observation that only ever ends episodes, under all actions and for no reward.

    Nothing else would show that its state is never left, and plans would earn on from there.
    """
    ends, size = steps.offsets[1:], len(steps.observation_labels) + 1
    finals = steps.observations[ends - 1]
    at_ends, in_all = (np.bincount(x % size, minlength=size) for x in (finals, steps.observations))
    terminal = (at_ends == in_all) & (np.arange(size) < size - 1)
    said = np.bincount(finals[terminated] % size, minlength=size) > 0
    terminal &= said | ((len(ends) / ends[-1]) ** at_ends < _CHANCE)
    rests, taken = terminal[finals], np.unique(steps.actions[steps.actions >= 0])
    places = np.repeat(ends[rests], _RESTING)
    tried = np.random.default_rng(0).choice(taken, len(places))
    return replace(
        steps,
        actions=np.insert(steps.actions, places, tried),
        observations=np.insert(steps.observations, places, steps.observations[places - 1]),
        rewards=np.insert(steps.rewards, places, 0),
        offsets=steps.offsets + np.append(0, _RESTING * rests.cumsum()),
        hides_ends=len(np.unique(np.diff(steps.offsets)[terminated & ~rests])) > 1,
    )
