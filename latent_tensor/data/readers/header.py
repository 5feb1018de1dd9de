"""Find the header among rows of cells, below any title, and make a table of the rest."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from latent_tensor.data.columns import TEXT_NAMES, plain

Row = list[str]
# Titles and notes above a table are a few lines; the head is enough to see its shape too.
TITLE_ROWS, HEAD_ROWS = 6, 60
MAX_CELLS = 200_000_000


def check_cells(path: Path, rows: int, columns: int) -> None:
    """Refuse a table that is too large once its gaps are filled."""
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"{path} has {rows:,} rows of {columns:,} columns, and the limit is {MAX_CELLS:,} "
            "cells. Delete stray cells and unused columns."
        )


def extent(row: Row) -> int:
    """How far a row's filled cells reach."""
    size = len(row)
    while size and not row[size - 1].strip():
        size -= 1
    return size


def names_text(row: Row, text: str | None) -> bool:
    """Whether a row holds the name asked for, or else a usual name for a column of text."""
    names = TEXT_NAMES if text is None else {plain(text)}
    return any(len(cell) < 1000 and plain(cell) in names for cell in row)


def find_header(rows: Sequence[Row], text: str | None) -> int | None:
    """The position of the header: a row wider than all above it, or below an empty one."""
    extents = [extent(row) for row in rows[:HEAD_ROWS]]
    if not any(extents):
        return None
    tally = Counter(filter(None, extents))
    usual = max(tally, key=lambda size: (tally[size], size))
    first_wide = next(i for i, size in enumerate(extents) if size >= usual)
    for i, size in enumerate(extents):
        widest = size > max(extents[:i], default=0)
        # In a table of one column, a title is as wide as the header.
        widest = widest or (usual == 1 and i < TITLE_ROWS)
        # Below the first row of full width, a name might be a value; values recur.
        if (widest or (size and not extents[i - 1])) and names_text(rows[i], text):
            repeats = [row for row in rows[i + 1 : HEAD_ROWS] if row != rows[i]]
            if i <= first_wide or not any(names_text(row, text) for row in repeats):
                return i
    return first_wide


def as_table(path: Path, rows: list[Row], text: str | None) -> pd.DataFrame:
    """The rows below the header, as strings. Empty rows and repeats of the header go."""
    start = find_header(rows, text)
    if start is None:
        raise ValueError(f"{path} is empty.")
    header = rows[start]
    # In a table of one column, "" is how an empty document is written.
    body = [row for row in rows[start + 1 :] if extent(row) or (row == [""] and len(header) == 1)]
    if len(header) > 1:
        body = [row for row in body if row != header]
    if not body:
        raise ValueError(f"{path} has a header but no rows below it.")
    if text is None and not names_text(header, None) and _is_data(header, body[:HEAD_ROWS]):
        raise ValueError(
            f"{path} seems to have no header row. Add one; or name the text's column with text= "
            "or --text; or read a document a line with format='lines' or --format lines."
        )
    width = max(map(extent, [header, *body]))
    check_cells(path, len(body), width)
    frame = pd.DataFrame(
        [(row + [""] * width)[:width] for row in body], columns=range(width), dtype=object
    )
    names = [name.strip() for name in (header + [""] * width)[:width]]
    used = [i for i, name in enumerate(names) if name or any(map(str.strip, frame[i]))]
    return frame[used].set_axis([names[i] or f"column {i + 1}" for i in used], axis=1)


def _is_data(header: Row, body: list[Row]) -> bool:
    """Names do not recur below, are not all numbers, and are prose only as questions."""
    for i, name in enumerate(cell.strip() for cell in header):
        prose = len(name.split()) > 5 and not name.endswith(("?", ":"))
        recurs = bool(name) and any(row[i : i + 1] == [name] for row in body)
        if prose or recurs or (i == 0 and name.isdigit() and len(header) > 1):
            return True
    return False
