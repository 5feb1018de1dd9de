"""A table of trajectories as integer codes."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latent_tensor.data.columns import find_column, plain
from latent_tensor.models.views.reading import read_views, split_views

MISSING = -1
RESET = -2  # the action of a step that only shows an episode's first observation


@dataclass(frozen=True)
class Steps:
    """Episodes laid end to end. Each step has an action, its reward, and the observation after it.

    Attributes:
        actions, observations: (n,) codes into the labels, or `MISSING`; an action may be `RESET`.
        rewards: (n,), with NaN for a gap.
        offsets: (episodes + 1,), where each episode begins, and then n.
    """

    actions: np.ndarray
    observations: np.ndarray
    rewards: np.ndarray
    offsets: np.ndarray
    action_labels: pd.Index
    observation_labels: pd.Index


def read_steps(
    table: Any, columns: Mapping[str, Hashable] | None = None, observation_first: bool = False
) -> Steps:
    """Read a DataFrame, or what one can be made from, with a row for each step in order of time.

    Args:
        columns: The table's own names for any of "episode", "action", "observation" and "reward".
            Without an episode column the rows are one episode.
        observation_first: A row's observation was seen before its action, and not after it.
    """
    if not isinstance(observation_first, bool | np.bool_):
        raise ValueError(f"observation_first must be True or False, not {observation_first!r:.40}.")
    found = _find_columns(table, {} if columns is None else columns)
    filled = np.any([found[role].notna() for role in ("action", "observation", "reward")], axis=0)
    if "episode" in found:
        filled |= found["episode"].notna().to_numpy()
    if not filled.any():
        raise ValueError("The table has no steps.")
    found = found if filled.all() else {role: column[filled] for role, column in found.items()}
    actions, action_labels = _codes(found["action"])
    observations, observation_labels = _codes(found["observation"])
    rewards, episodes = _rewards(found["reward"]), _episodes(found.get("episode"), len(actions))

    order = np.argsort(episodes, kind="stable")
    arrays = actions[order], observations[order], rewards[order]
    offsets = np.append(0, np.bincount(episodes).cumsum())
    if observation_first:
        *shifted, offsets = _after_actions(*arrays, offsets)
        arrays = shifted[0], shifted[1], shifted[2]
    return Steps(*arrays, offsets, action_labels, observation_labels)


def _find_columns(table: Any, columns: Mapping[str, Hashable]) -> dict[str, pd.Series]:
    roles = "action", "observation", "reward", "episode"
    if not isinstance(columns, Mapping) or not set(columns) <= set(roles):
        raise ValueError(
            f"columns must map some of {', '.join(roles)} to the table's names for them, as in "
            f"{{'action': 'move'}}; not {columns!r:.80}."
        )
    if not isinstance(table, pd.DataFrame | Mapping | list | np.ndarray):
        raise ValueError(
            "Trajectories must be a DataFrame with the columns action, observation and reward, "
            f"not a {type(table).__name__}. Read a file with pandas first."
        )
    frame, found = pd.DataFrame(table), {}
    if any(levels := [name not in (None, *frame.columns) for name in frame.index.names]):
        frame = frame.reset_index([i for i, is_named in enumerate(levels) if is_named])
    names = list(frame.columns)
    for role in roles:
        if role != "episode" or role in columns or role in map(plain, names):
            name: Any = columns.get(role, role)
            advice = f"Name the right one with columns={{{role!r}: ...}}."
            found[role] = frame.iloc[:, find_column(names, name, "The table", advice)]
    return found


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


def _episodes(column: pd.Series | None, n_rows: int) -> np.ndarray:
    """Numbered in the order in which they begin."""
    if column is None:
        return np.zeros(n_rows, int)
    codes = pd.factorize(column)[0]
    if (codes < 0).any():
        raise ValueError(
            f"Row {column.index[codes.argmin()]} has no {column.name!r}. Every step needs one; "
            "where only an episode's first row has it, fill the column with ffill()."
        )
    return codes


def _after_actions(
    actions: np.ndarray, observations: np.ndarray, rewards: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Give each action the next row's observation. The first goes to a new step, a reset."""
    return (
        np.insert(actions, offsets[:-1], RESET),
        np.insert(observations, offsets[1:], MISSING),
        np.insert(rewards, offsets[:-1], np.nan),
        offsets + np.arange(len(offsets)),
    )
