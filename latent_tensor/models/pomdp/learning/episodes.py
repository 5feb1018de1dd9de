"""Where the episodes of a table begin and end."""

import numpy as np
import pandas as pd

from latent_tensor.data.columns import plain
from latent_tensor.models.pomdp.learning.columns import Columns

_TRUTHS = {"true": True, "yes": True, "1": True, "1.0": True}
_TRUTHS |= dict.fromkeys(["false", "no", "0", "0.0", ""], False)


def find_episodes(columns: Columns, observation_first: bool) -> tuple[np.ndarray, np.ndarray]:
    """The rows in order of episode and time, and where each episode begins in that order."""
    groups = np.zeros(len(columns.action), int)
    for key in columns.keys:
        codes = _key_codes(key)
        groups = pd.factorize(groups * (codes.max() + 1) + codes)[0]
    order = np.argsort(groups, kind="stable")
    opens = np.diff(groups[order], prepend=-1) > 0
    if not columns.is_numbered and any(columns.flags.values()):
        ends = marked(columns, "terminated", "ended")[order]
        # A row of nothing but an observation, after an end, holds the final one.
        final = (columns.action.isna() & columns.reward.isna()).to_numpy()[order]
        final = final & np.append(False, ends[:-1]) & ~opens & observation_first
        opens[1:] |= (ends | final)[:-1] & ~final[1:]
        opens |= marked(columns, "opens")[order]
    elif not columns.is_numbered:
        for column in columns.others:
            _check_not_episodes(column.iloc[order], opens)
    return order, np.append(np.flatnonzero(opens), len(order))


def marked(columns: Columns, *kinds: str) -> np.ndarray:
    """The rows that any flag of these kinds marks. An empty cell marks nothing."""
    rows = np.zeros(len(columns.action), bool)
    for column in (column for kind in kinds for column in columns.flags[kind]):
        codes, values = pd.factorize(column)
        if odd := [value for value in values if plain(value) not in _TRUTHS]:
            raise ValueError(
                f"The column {column.name!r} is taken to mark where episodes end or begin, but it "
                f"holds {odd[0]!s:.40}. Make it True or False, or drop it."
            )
        rows |= np.array([*(_TRUTHS[plain(value)] for value in values), False])[codes]
    return rows


def _key_codes(column: pd.Series) -> np.ndarray:
    codes = pd.factorize(column)[0]
    if (codes < 0).any():
        raise ValueError(
            f"Row {column.index[codes.argmin()]} has no {column.name!r}. Every step needs one; "
            "where only an episode's first row has it, fill the column with ffill()."
        )
    return codes


def _check_not_episodes(column: pd.Series, opens: np.ndarray) -> None:
    """Refuse a column that labels runs of rows, or counts steps anew, within an episode."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:
        return
    if not 1 < len(values) <= len(codes) / 2 or codes.min() < 0:
        return
    inside = ~opens[1:]
    changes = np.diff(codes) != 0
    labels_runs = changes.sum() < len(values) and (changes & inside).any()
    counts_anew = False
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy(float)
        anew = numbers[1:] == numbers.min()
        counts_anew = (anew & inside).any() and len(values) > 2
        counts_anew = counts_anew and (anew | (numbers[1:] == numbers[:-1] + 1)).all()
    if labels_runs or counts_anew:
        raise ValueError(
            f"The table has no episode column, but {column.name!r} "
            f"{'labels runs of rows' if labels_runs else 'counts anew'}, as if there were several "
            "episodes. Name a column that tells them apart with columns={'episode': ...}, or say "
            "columns={'episode': None} if the rows are one episode."
        )
