"""Tables as CSV that a spreadsheet opens safely."""

import json
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

# What a spreadsheet would run. A plain signed number is only a number.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"
_DIGITS = 6


def write_csv(table: pd.DataFrame, file: BinaryIO) -> None:
    """Write the columns as UTF-8. Text that looks like a formula gets a leading apostrophe."""
    names = _as_text(pa.array([str(name) for name in table.columns])).to_pylist()
    csv.write_csv(pa.table([_cells(column) for _, column in table.items()], names=names), file)


def rounded(values: np.ndarray | pd.DataFrame) -> Any:
    """Proportions with as many digits as they have."""
    return values.round(_DIGITS)


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "biuf":
        return pa.array(column, from_pandas=True)
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        return _cells(column.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
    if isinstance(column.dtype, pd.StringDtype):
        return _as_text(pa.array(column, pa.large_string(), from_pandas=True))
    gaps = column.isna().tolist()
    cells = [None if gap else _spell(cell) for cell, gap in zip(column, gaps, strict=True)]
    return _as_text(pa.array(cells, pa.large_string()))


def _spell(cell: object) -> str:
    if isinstance(cell, list | dict | np.ndarray):
        return json.dumps(cell, ensure_ascii=False, default=_plain)
    return str(cell)


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _as_text(cells: pa.Array) -> pa.Array:
    risky = pc.and_not(*(pc.match_substring_regex(cells, rule) for rule in (_FORMULA, _NUMBER)))
    return pc.if_else(risky, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
