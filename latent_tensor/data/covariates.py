"""Sort documents into cells by group and period, and into clusters, from their metadata."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latent_tensor.data.columns import find_column
from latent_tensor.data.dates import as_times
from latent_tensor.data.periods import period_starts

# A column with more than this many values, and fewer than two documents to each, holds ids.
FEW_GROUPS = 20
# Automatic periods: as many as a chart can show, if cells keep this many documents on average.
MOST_PERIODS, LEAST_PERIODS, CELL_DOCUMENTS = 60, 12, 30


@dataclass(frozen=True)
class Cells:
    """Which documents are compared with which.

    Attributes:
        table: A row for each cell that has documents: its `group` and `period`, where asked for.
        rows: The positions of the documents that are in a cell.
        cells: The row of `table` for each of those.
        clusters: A number for the cluster of each, or None.
        period: The periods' length: a name, a number, or None for times as they are.
        missing: For "by", "time" and "cluster", how many documents have no value.
    """

    table: pd.DataFrame
    rows: np.ndarray
    cells: np.ndarray
    clusters: np.ndarray | None
    period: str | float | None
    missing: dict[str, int]


def find_cells(
    index: pd.Index,
    metadata: pd.DataFrame | None,
    usable: np.ndarray,
    *,
    by: Any = None,
    time: Any = None,
    cluster: Any = None,
    period: str | float = "auto",
) -> Cells:
    """Sort the `usable` documents. Each covariate is a column's name, or a value a document.

    A document without a group or a time is left out. One without a cluster is its own.
    """
    keep, missing = usable.copy(), {}
    if by is not None:
        values, name = _column(by, "by", index, metadata)
        groups, labels = _categories(values)
        _refuse_ids(name, len(labels), int(np.count_nonzero(groups >= 0)))
        keep &= groups >= 0
        missing["by"] = int(np.count_nonzero(groups < 0))
    if time is not None:
        times = as_times(*_column(time, "time", index, metadata))
        keep &= ~np.isnan(times)
        missing["time"] = int(np.count_nonzero(np.isnan(times)))
    rows = np.flatnonzero(keep)
    if not len(rows):
        needs = "".join(f" and a value for {role}" for role in missing)
        raise ValueError(f"No document has words that the model knows{needs}.")

    keys, columns, length = np.zeros(len(rows), np.int64), {}, None
    if by is not None:
        keys, columns["group"] = groups[rows], labels.take(groups[rows])
    if time is not None:
        affordable = len(rows) // (CELL_DOCUMENTS * len(np.unique(keys)))
        most = min(max(affordable, LEAST_PERIODS), MOST_PERIODS)
        starts, length = period_starts(times[rows], period, most)
        if starts.dtype.kind == "f" and not (starts % 1).any() and abs(starts).max() < 2**53:
            starts = starts.astype(np.int64)
        keys = keys * len(rows) + pd.factorize(starts, sort=True)[0]
        columns["period"] = pd.Index(starts)
    _, firsts, cells = np.unique(keys, return_index=True, return_inverse=True)
    table = pd.DataFrame({key: each[firsts] for key, each in columns.items()}, range(len(firsts)))

    clusters = None
    if cluster is not None:
        clusters = _categories(_column(cluster, "cluster", index, metadata)[0])[0]
        missing["cluster"] = int(np.count_nonzero(clusters < 0))
        clusters = np.where(clusters < 0, len(index) + np.arange(len(index)), clusters)[rows]
    return Cells(table, rows, cells, clusters, length, missing)


def _column(
    given: Any, role: str, index: pd.Index, metadata: pd.DataFrame | None
) -> tuple[pd.Series, str]:
    """A value for each document, and what to call them in a message."""
    if isinstance(given, str):
        if metadata is None:
            raise ValueError(
                f"The documents have no columns, so none is named {given!r}. Pass a table, or "
                f"give {role} a value for each document."
            )
        at = find_column(list(metadata.columns), given, "The table", f"Choose one for {role}.")
        return metadata.iloc[:, at], f"The column {given!r}"
    if isinstance(given, Mapping):
        given = pd.Series(given)
    if isinstance(given, pd.Series):
        if not given.index.equals(index):
            if given.index.has_duplicates or not index.isin(given.index).all():
                raise ValueError(
                    f"The index of {role} must have each document's label, once. To match by "
                    "position instead, pass its .to_numpy()."
                )
            given = given.reindex(index)
        return given, role
    if not pd.api.types.is_list_like(given, allow_sets=False) or getattr(given, "ndim", 1) != 1:
        raise ValueError(f"{role} must be a column's name or a value for each document.")
    values = pd.Series(given)
    if len(values) != len(index):
        raise ValueError(
            f"{role} has {len(values):,} values for {len(index):,} documents. Give one for each, "
            "or the name of one column."
        )
    return values, role


def _categories(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each value's position among the sorted labels, or −1 if it is missing or blank.

    Spellings that differ in case, spacing or a final full stop count as the commonest of them.
    """
    try:
        codes, distinct = pd.factorize(values, sort=True)
    except TypeError:
        raise ValueError("A group or cluster must be one label a document, not a list.") from None
    if isinstance(values.dtype, pd.CategoricalDtype) or distinct.inferred_type != "string":
        return codes.astype(np.int64), distinct
    spellings = distinct.str.replace("[\\s\u00a0]+", " ", regex=True).str.strip()
    keys = spellings.str.normalize("NFKC").str.casefold().str.replace(r"(.)\.$", r"\1", regex=True)
    table = pd.DataFrame({"label": spellings, "key": keys})
    table["uses"] = -np.bincount(codes[codes >= 0])
    table["number"] = pd.to_numeric(table["key"], errors="coerce")
    chosen = table[table["key"] != ""].sort_values(["number", "key", "uses"]).drop_duplicates("key")
    positions = pd.Index(chosen["key"]).get_indexer(table["key"])
    return np.append(positions, -1)[codes].astype(np.int64), pd.Index(chosen["label"])


def _refuse_ids(name: str, n_groups: int, n_documents: int) -> None:
    if n_groups > max(FEW_GROUPS, n_documents / 2):
        raise ValueError(
            f"{name} has {n_groups:,} different values in {n_documents:,} documents, too many to "
            "be groups. Choose a column with few values; give dates and other numbers as time, "
            "and authors as cluster."
        )
