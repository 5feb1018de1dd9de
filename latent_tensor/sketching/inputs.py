"""Checks of what a tensor sketch is made from."""

from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.linalg.arguments import as_count
from latent_tensor.tensors.format import as_real

MAX_ORDER = 32


def as_terms(samples: Any, order: int | None, weights: Any) -> tuple[list[Any], np.ndarray]:
    """A dense or CSR matrix for each mode, and the rows' weights. Arrays are not copied."""
    if isinstance(samples, list | tuple) and samples and np.ndim(samples[0]) == 2:
        if order not in (None, len(samples)):
            raise ValueError(f"{len(samples)} views make a tensor of that order, not {order!r}.")
        matrices = {id(view): _as_matrix(view) for view in samples}
        views = [matrices[id(view)] for view in samples]
    else:
        order = as_count(3 if order is None else order, "order", most=MAX_ORDER)
        views = [_as_matrix(samples)] * order
    counts = [view.shape[0] for view in views]
    if len(set(counts)) != 1:
        raise ValueError(f"Every view needs a row for each sample, but they have {counts} rows.")
    weights = np.ones(counts[0]) if weights is None else as_real(weights, "weights")
    if weights.shape != (counts[0],):
        raise ValueError(f"{counts[0]:,} samples need as many weights, not shape {weights.shape}.")
    return views, weights


def _as_matrix(view: Any) -> Any:
    if np.ndim(view) != 2 or np.shape(view)[1] == 0:
        raise ValueError(f"Samples must be the rows of a matrix, not of shape {np.shape(view)}.")
    return sparse.csr_array(view.tocsr()) if hasattr(view, "tocsr") else np.asanyarray(view)
