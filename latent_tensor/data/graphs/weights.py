"""Choose the column of weights, and read its numbers."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from latent_tensor.data.graphs.adjacency import NO_WEIGHTS

NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"
# 1,234 is a thousand to some and one and a bit to others.
GROUPED = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_MISSING = "", "na", "nan", "n/a", "null", "none"
GAPS = (*_MISSING, "inf")  # cells that are no sign of a column of text
# A million seconds are twelve days; nanoseconds since 1970 stay below 1e19.
CLOCKS, YEARS = (1e6, 1e19), (1800, 2100)


def holds_numbers(column: pd.Series) -> bool:
    """Whether most filled cells are numbers."""
    if pd.api.types.is_numeric_dtype(column):
        return not pd.api.types.is_bool_dtype(column)
    sample = column.iloc[:: max(1, len(column) // 1000)].dropna().astype(str).str.strip()
    return bool(sample.str.match(NUMBER).sum() * 2 > (~sample.str.lower().isin(GAPS)).sum())


def as_weights(column: pd.Series, name: Any) -> np.ndarray:
    """A column as float64, in which an empty cell is NaN."""
    try:
        if column.dtype.kind in "mMc":
            raise ValueError(f"it is of type {column.dtype}")
        if pd.api.types.is_string_dtype(column):
            return _parse(pa.array(column))
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"Weights in {name!r} must be numbers: {error}. {NO_WEIGHTS}") from None


def _parse(texts: Any) -> np.ndarray:
    try:
        return np.asarray(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        texts = pc.utf8_trim_whitespace(texts)
    commas = texts.filter(pc.match_substring(texts, ","))
    if len(commas) and pc.all(pc.match_substring_regex(commas, GROUPED)).as_py():
        raise ValueError(f"the comma in {commas[0]} may mark thousands or decimals; remove it")
    points = texts.filter(pc.match_substring(texts, "."))
    if len(commas) and len(points):
        raise ValueError(f"{commas[0]} has a comma and {points[0]} a point; write them one way")
    texts = pc.replace_substring_regex(texts, f"(?i)^({'|'.join(_MISSING)})$", "nan")
    odd = texts.filter(pc.invert(pc.match_substring_regex(texts, NUMBER + "|^nan$|(?i:^inf$)")))
    if len(odd):
        raise ValueError(f"{odd[0].as_py()[:40]!r} is not one")
    return np.asarray(pc.replace_substring(texts, ",", ".").cast(pa.float64()))


def looks_like_time(values: np.ndarray) -> bool:
    """Whether numbers are years, dates as 20240131, or readings of a clock."""
    values = values[np.isfinite(values)]
    if not len(values):
        return False
    least, most, whole = values.min(), values.max(), bool((values == np.floor(values)).all())
    if CLOCKS[0] <= np.median(values) and most < CLOCKS[1]:
        return whole or bool(most < 10 * least)
    return whole and bool(YEARS[0] <= least <= most <= YEARS[1])
