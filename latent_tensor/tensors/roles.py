"""Which columns of a long table are the modes, and which holds the values."""

import numbers
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

_VALUES = r"(values?|val|counts?|n|weight|rating|score|amount|quantity|qty|total|freq(uency)?)"
# Numbers under these names label a mode: year, day_of_week, store_id, itemId.
_LABELS = (
    r"(?i:(.*[\W_])?(id|code|zip|year|quarter|month|week|weekday|day|date|hour|minute|time|"
    r"timestamp|period|mode_\d+))|.*[a-z]I[dD]"
)
# Tensors in long tables seldom pass order six; a matrix mostly has more columns than this.
_MOST_GUESSED_MODES = 8
# Fewer rows than this may all differ in a true mode.
_MANY_ROWS = 20
_SAMPLE_ROWS = 100_000
NAME_MODES = "Name the columns that label the modes with modes=[...]"
NOT_LONG = (
    "A long table has a row for each entry and a column for each mode. "
    f"{NAME_MODES}; melt a wide table first, or pass a matrix as an array."
)


def choose_columns(frame: pd.DataFrame, modes: Any, value: Any) -> tuple[list[int], int | None]:
    """The positions of the modes' columns, and of the values' unless rows are to be counted."""
    names = list(frame.columns)
    if isinstance(modes, str | numbers.Integral):
        modes = [modes]
    found = [] if modes is None else [find(names, mode) for mode in modes]
    at = None if value is None or value is False else find(names, value)
    if len({*found, at}) <= len(found):
        raise ValueError("A column is named twice among the modes and the value.")
    others = [i for i in range(len(names)) if i not in found]
    if value is None:
        at = _value_column(frame, others, found)
    if at is not None and not holds_numbers(frame.iloc[:, at]):
        raise ValueError(
            f"The values in {names[at]!r:.40} must be real numbers, not {frame.iloc[0, at]!r:.40}. "
            "Convert them, name another column with value=, or count the rows with value=False."
        )
    if modes is None:
        found = [i for i in others if i != at]
        _check_long(frame, found)
    if not found:
        raise ValueError(f"The table has no column of labels. {NOT_LONG}")
    return found, at


def find(names: Sequence[Any], column: Any) -> int:
    """A column by its name, else by its name in another letter case, else by its position."""
    found = [i for i, name in enumerate(names) if name == column]
    found = found or [i for i, name in enumerate(names) if _plain(name) == _plain(column)]
    if not found and isinstance(column, numbers.Integral) and 0 <= int(column) < len(names):
        return int(column)
    if len(found) != 1:
        raise ValueError(
            f"The table has {len(found) or 'no'} columns named {column!r:.40}. Its columns are: "
            f"{_listed(names)}."
        )
    return found[0]


def holds_numbers(column: pd.Series) -> bool:
    if column.dtype == object:
        kinds = "integer", "floating", "mixed-integer-float", "decimal", "boolean"
        return pd.api.types.infer_dtype(column) in kinds
    return column.dtype.kind in "biuf"


def _value_column(frame: pd.DataFrame, others: list[int], modes: list[int]) -> int | None:
    """By its name, or by being the only one that may be; and never by a close guess."""
    names = frame.columns
    usual = [i for i in others if re.fullmatch(_VALUES, _plain(names[i]))]
    if len(usual) == 1 and (usual[0] == others[-1] or holds_numbers(frame.iloc[:, usual[0]])):
        return usual[0]
    numeric = [i for i in others if holds_numbers(frame.iloc[:, i])]
    numeric = [i for i in numeric if not re.fullmatch(_LABELS, str(names[i])[-100:])]
    if not numeric:
        return None
    head, last = frame.iloc[:_SAMPLE_ROWS], numeric[-1]
    fractional = [i for i in numeric if _has_fractions(head.iloc[:, i])]
    measured = [i for i in fractional if _is_measured(head.iloc[:, i])]
    if not modes and len(measured) == 1:
        return measured[0]
    if not modes and last == others[-1] > 0:
        # Where the other columns tell the rows apart, the last adds nothing as a mode.
        if fractional == [last] or not head.iloc[:, :-1].duplicated().any():
            return last
    elif len(numeric) == 1 and (fractional or len(others) == 1):
        return last
    if not modes:
        _check_long(frame, others[1:] if others[0] in numeric else others[:-1])
    raise ValueError(
        f"It is not clear which column, if any, holds the values: {_listed(names[numeric])}. "
        "Name it with value=, or count the rows with value=False."
    )


def _check_long(frame: pd.DataFrame, modes: list[int]) -> None:
    """Refuse to guess the modes of what may be a matrix, or a table of measurements."""
    if len(modes) > _MOST_GUESSED_MODES:
        raise ValueError(f"The table would have {len(modes):,} modes. {NOT_LONG}")
    if len(modes) < 2:
        return
    head = frame.iloc[:_SAMPLE_ROWS]
    n_numeric = sum(holds_numbers(head.iloc[:, i]) for i in modes)
    for i in modes:
        column = head.iloc[:, i]
        numeric = holds_numbers(column)
        telling = len(head) >= _MANY_ROWS or (not numeric and n_numeric > 1)
        if (numeric and _is_measured(column)) or (telling and _n_distinct(column) == len(head)):
            raise ValueError(
                f"Column {frame.columns[i]!r:.40} hardly repeats, so it is no mode. {NOT_LONG}"
            )


def _is_measured(column: pd.Series) -> bool:
    return _has_fractions(column) and 2 * _n_distinct(column) > len(column)


def _n_distinct(column: pd.Series) -> int:
    try:
        return column.nunique()
    except TypeError:  # lists, which get their own error when they are numbered
        return 0


def _has_fractions(column: pd.Series) -> bool:
    values = column.to_numpy(float, na_value=np.nan)
    return bool((values > np.floor(values)).any())


def _plain(name: Any) -> str:
    return " ".join(str(name).split()).casefold()


def _listed(names: Sequence[Any]) -> str:
    return ", ".join(f"{name!r:.40}" for name in names[:30]) + ", ..." * (len(names) > 30)
