"""Which columns of a table of steps play which part."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from latent_tensor.data.columns import find_column

_NEEDED = "action", "observation", "reward"
_ROLES = *_NEEDED, "episode"
_NUMBER = "(s|id|idx|index|no|nr|num|number)?"
# Patterns for names in lower case, without what is neither letter nor digit.
_EPISODE = f"(episode|eps?|trajectory|traj|rollout){_NUMBER}"
_STREAM = f"(run|seed|env|worker){_NUMBER}"  # each may hold many episodes
_FLAGS = {
    "terminated": "(is)?(terminated|terminal|termination)s?",
    "ended": "(is|episode)?(done|truncated|truncation|timeout)s?|islast|episodeends?",
    "opens": "isfirst|episodestarts?",
}


class Columns:
    """The columns that matter, without the rows that are empty in all of them.

    Attributes:
        next_observation: None unless the table has one beside the observation.
        keys: The columns whose values together tell episodes, or streams of them, apart.
        is_numbered: Whether the keys tell episodes apart, or the user says that there is one.
        flags: For "terminated", "ended" and "opens", the columns that mark such rows.
        others: The rest.
    """

    def __init__(self, table: Any, given: Mapping[str, Hashable] | None) -> None:
        given = {} if given is None else given
        if not isinstance(given, Mapping) or not set(given) <= set(_ROLES):
            raise ValueError(
                f"columns must map some of {', '.join(_ROLES)} to the table's names for them, as "
                f"in {{'action': 'move'}}; not {given!r:.80}."
            )
        frame = _as_frame(table)
        left = {place: _letters(name) for place, name in enumerate(frame.columns)}

        def named(role: str) -> int:
            name: Any = given.get(role, role)
            advice = f"Name the right one with columns={{{role!r}: ...}}."
            left.pop(place := find_column(list(frame.columns), name, "The table", advice), None)
            return place

        def like(pattern: str) -> list[int]:
            return [i for i in list(left) if re.fullmatch(pattern, left[i]) and left.pop(i)]

        needed = [named(role) for role in _NEEDED]
        stems = f"({_letters(frame.columns[needed[1]])}|obs)"
        following = like(f"(next|new){stems}|{stems}next")
        if "episode" in given:
            episodes = [] if given["episode"] is None else [named("episode")]
        else:
            episodes = like(_EPISODE)
        self.is_numbered = bool(episodes) or "episode" in given
        streams = like(_STREAM) if episodes or not self.is_numbered else []

        filled = frame.iloc[:, needed + episodes].notna().to_numpy().any(axis=1)
        if not filled.any():
            raise ValueError("The table has no steps.")
        every = [column for _, column in (frame if filled.all() else frame[filled]).items()]
        self.action, self.observation, self.reward = (every[i] for i in needed)
        self.next_observation = every[following[0]] if following else None
        self.keys = [every[i] for i in episodes + streams]
        self.flags = {kind: [every[i] for i in like(names)] for kind, names in _FLAGS.items()}
        self.others = [every[i] for i in left]


def _letters(name: Any) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())


def _as_frame(table: Any) -> pd.DataFrame:
    """With named index levels as columns."""
    if not isinstance(table, pd.DataFrame | Mapping | list | np.ndarray):
        raise ValueError(
            "Trajectories must be a DataFrame with the columns action, observation and reward, "
            f"not a {type(table).__name__}. Read a file with pandas first."
        )
    frame = pd.DataFrame(table)
    levels = [i for i, name in enumerate(frame.index.names) if name not in (None, *frame.columns)]
    return frame.reset_index(levels) if levels else frame
