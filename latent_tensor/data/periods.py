"""Cut times into periods of the calendar, or numbers into equal steps."""

from collections.abc import Iterator
from numbers import Real

import numpy as np

# NumPy's unit, how many of them make a period, and how far into one its epoch lies: 1970 began
# on a Thursday.
CALENDAR = {
    "hour": ("h", 1, 0),
    "day": ("D", 1, 0),
    "week": ("D", 7, 3),
    "month": ("M", 1, 0),
    "quarter": ("M", 3, 0),
    "year": ("Y", 1, 0),
    "decade": ("Y", 10, 0),
}
YEARS = {"year": 1, "decade": 10}


def period_starts(
    times: np.ndarray, period: str | float, most: int
) -> tuple[np.ndarray, str | float | None]:
    """The start of each time's period, and the period: None where numbers stay as they are.

    "auto" is the shortest with at most `most` periods in use. Empty ones do not count, so a stray
    date far from the rest changes nothing.
    """
    period = period.strip().lower() if isinstance(period, str) else period
    if period != "auto":
        return _floor(times, _checked(period, times)), period
    distinct = np.unique(times)
    if times.dtype.kind == "f" and len(distinct) <= most:
        return times, None
    chosen: str | float = "decade"
    for chosen in _candidates(distinct):
        if len(np.unique(_floor(distinct, chosen))) <= most:
            break
    starts = _floor(times, chosen)
    # Dates without clocks are days, and first days of months are months.
    for longer in CALENDAR if isinstance(chosen, str) else ():
        if np.array_equal(_floor(distinct, longer), _floor(distinct, chosen)):
            chosen = longer
    return starts, chosen


def _checked(period: str | float, times: np.ndarray) -> str | float:
    if times.dtype.kind == "M":
        if period not in CALENDAR:
            raise ValueError(f"period must be auto or one of {', '.join(CALENDAR)}: {period!r}.")
        return period
    step = YEARS.get(period) if isinstance(period, str) else period
    if not isinstance(step, Real) or not 0 < step < np.inf:
        raise ValueError(
            f"The times are numbers, so period must be auto, year, decade or a positive number, "
            f"not {period!r}."
        )
    return step


def _candidates(distinct: np.ndarray) -> Iterator[str | float]:
    if distinct.dtype.kind == "M":
        yield from CALENDAR
        return
    least, most = np.log10([np.diff(distinct).min(), distinct[-1] - distinct[0]])
    for power in range(int(np.floor(max(least, most - 12))), int(np.ceil(most)) + 1):
        yield from (digit * 10.0**power for digit in (1, 2, 5))


def _floor(times: np.ndarray, period: str | float) -> np.ndarray:
    if not isinstance(period, str):
        # Rounding keeps 0.3 out of the step that ends there.
        return np.round(np.floor(np.round(times / period, 9)) * period, 12)
    unit, length, offset = CALENDAR[period]
    ticks = times.astype(f"M8[{unit}]").astype(np.int64)
    return (ticks - (ticks + offset) % length).astype(f"M8[{unit}]").astype("M8[s]")
