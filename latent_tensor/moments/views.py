"""The one reading of a moment's data and weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latent_tensor.kernels.threads import count_threads
from latent_tensor.moments.samples import Batch, Samples
from latent_tensor.tensors.algebra import Labels, finite, once

_MAX_WEIGHT = 1e200  # leaves room for the products that it multiplies


def as_samples(views: Sequence[Any], weights: Any, n_jobs: int | None) -> tuple[Samples, Labels]:
    """Check all but finiteness, which every pass checks."""
    count_threads(n_jobs)
    rows = once(_as_rows, views)
    lengths = [each.shape[0] for each in rows]
    if len(set(lengths)) > 1:
        raise ValueError(f"The views need a row for each sample, but have {lengths} rows.")
    check_alignment([*views, weights])
    if weights is not None:
        weights = finite(weights, "The weights")
        if weights.shape != (lengths[0],):
            raise ValueError(f"{lengths[0]} rows need as many weights, not shape {weights.shape}.")
        if weights.min() < 0 or weights.max() == 0:
            raise ValueError("The weights must not be negative, nor all zero.")
        if not 1 / _MAX_WEIGHT <= weights.max() <= _MAX_WEIGHT:
            raise ValueError(f"Weights near {weights.max():g} cannot be summed. Rescale them.")
    samples = Samples((Batch(rows, weights),), n_jobs)
    if not any(isinstance(view, pd.DataFrame) for view in views):
        return samples, None
    return samples, tuple(
        view.columns if isinstance(view, pd.DataFrame) else pd.RangeIndex(size)
        for view, size in zip(views, samples.shape, strict=True)
    )


def _as_rows(data: Any) -> Any:
    if isinstance(data, pd.DataFrame | pd.Series):
        data = _frame_values(pd.DataFrame(data))
    elif hasattr(data, "to_scipy_sparse"):
        data = data.to_scipy_sparse()
    rows = data if sparse.issparse(data) else np.asarray(data)
    if rows.dtype.kind not in "biuf":
        raise ValueError(f"The data must hold real numbers, not {rows.dtype}.")
    if rows.ndim not in (1, 2) or 0 in rows.shape:
        raise ValueError(
            f"The data need shape (samples, features) with at least one of each, not {rows.shape}."
        )
    if np.ma.is_masked(data):
        raise ValueError("The data have masked entries. Drop or fill such rows.")
    rows = rows.reshape(-1, 1) if rows.ndim == 1 else rows
    if sparse.issparse(rows):
        rows = rows.copy()  # checking and summing write to it
        if hasattr(rows, "check_format"):
            rows.check_format(full_check=True)  # kernels do not check bounds
        rows = sparse.csr_array(rows.astype(float, copy=False))
        rows.sum_duplicates()
    return rows.astype(float) if rows.dtype.itemsize > 8 else rows


def _frame_values(frame: pd.DataFrame) -> Any:
    dtypes = frame.dtypes
    for name, dtype in dtypes.items():
        if dtype.kind not in "biuf":
            raise ValueError(f"The column {name!r} must hold real numbers, not {dtype}.")
    if len(dtypes) and all(isinstance(t, pd.SparseDtype) and t.fill_value == 0 for t in dtypes):
        return frame.sparse.to_coo()
    if dtypes.nunique() == 1 and isinstance(dtypes.iloc[0], np.dtype):
        return frame.to_numpy()
    return frame.to_numpy(float, na_value=np.nan)


def check_alignment(inputs: Sequence[Any]) -> None:
    """Rows pair by position, as lagged views need. A mere reordering is surely a slip."""
    indexes = [each.index for each in inputs if isinstance(each, pd.DataFrame | pd.Series)]
    for index in indexes[1:]:
        if not index.equals(indexes[0]) and index.symmetric_difference(indexes[0]).empty:
            raise ValueError(
                "The inputs have the same row labels in different orders. Align them, or pass "
                "arrays to pair rows by position."
            )
