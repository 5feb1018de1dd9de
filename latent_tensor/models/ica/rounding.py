"""How much of each column's variation is only the rounding of its values."""

import numpy as np

_PROBED_ROWS = 32
# A column's noise is at least this many gaps between its values; rounding once makes 0.29.
_GAPS = 0.75
# It is also at least this share of the column's spread, which allows for earlier arithmetic.
_SINGLE_FLOOR, _DOUBLE_FLOOR = 1e-5, 1e-6
_SINGLE_DIGITS, _DOUBLE_DIGITS = 7, 13  # the most of a text file that can be told in each type
_COARSEST = 1e-2  # of the spread. Coarser steps may be exact, as in ratings and prices


def rounding_errors(data: np.ndarray, mean: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """A generous standard deviation of each column's rounding, to floats or to decimals."""
    spread, rows = np.sqrt(variances), data[:: 1 + len(data) // _PROBED_ROWS].astype(float)
    with np.errstate(all="ignore"):
        is_single = (rows.astype(np.float32) == rows).all()  # even if widened since
        decimal = _decimal_gaps(rows, is_single)
    bits, floor = (24, _SINGLE_FLOOR) if is_single else (53, _DOUBLE_FLOOR)
    gaps = np.spacing(np.hypot(mean, spread)) * 2.0 ** (53 - bits)
    is_rounding = (decimal < _COARSEST * spread) & (decimal != 1)  # whole numbers are exact
    return np.hypot(_GAPS * np.maximum(gaps, np.where(is_rounding, decimal, 0)), floor * spread)


def _decimal_gaps(rows: np.ndarray, is_single: bool) -> np.ndarray:
    """The place of the last digit of each column's largest value, or 0 where digits do not end.

    That fits a fixed number of decimals, and a fixed number of significant digits.
    """
    exponents = np.floor(np.log10(abs(rows) + np.finfo(float).tiny))
    mantissas, gaps = rows / 10.0**exponents, np.zeros(rows.shape[1])
    errors, place = (
        2.0 ** (-24 if is_single else -50) * abs(mantissas),
        10.0 ** exponents.max(axis=0),
    )
    for decimals in reversed(range(_SINGLE_DIGITS if is_single else _DOUBLE_DIGITS)):
        ends = (abs(mantissas - mantissas.round(decimals)) <= errors).all(axis=0)
        if not ends.any():
            break
        gaps[ends] = place[ends] / 10**decimals
    return gaps
