"""The one reading of views, and the rule for which of them are categorical."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.moments.views import check_alignment
from latent_tensor.tensors.format import check_cells

# pandas turns integers with gaps into floats. So many whole values are still answers on a scale.
MOST_WHOLE_FLOATS = 32
_LARGEST = 1e150  # its square is finite
_REAL = "floating", "mixed-integer-float", "decimal", "complex"


@dataclass(frozen=True)
class View:
    """Codes into `labels`, (samples,), with −1 for a gap; or (samples, labels) with NaN."""

    name: Hashable
    labels: pd.Index
    values: np.ndarray

    @property
    def is_categorical(self) -> bool:
        return self.values.ndim == 1


def split_views(X: Any) -> dict[Hashable, Any]:
    """Each view under its name, as a vector, a matrix or a DataFrame, all of one length."""
    if sparse.issparse(X):
        raise ValueError("A sparse matrix can be one view in a list, but not the table of all.")
    if isinstance(X, pd.DataFrame):
        if X.columns.has_duplicates:
            twice = X.columns[X.columns.duplicated()][0]
            raise ValueError(f"Each view needs a name of its own, and {twice!r} comes twice.")
        views = {name: _as_array(column) for name, column in X.items()}
    elif isinstance(X, list | tuple | Mapping):
        named = dict(X) if isinstance(X, Mapping) else dict(enumerate(X))
        check_alignment(list(named.values()))
        views = {name: _as_array(view) for name, view in named.items()}
    elif np.ndim(X) != 2:
        raise ValueError(
            f"A {type(X).__name__} of shape {np.shape(X)} holds no views. Reshape your data to a "
            "2-D array or a DataFrame with a view in each column, or pass a list or a dict."
        )
    else:
        views = dict(enumerate(np.ascontiguousarray(np.asarray(_as_array(X, False)).T)))
    for name, view in views.items():
        if view.ndim not in (1, 2) or 0 in view.shape:
            raise ValueError(
                f"View {name!r} must be a vector or a matrix with a row for each sample, not of "
                f"shape {view.shape}."
            )
    if len(lengths := sorted({view.shape[0] for view in views.values()})) > 1:
        raise ValueError(f"The views need a row for each sample, but have {lengths} rows.")
    return views


def read_views(views: dict[Hashable, Any], categorical: Any) -> list[View]:
    """Find each view's kind and labels."""
    if categorical is None or isinstance(categorical, bool | np.bool_):
        kinds = dict.fromkeys(views, None if categorical is None else bool(categorical))
    elif not pd.api.types.is_list_like(categorical):
        raise ValueError(
            f"categorical must be None, True, False or a list of views, not {categorical!r:.40}."
        )
    elif unknown := [x for x in categorical if isinstance(x, bool | np.bool_) or x not in views]:
        raise ValueError(
            f"categorical names {unknown[0]!r}, and the views are {list(views)!s:.200}."
        )
    else:
        kinds = dict.fromkeys(views, False) | dict.fromkeys(categorical, True)
    return [_read(name, view, kinds[name]) for name, view in views.items()]


def read_again(name: Hashable, view: Any, labels: pd.Index, is_categorical: bool) -> View:
    """Read a view as it was read in `fit`. A label that was not seen there becomes a gap."""
    if is_categorical:
        found = _as_labels(name, view)
        known = {label: code for code, label in enumerate(labels.tolist())}
        codes = np.array([*(known.get(label, -1) for label in found.labels.tolist()), -1], np.int32)
        return View(name, labels, codes[found.values])
    found = _as_numbers(name, view)
    if len(found.labels) != len(labels):
        raise ValueError(f"View {name!r} had {len(labels)} columns, and has {len(found.labels)}.")
    if labels.is_unique and set(found.labels) == set(labels):
        return View(name, labels, found.values[:, found.labels.get_indexer(labels)])
    is_named = isinstance(view, pd.DataFrame) and not isinstance(labels, pd.RangeIndex)
    if is_named and not found.labels.equals(labels):
        raise ValueError(f"View {name!r} must have the columns {list(labels)!s:.200}.")
    return View(name, labels, found.values)


