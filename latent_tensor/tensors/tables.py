"""A long table, with a row for each entry, as a sparse tensor with labels."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from latent_tensor.tensors.roles import NOT_LONG, choose_columns, holds_numbers
from latent_tensor.tensors.sparse import SparseTensor


def from_table(
    table: Any, modes: Sequence[Hashable] | None = None, value: Hashable | None = None
) -> SparseTensor:
    """Each mode's labels are its column's distinct ones, sorted; or else all its categories.

    Rows with the same labels are summed, and a value of NaN makes its entry missing.

    Args:
        table: A DataFrame, whose named index counts as columns; or a Series with a MultiIndex.
        modes: The columns of labels. By default, all but that of the values.
        value: The column of values, or False to count rows. By default it is the column that
            plainly holds them, and rows are counted where none may.
    """
    if isinstance(table, pd.Series):
        value = table.index.nlevels if value is None else value
        table = _with_index(table.to_frame("value"))
    elif not isinstance(table, pd.DataFrame):
        table = table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)
    if not len(table):
        raise ValueError("The table has no rows.")
    table = as_long(table, guessing=modes is None)
    positions, at = choose_columns(table, modes, value)
    values = (
        np.ones(len(table)) if at is None else table.iloc[:, at].to_numpy(float, na_value=np.nan)
    )
    return from_columns([table.iloc[:, i] for i in positions], values)


def from_columns(columns: Sequence[pd.Series], values: np.ndarray) -> SparseTensor:
    """From a column of labels for each mode."""
    indices, labels = np.empty((len(values), len(columns)), np.int64), []
    for mode, column in enumerate(columns):
        indices[:, mode], distinct = _number(column)
        labels.append(distinct.rename(column.name))
    return SparseTensor(indices, values, [*map(len, labels)], labels=tuple(labels))


def as_long(frame: pd.DataFrame, guessing: bool) -> pd.DataFrame:
    """The table with any labels of its index as columns, unless it has the marks of a matrix."""
    index, names = frame.index, frame.columns
    named = index.nlevels > 1 or index.name is not None
    if guessing and len(names) > 1:
        unnamed = names.nlevels > 1 or not all(isinstance(name, str) for name in names)
        labelled = named or index.dtype.kind not in "iu"
        if unnamed or (labelled and all(holds_numbers(column) for _, column in frame.items())):
            raise ValueError(f"The table looks like a matrix. {NOT_LONG}")
    return _with_index(frame) if named and not set(index.names) <= set(names) else frame


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    names = [f"mode_{m}" if name is None else name for m, name in enumerate(frame.index.names)]
    return frame.rename_axis(names).reset_index(allow_duplicates=True)


def _number(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """The position of each row's label among the distinct ones, and those."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, labels = column.cat.codes.to_numpy(), column.cat.categories
    else:
        try:
            codes, labels = pd.factorize(column)
        except TypeError as error:
            raise ValueError(f"Column {column.name!r:.40} cannot label a mode: {error}.") from None
        try:
            order = labels.argsort()
        except TypeError:  # a mixture, as of numbers and text
            order = labels.map(repr).argsort()
        codes, labels = np.append(order.argsort(), -1)[codes], labels[order]
    if (gaps := codes < 0).any():
        raise ValueError(
            f"Column {column.name!r:.40} has no label in {gaps.sum():,} of {len(gaps):,} rows, "
            f"first in data row {gaps.argmax() + 1:,}. Drop those rows, or give them a label."
        )
    return codes, labels
