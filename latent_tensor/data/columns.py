"""Find a table's column by name, or the column that holds the text."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

USUAL_NAMES = """abstract article body comment comments content description doc document documents
message post review reviews sentence text texts tokens tweet"""
TEXT_NAMES = frozenset(USUAL_NAMES.split())
SAMPLE_ROWS = 1000
# Bodies are many times as long as titles; two answers to a survey are not.
CLEAR_LEAD = 3
LISTED_NAMES = 30


def plain(name: Any) -> str:
    """A name without the differences of case and spacing that people do not see."""
    return " ".join(str(name).split()).casefold()


def list_names(names: Iterable[Any]) -> str:
    """Names on one line of bounded length."""
    shown = [" ".join(str(name).split())[:40] for name in names]
    return ", ".join(shown[:LISTED_NAMES]) + (", ..." if len(shown) > LISTED_NAMES else "")


def find_column(names: Sequence[Any], name: str, table: str, advice: str) -> int:
    """The position of the column called `name`, exactly or else in another letter case."""
    found = [i for i, other in enumerate(names) if other == name]
    found = found or [i for i, other in enumerate(names) if plain(other) == plain(name)]
    if len(found) > 1:
        raise ValueError(f"{table} has {len(found)} columns named {name!r}. Rename all but one.")
    if not found:
        raise ValueError(
            f"{table} has no column {name!r}. Its columns are: {list_names(names)}. {advice}"
        )
    return found[0]


def choose_text_column(frame: pd.DataFrame, name: str | None, table: str, advice: str) -> int:
    """The position of the column asked for, or else of the one that is plainly the text."""
    names = list(frame.columns)
    if name is not None or "text" in map(plain, names):
        return find_column(names, "text" if name is None else name, table, advice)
    sample = frame.iloc[:: max(1, len(frame) // SAMPLE_ROWS)]
    words = np.array([sum(map(_count_words, column)) for _, column in sample.items()])
    if len(names) == 1:
        return 0
    # A column with a word in each cell holds labels.
    leading = np.flatnonzero((words * CLEAR_LEAD > words.max(initial=0)) & (words > len(sample)))
    usual = [i for i in leading if plain(names[i]) in TEXT_NAMES]
    if len(usual or leading) == 1:
        return int((usual or leading)[0])
    raise ValueError(
        f"{table} has no column that is plainly the text. Its columns are: {list_names(names)}. "
        f"{advice}"
    )


def _count_words(cell: Any) -> int:
    if isinstance(cell, str):
        return len(cell.split()) if any(map(str.isalpha, cell)) else 0
    return len(cell) if isinstance(cell, list | tuple | np.ndarray) else 0
