"""`tensor_train` of data with missing entries, where a sparse tensor's unlisted ones are zeros."""

from dataclasses import replace
from typing import Any

import numpy as np

import latent_tensor.decompose as decompose
from latent_tensor.linalg.arguments import as_tolerance
from latent_tensor.tensors import SparseTensor, TensorTrain
from latent_tensor.tensors.format import frobenius
from latent_tensor.tensors.target import Target

# A sparse tensor is formed whole if it has this few cells, or hardly more than it lists.
_SMALL_CELLS, _CELLS_PER_ENTRY = 2**20, 4
# Rounds end when the gaps move by this share of the error, or by this share of the norm.
_SETTLED, _LEAST_MOVE, _MAX_ROUNDS = 0.01, 1e-8, 100
_LEAST_TOL = 1e-13


def fit_with_gaps(target: Target, rank: Any, tol: Any, **options: Any) -> TensorTrain:
    """`options` are the seed and the threads."""
    tensor, gaps = target.tensor, np.asarray(target.missing)
    limits: dict[str, Any] = {} if tol is None else {"tol": as_tolerance(tol)}
    if isinstance(tensor, np.ndarray):
        found = decompose.tt_complete(np.where(gaps, np.nan, tensor), rank, **limits, **options)
    elif tensor.size <= max(_SMALL_CELLS, _CELLS_PER_ENTRY * tensor.n_entries):
        array = tensor.with_values(np.where(gaps, np.nan, tensor.values)).to_dense()
        found = decompose.tt_complete(array, rank, **limits, **options)
    elif rank is None:
        raise ValueError("A large sparse tensor with NaN needs a rank, to estimate them by.")
    else:
        found = _by_filling(tensor, gaps, rank, options)
    met = tol is None or found.error <= max(tol, _LEAST_TOL)
    cores, converged = [found.cores[0] * target.scale, *found.cores[1:]], found.converged and met
    return replace(found, cores=cores, labels=target.labels, converged=converged)


def _by_filling(tensor: SparseTensor, gaps: np.ndarray, rank: Any, options: Any) -> TensorTrain:
    """Sweeps by turns with filling the gaps from the train. They hold zero at first."""
    values, norm = tensor.values.copy(), frobenius(tensor.values) or 1.0
    train, history, settled = None, list[float](), False
    while not settled and len(history) < _MAX_ROUNDS:
        filled = tensor.with_values(values.copy())
        train = decompose.tt_als(filled, rank, start=train, max_iter=2, **options)
        values[gaps] = train.at(tensor.indices[gaps])
        whole, moved = train.error * filled.norm(), frobenius(values - filled.values)
        history.append(max(whole**2 - moved**2, 0.0) ** 0.5 / norm)
        settled = moved <= max(_SETTLED * history[-1], _LEAST_MOVE) * norm
    assert train is not None
    return replace(train, history=tuple(history), converged=settled)
