"""Who belongs where, from any of its usual forms to a sparse (nodes, communities) matrix."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_numeric_dtype
from scipy import sparse


class Memberships(NamedTuple):
    """Weights of shape (nodes, communities), and each row's id; None where rows are positions."""

    weights: sparse.csc_array
    ids: pd.Index | None

    @property
    def nodes(self) -> pd.Index:
        return pd.RangeIndex(self.weights.shape[0]) if self.ids is None else self.ids

    def on(self, nodes: pd.Index) -> sparse.csc_array:
        """A row for each of `nodes`. Other nodes are dropped, and those not known get zeros."""
        if nodes.equals(self.nodes):
            return self.weights
        rows = nodes.get_indexer(self.nodes)
        if len(rows) and len(nodes) and rows.max() < 0:
            _check_same_kind(self.nodes, nodes)
        known = np.flatnonzero(rows >= 0)
        moves = np.ones(len(known)), (rows[known], known)
        return sparse.csc_array(moves, shape=(len(nodes), len(rows))) @ self.weights


def as_memberships(given: Any) -> Memberships:
    """Read a matrix or a table of weights, one label a node, or each community's ids."""
    if isinstance(given, pd.DataFrame):
        zeros_left_out = all(getattr(kind, "fill_value", None) == 0 for kind in given.dtypes)
        values = given.sparse.to_coo() if zeros_left_out and given.size else given.to_numpy(float)
        return Memberships(_checked_weights(values), _distinct(given.index))
    if sparse.issparse(given) or getattr(given, "ndim", None) == 2:
        return Memberships(_checked_weights(given), None)
    if isinstance(given, Mapping):
        given = pd.Series(list(given.values()), _index(given))
    if isinstance(given, pd.Series):
        return Memberships(_from_labels(given), _distinct(given.index))
    if not is_list_like(given):
        raise TypeError(
            f"Communities are lists of ids, labels or a matrix, not {type(given).__name__}."
        )
    if not isinstance(given, np.ndarray) or given.dtype == object:
        given = list(given)
        if all(is_list_like(members) for members in given):
            return _from_lists(given)
    return Memberships(_from_labels(pd.Series(given)), None)


def as_cover(given: Any) -> Memberships:
    """`as_memberships`, where a node is in a community or not."""
    cover = as_memberships(given)
    if (cover.weights.data != 1).any():
        raise ValueError(
            "A matrix of communities holds only 0 and 1. Pass a model's communities(), "
            "or cut the weights first."
        )
    return cover


def on_same_nodes(
    truth: Memberships, found: Memberships, nodes: Any
) -> tuple[sparse.csc_array, sparse.csc_array]:
    """Both with a row for each of `nodes`, or else for each node that either names."""
    if truth.ids is None and found.ids is None and len(truth.nodes) != len(found.nodes):
        raise ValueError(f"truth has {len(truth.nodes)} nodes, and found {len(found.nodes)}.")
    if nodes is None:
        others = found.nodes[~found.nodes.isin(truth.nodes)]
        if len(others) == len(found.nodes) > 0 and len(truth.nodes):
            _check_same_kind(truth.nodes, found.nodes)
        nodes = truth.nodes.append(others) if len(others) else truth.nodes
    nodes = _index(nodes).unique()
    return truth.on(nodes), found.on(nodes)


def _index(ids: Any) -> pd.Index:
    ordered = isinstance(ids, pd.Index | pd.Series | np.ndarray)
    return pd.Index(ids if ordered else list(ids), tupleize_cols=False)


def _distinct(ids: pd.Index) -> pd.Index:
    if not ids.is_unique:
        raise ValueError(
            f"Node {ids[ids.duplicated()].tolist()[0]!r} has two rows. "
            "Give overlapping communities as a list with each one's ids."
        )
    return ids.to_flat_index()


def _check_same_kind(ids: pd.Index, others: pd.Index) -> None:
    first, second = ids[:1].tolist()[0], others[:1].tolist()[0]
    if isinstance(first, str) != isinstance(second, str):
        raise ValueError(
            f"No node is shared between ids such as {first!r} and {second!r}. Convert one kind; "
            "the rows of a bare array are the nodes 0, 1, …"
        )


def _checked_weights(values: Any) -> sparse.csc_array:
    weights = sparse.csc_array(values, dtype=float, copy=True)
    weights.sum_duplicates()
    weights.eliminate_zeros()
    if not np.isfinite(weights.data).all():
        raise ValueError("Memberships must be finite. Give a node in no community a row of zeros.")
    return weights


def _from_labels(labels: pd.Series) -> sparse.csc_array:
    """Columns in the order of the labels. A label that is -1 or missing gives an empty row."""
    if not is_numeric_dtype(labels) and any(map(is_list_like, labels)):
        raise ValueError(
            "A node has one label. Give overlapping communities as a list with each one's ids."
        )
    rows = np.flatnonzero(labels.notna() & ~labels.isin([-1]))
    columns, names = pd.factorize(labels.iloc[rows], sort=True)
    return sparse.csc_array((np.ones(len(rows)), (rows, columns)), shape=(len(labels), len(names)))


def _from_lists(communities: list[Any]) -> Memberships:
    parts = [_index(members) for members in communities]
    filled = [part for part in parts if len(part)] or [pd.Index([])]
    if len({part.dtype for part in filled}) > 1:  # a common type could round long integers
        filled = [part.astype(object) for part in filled]
    rows, ids = filled[0].append(filled[1:]).factorize(use_na_sentinel=False)
    columns = np.repeat(np.arange(len(parts)), np.array([len(part) for part in parts], int))
    listed = sparse.csc_array((np.ones(len(rows)), (rows, columns)), shape=(len(ids), len(parts)))
    return Memberships(listed.sign(), ids)
