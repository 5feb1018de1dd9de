"""Tell a DataFrame that is an adjacency matrix from one that lists edges."""

import numpy as np
import pandas as pd

from latent_tensor.data.columns import list_names
from latent_tensor.data.graphs.graph import Graph
from latent_tensor.data.graphs.matrices import from_matrix
from latent_tensor.data.graphs.names import is_usual, named_ends, two_kinds
from latent_tensor.data.graphs.nodes import as_ids, integers_if_lossless, plain_ids
from latent_tensor.data.graphs.options import Options
from latent_tensor.data.graphs.tables import CHOOSE_ENDS, EdgeTable, from_table
from latent_tensor.data.graphs.weights import as_weights, holds_numbers

# Two ends, a weight, a time and one more: tables of edges whose names say nothing are no wider.
WIDEST_EDGE_TABLE = 5


def from_frame(table: EdgeTable, options: Options) -> Graph:
    """The graph of a table of either kind."""
    frame = table.frame
    if options.source is not None or not len(frame) or frame.shape[1] < 2:
        return from_table(table, options)
    if table.named and _same_labels(frame.iloc[:, 0], frame.columns[1:]):
        frame = frame.set_index(frame.columns[0])
    if _is_matrix(frame, table.named):
        rows, columns = plain_ids(frame.index), plain_ids(frame.columns)
        if _same_labels(rows, columns):
            frame = frame.iloc[:, columns.astype(str).get_indexer(rows.astype(str))]
            rows = columns = integers_if_lossless(rows) if table.from_text else rows
        return _from_labelled(_numbers(frame), rows, columns, options)
    names = list(frame.columns)
    wide = len(names) > WIDEST_EDGE_TABLE and not named_ends(names)
    if wide and not any(map(is_usual, names[1:3])) and _all_numbers(frame.iloc[:, 1:]):
        raise ValueError(
            f"{len(frame):,} rows of {len(names):,} numbers ({list_names(names[:6])}, ...) are "
            f"neither a square matrix nor plainly a list of edges. {CHOOSE_ENDS} For a bipartite "
            "matrix, pass an array, or a DataFrame with the rows' ids as its index."
        )
    return from_table(table, options)


def _same_labels(rows: pd.Index | pd.Series, columns: pd.Index) -> bool:
    """Whether both hold the same ids once each. A header read from a file holds them as text."""
    if len(rows) != len(columns) or len(rows) < 2:
        return False
    first, second = (set(map(str, as_ids(labels))) for labels in (rows, columns))
    return first == second and len(first) == len(rows)


def _is_matrix(frame: pd.DataFrame, named: bool) -> bool:
    n, width = frame.shape
    if not named and frame.index.equals(pd.RangeIndex(n)):
        if n != width or n < 3 or not _all_numbers(frame):
            return False
        return n > WIDEST_EDGE_TABLE or not _numbers(frame).diagonal().any()
    names = list(frame.columns)
    if (named_ends(names) or (width > 1 and two_kinds(*names[:2]))) and not _same_labels(
        frame.index, frame.columns
    ):
        return False
    # A pivot table names its columns' axis; a table of edges has numbered rows.
    pivoted = frame.columns.name is not None or (frame.index.dtype.kind == "O" and width > 3)
    return (pivoted or _same_labels(frame.index, frame.columns)) and _all_numbers(frame)


def _all_numbers(frame: pd.DataFrame) -> bool:
    some = frame.iloc[:, :10].items()
    return all(column.dtype == bool or holds_numbers(column) for _, column in some)


def _numbers(frame: pd.DataFrame) -> np.ndarray:
    if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in frame.dtypes):
        return frame.to_numpy()
    return np.column_stack([as_weights(column, name) for name, column in frame.items()])


def _from_labelled(
    values: np.ndarray, rows: pd.Index, columns: pd.Index, options: Options
) -> Graph:
    if not (rows.is_unique and columns.is_unique):
        raise ValueError("The matrix has two rows or two columns with one label. Rename one.")
    # A cross-table of sources and targets lacks the nodes that are only one of the two.
    shared = rows.inferred_type == "string" and rows.isin(columns).any()
    one_kind = options.bipartite is False or (
        options.bipartite is None and (shared or options.directed)
    )
    if one_kind and not rows.equals(columns):
        nodes = rows.append(columns).unique()
        square = np.zeros((len(nodes), len(nodes)), values.dtype)
        square[np.ix_(nodes.get_indexer(rows), nodes.get_indexer(columns))] = values
        values, rows, columns = square, nodes, nodes
    return from_matrix(values, options, (rows, columns))
