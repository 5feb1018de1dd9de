"""Long tables in files: delimited text, Parquet and workbooks."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from latent_tensor.data.dates import as_times
from latent_tensor.data.graphs import weights
from latent_tensor.data.graphs.adjacency import NO_WEIGHTS
from latent_tensor.data.graphs.edge_lists import read_edge_list
from latent_tensor.data.graphs.layout import FAILED, is_number
from latent_tensor.data.graphs.nodes import canonical_order, integers_if_lossless, plain_ids
from latent_tensor.data.graphs.options import Options
from latent_tensor.data.readers.tables import read_parquet, read_workbook
from latent_tensor.tensors.roles import choose_columns
from latent_tensor.tensors.sparse import SparseTensor
from latent_tensor.tensors.tables import from_columns, from_table

_SAMPLE_LABELS, _SAMPLE_CELLS = 20, 1000
_UNIT = "[$€£¥% '\u2019\xa0\u202f]"
_DRESSED = (
    r"[+-]?[$€£¥] ?-?\d[\d.,]*|[+-]?\d[\d.,]*[ \xa0]?[€%]|"
    "[+-]?\\d{1,3}(?:[,. '\u2019\xa0\u202f]\\d{3})+(?:[.,]\\d+)?"
)


def read_long_table(
    path: Path, format: str, modes: Sequence[Hashable] | None, value: Hashable, encoding: str
) -> SparseTensor:
    """As `from_table`. Labels stay as written, and are integers where all of them spell one."""
    frame = table_in(path, format, modes, encoding)
    if format == "parquet":
        return from_table(frame, modes, value)
    if modes is None and (value is None or isinstance(value, str | bool)):
        frame = _without_row_numbers(frame)
    numbers, faults = frame.copy(), {}
    for i, (name, column) in enumerate(frame.items()):
        if weights.holds_numbers(column := _ungrouped(column)):
            try:
                numbers.isetitem(i, weights.as_weights(column, name))
            except ValueError as error:  # which matters only if these are the values
                numbers.isetitem(i, pd.to_numeric(column.astype(object), errors="coerce"))
                faults[i] = str(error).removeprefix("Weights").removesuffix(NO_WEIGHTS)
    positions, at = choose_columns(numbers, modes, value)
    if at in faults:
        raise ValueError(f"The values{faults[at]}Correct them, or choose others with value=.")
    values = np.ones(len(frame)) if at is None else numbers.iloc[:, at].to_numpy()
    return from_columns([_as_categories(frame.iloc[:, i]) for i in positions], values)


def table_in(
    path: Path, format: str, modes: Sequence[Hashable] | None, encoding: str
) -> pd.DataFrame:
    """A file's table. Except in Parquet, cells are text, and empty ones are missing."""
    if format == "parquet":
        return read_parquet(path, None, encoding)
    names = [mode for mode in modes or () if isinstance(mode, str)]
    if format == "xlsx":
        frame = read_workbook(path, names[0] if names else "value", encoding)
        frame = frame.astype("string").apply(lambda x: x.str.strip()).replace("", pd.NA)
        if all(map(is_number, frame.columns[-1:])):
            raise ValueError("The sheet needs a header row that names each mode and the value.")
    else:
        # Positions keep the reader from asking whether the first row is a header.
        source, target = names[:2] if len(names) > 1 else (0, 1)
        table = read_edge_list(path, Options(source=source, target=target), encoding)
        frame = table.frame if table.named else _with_names(table.frame)
    if not len(frame):
        raise ValueError(f"{path} has a header but no entries.")
    return frame


def _without_row_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas and R write them under an empty name. R's `write.table` leaves that name out."""
    names, first = list(frame.columns), frame.iloc[:, 0]
    if len(names) > 2 and names.count("") == 1 and "" in (names[0], names[-1]):
        counted = first.iloc[:_SAMPLE_CELLS].fillna("").str.fullmatch(r"\d+").all()
        if counted and first.is_unique:
            return frame.iloc[:, 1:].set_axis([name for name in names if name], axis=1)
    return frame


def _with_names(frame: pd.DataFrame) -> pd.DataFrame:
    """A first row is the header if it has no number, and no cell that recurs but in its copies."""
    first = frame.iloc[0].fillna("").tolist()
    if not any(map(is_number, first)):
        same = np.column_stack([(frame[i] == x).fillna(False) for i, x in enumerate(first)])
        copies = same[:, [bool(name) for name in first]].all(axis=1)
        if not same[~copies].any():
            return frame[~copies].reset_index(drop=True).set_axis(first, axis=1)
    names = [f"mode_{m}" for m in range(len(first))]
    if weights.holds_numbers(frame.iloc[:, -1]):
        names[-1] = "value"
    return frame.set_axis(names, axis=1)


def _ungrouped(column: pd.Series) -> pd.Series:
    """Amounts such as $1,234.50 or 1.234,50 € without their unit and, if plain, their thousands."""
    sample = column.iloc[:: max(1, len(column) // _SAMPLE_CELLS)].dropna()
    if (sample.str.fullmatch(_DRESSED) & ~sample.str.fullmatch(weights.NUMBER)).any():
        column = column.str.replace(_UNIT, "", regex=True)
        for group, point in (",", "."), (".", ","):
            grouped = rf"[+-]?\d{{1,3}}(?:[{group}]\d{{3}})"
            plain = column.str.fullmatch(rf"{grouped}(?:[{group}]\d{{3}})*[{group}{point}]\d+")
            fits = column.str.fullmatch(rf"{grouped}*(?:[{point}]\d+)?|\D*")
            if plain.any() and fits.all():
                return column.str.replace(group, "", regex=False)
    return column


def _as_categories(column: pd.Series) -> pd.Series:
    """Text in the order of the numbers or dates that it spells, or else of its characters."""
    codes, labels = pd.factorize(column)
    if len(failed := labels[labels.str.fullmatch(FAILED)]):
        raise ValueError(
            f"The column {column.name!r:.40} holds {failed[0]}, where a spreadsheet's formula "
            "failed. Correct or remove those rows."
        )
    labels = integers_if_lossless(plain_ids(labels))
    order = canonical_order(labels)
    if labels.dtype.kind != "i":
        with suppress(ValueError):
            as_times(labels[:_SAMPLE_LABELS].to_series(), "")  # most labels are none, and fail soon
            order = order[as_times(labels[order].to_series(), "").argsort(kind="stable")]
    codes = np.append(order.argsort(), -1)[codes]
    return pd.Series(pd.Categorical.from_codes(codes, labels[order]), name=column.name)