def _as_array(view: Any, squeeze: bool = True) -> Any:
    if isinstance(view, pd.DataFrame):
        return _as_array(view.iloc[:, 0]) if view.shape[1] == 1 else view
    if isinstance(view, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return view.to_numpy() if view.dtype in (float, int, bool, object) else pd.array(view)
    if sparse.issparse(view):
        return sparse.csr_array(view, copy=True) if view.ndim == 2 else view.toarray()
    if np.ma.is_masked(view):
        view = (
            np.where(view.mask, None, view.data) if view.dtype.kind != "f" else view.filled(np.nan)
        )
    if isinstance(view, list | tuple) and view and not isinstance(view[0], list | np.ndarray):
        return np.fromiter(view, object)  # NumPy would turn 1 beside "a" into "1"
    view = np.asarray(view)
    return view[:, 0] if squeeze and view.shape[1:] == (1,) else view


def _read(name: Hashable, view: Any, is_categorical: bool | None) -> View:
    if is_categorical is None:
        is_categorical = _is_one_hot(view) if view.ndim == 2 else _holds_labels(view)
    return _as_labels(name, view) if is_categorical else _as_numbers(name, view)


def _holds_labels(view: Any) -> bool:
    if pd.api.types.infer_dtype(view) not in _REAL:
        return True
    if view.dtype.kind == "c":
        return False
    numbers = view if view.dtype == float else pd.Series(view).to_numpy(float, na_value=np.nan)
    if (np.floor(numbers) < numbers).any() or np.isinf(numbers).any():
        return False
    return len(pd.factorize(numbers)[1]) <= MOST_WHOLE_FLOATS


def _is_one_hot(view: Any) -> bool:
    matrix = view if sparse.issparse(view) else np.asarray(view)
    if matrix.dtype.kind not in "biuf":
        return False
    entries = matrix.data if sparse.issparse(matrix) else matrix
    return bool(np.all((entries == 0) | (entries == 1)) and matrix.sum(axis=1).max() == 1)


def _columns(view: Any) -> pd.Index:
    return view.columns if isinstance(view, pd.DataFrame) else pd.RangeIndex(view.shape[1])


def _as_labels(name: Hashable, view: Any) -> View:
    if view.ndim == 2:
        matrix = view if sparse.issparse(view) else np.asarray(view)
        if not _is_one_hot(matrix) and (matrix != 0).sum():
            raise ValueError(f"The categorical view {name!r} must be a vector, or one-hot rows.")
        codes = matrix @ np.arange(1, matrix.shape[1] + 1)
        return View(name, _columns(view), codes.astype(np.int32) - 1)
    try:
        codes, found = pd.factorize(view)
    except TypeError as error:
        raise ValueError(f"The labels of view {name!r} must be hashable: {error}.") from None
    labels = pd.Index(found, tupleize_cols=False).infer_objects()
    if labels.dtype.kind == "f" and (abs(found := labels.to_numpy(float)) < 2**53).all():
        labels = pd.Index(found.astype(int)) if (found % 1 == 0).all() else labels
    try:
        order = labels.argsort()
    except TypeError:
        order = np.argsort([f"{type(label)} {label}" for label in labels])
    return View(name, labels[order], np.append(order.argsort(), -1).astype(np.int32)[codes])


def _as_numbers(name: Hashable, view: Any) -> View:
    check_cells(view.shape, f"The continuous view {name!r}")
    view = view.toarray() if sparse.issparse(view) else view
    if isinstance(view, np.ndarray) and view.dtype.kind in "biuf":
        values = view.reshape(len(view), -1).astype(float, copy=False)
    else:
        values = _unboxed(name, pd.DataFrame(view, copy=False))
    if (abs(values) > _LARGEST).any():
        raise ValueError(f"View {name!r} holds infinity, or numbers beyond {_LARGEST:g}.")
    return View(name, _columns(view if view.ndim == 2 else values), values)


def _unboxed(name: Hashable, frame: pd.DataFrame) -> np.ndarray:
    kinds = {dtype.kind for dtype in frame.dtypes}
    try:
        if kinds & set("cmM"):
            raise TypeError("they are complex, or times")
        values = frame.to_numpy(na_value=np.nan, dtype=object if "O" in kinds else float)
        return values.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The continuous view {name!r} must hold real numbers: {error}. A column of labels "
            "needs a categorical view of its own."
        ) from None
