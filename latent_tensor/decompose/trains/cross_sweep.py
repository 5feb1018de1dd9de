"""One pass of cross interpolation along a train (Oseledets and Tyrtyshnikov 2010).

At each bond the function is a matrix: a row for each chosen prefix followed by each index of the
mode, and a column for each suffix. A few rows show which of many suffixes are worth reading. Those
are read, and others until they add no rank. Maxvol then chooses the rows that interpolate the rest,
which are the next bond's prefixes.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from latent_tensor.decompose.trains.cross_function import BlackBox
from latent_tensor.linalg.maxvol import column_basis, skeleton_of, spanning_columns

SPARE = 2  # columns that must add no rank before a bond is taken to have enough
_CANDIDATES = 20  # suffixes to glimpse beyond twice the rank
# Random candidates leave gaps in their distances from a peak. So a ladder of others follows a few.
_RUNGS, _BEFORE_LADDER = 12, 8


@dataclass(frozen=True)
class View:
    """The function with its modes in order or reversed, so that every sweep runs rightwards."""

    box: BlackBox
    shape: tuple[int, ...]
    is_reversed: bool = False

    def turned(self) -> "View":
        return View(self.box, self.shape[::-1], not self.is_reversed)

    def at(self, points: np.ndarray) -> np.ndarray:
        return self.box.at(points[:, ::-1] if self.is_reversed else points)

    def columns(self, prefixes: np.ndarray, suffixes: np.ndarray) -> np.ndarray:
        """The transposed matrix with a row for each prefix and a column for each suffix."""
        if self.is_reversed:
            return self.box.pairs(suffixes[:, ::-1], prefixes[:, ::-1]).T.copy()
        return self.box.pairs(prefixes, suffixes)


@dataclass(frozen=True)
class Interpolant:
    """A train that equals the function along the last mode after each of the last prefixes.

    Attributes:
        cores: Coefficients of about one at most, and then the function's values.
        prefixes: For each mode m, the (rank, m) indices chosen before it.
        rows: For each bond, which rows of its matrix those are.
        is_cramped: Whether some bond wanted more columns than it was allowed.
    """

    cores: list[np.ndarray]
    prefixes: list[np.ndarray]
    rows: list[np.ndarray]
    is_cramped: bool


def sweep(
    view: View,
    suffixes: list[np.ndarray],
    pool: np.ndarray,
    peak: np.ndarray,
    widths: list[tuple[int, int]],
    tolerance: float,
    floor: float,
) -> Interpolant:
    """Interpolate the function, in about Σ rank × size × (rank + `SPARE`) evaluations.

    Args:
        suffixes: For each bond, the columns to read first.
        pool: Points whose ends are the further columns, in the order to try them.
        peak: The point of the largest value, near which the function is apt to change most.
        widths: For each bond, the fewest and the most columns to read.
        tolerance, floor: As for `column_basis`.
    """
    cores, prefixes, chosen, is_cramped = [], [np.empty((1, 0), np.int64)], [], False
    for mode, (least, most) in enumerate(widths):
        rank, rows = len(prefixes[-1]), _extended(prefixes[-1], view.shape[mode])
        ends, first = pool[:, mode + 1 :], least + _BEFORE_LADDER
        ladder = _ladder(peak[mode + 1 :], view.shape[mode + 1 :])
        columns = np.concatenate([suffixes[mode], ends[:first], ladder, ends[first:]])
        columns, width = _distinct(columns, view.box.words[0, mode + 1 :], 2 * most), least
        if most > SPARE:
            shown = columns[: least + _CANDIDATES + 2 * rank]
            glimpse = view.columns(rows[_glimpsed(rank, view.shape[mode], least)], shown)
            picks = spanning_columns(glimpse, tolerance, floor, least)
            others = np.delete(np.arange(len(columns)), picks)
            width = min(most, len(picks) + max(SPARE, int((others < least).sum())))
            columns = columns[np.concatenate([picks, others])]
        while True:
            basis = column_basis(view.columns(rows, columns[:width]), tolerance, floor)
            is_enough = len(basis) + SPARE <= width or len(basis) == len(rows)
            if is_enough or width >= min(most, len(columns)):
                break
            width = min(most, width + max(SPARE, width // 3))
        is_cramped |= not is_enough and len(columns) > most
        pivots, coefficients = skeleton_of(basis)
        cores.append(np.ascontiguousarray(coefficients).reshape(rank, -1, len(pivots)))
        prefixes.append(rows[pivots])
        chosen.append(pivots)
    last = view.columns(_extended(prefixes[-1], view.shape[-1]), prefixes[0])
    return Interpolant([*cores, last.reshape(-1, view.shape[-1], 1)], prefixes, chosen, is_cramped)


def most_evaluations(shape: tuple[int, ...], widths: np.ndarray) -> float:
    """A bound on what `sweep` reads, with at most these many columns at each bond."""
    cells = np.cumsum(np.log(shape))
    before, after = (np.exp(np.minimum(x, 40)) for x in (cells[:-1], cells[-1] - cells[:-1]))
    ranks = np.append(1, np.minimum(widths, before))
    rows, read = ranks * shape, np.minimum(widths, after)
    glimpsed = (np.minimum(2 * widths, after) - read) * (widths > SPARE)
    n_rows = np.minimum(rows[:-1], _n_glimpsed(ranks[:-1], np.array(shape[:-1]), widths))
    return round(rows[:-1] @ read + rows[-1] + n_rows @ glimpsed)


def spread(count: int) -> np.ndarray:
    """Numbers from zero to below one, of which any first few lie evenly."""
    return np.arange(count) * ((5**0.5 - 1) / 2) % 1


def _extended(prefixes: np.ndarray, size: int) -> np.ndarray:
    rows = np.empty((len(prefixes), size, prefixes.shape[1] + 1), np.int64)
    rows[:, :, :-1], rows[:, :, -1] = prefixes[:, None], np.arange(size)
    return rows.reshape(len(prefixes) * size, -1)


def _ladder(start: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Points on the way to the farthest corner, after numbers of steps that grow by one ratio."""
    moves = np.where(2 * start < shape, np.subtract(shape, 1), 0) - start
    marks = np.append(0, np.cumsum(abs(moves)))
    total = max(1, int(marks[-1]))
    lengths = np.unique(np.round(total ** (np.arange(_RUNGS) / _RUNGS)))
    return start + np.sign(moves) * np.diff(np.outer(lengths, marks) // total).astype(np.int64)


def _n_glimpsed(rank: Any, size: Any, width: Any) -> Any:
    """Twice the likely rank, or half as many as one fibre of a long mode holds."""
    return np.maximum(2 * np.maximum(rank, width) + 6, np.minimum(size // 2, 64))


@lru_cache(256)
def _glimpsed(rank: int, size: int, width: int) -> np.ndarray:
    """A few of a bond's rows, over all its prefixes and the length of its mode."""
    numbers = np.arange(min(rank * size, _n_glimpsed(rank, size, width)))
    if len(numbers) == rank * size:
        return numbers
    return numbers % rank * size + (spread(len(numbers)) * size).astype(np.int64)


def _distinct(rows: np.ndarray, words: np.ndarray, most: int) -> np.ndarray:
    """The first of the rows that differ, in their order."""
    firsts = np.unique(rows @ words, return_index=True)[1]
    firsts.sort()
    return rows[firsts[:most]]
