"""The one reading of a projection's input: a batch of tensors of one shape."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from latent_tensor.tensors import CP, Format, SparseTensor, Tucker
from latent_tensor.tensors.format import as_indices, as_real, brief
from latent_tensor.tensors.networks.chain import Chain

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Entries:
    """Sparse samples: for each entry, the number of its sample, its indices and its value."""

    samples: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    count: int

    def __post_init__(self) -> None:
        if np.isnan(self.values).any():
            raise ValueError("A tensor has NaN entries, and a projection needs every entry.")

    @classmethod
    def of(cls, tensors: list[SparseTensor]) -> "Entries":
        samples = np.repeat(np.arange(len(tensors)), [x.n_entries for x in tensors])
        indices, values = zip(*((x.indices, x.values) for x in tensors), strict=True)
        return cls(samples, np.concatenate(indices), np.concatenate(values), len(tensors))


Batch = np.ndarray | Entries | list[Any]


def as_batch(X: Any, shape: Shape | None) -> tuple[Batch, Shape]:
    """A (samples, *shape) array, sparse entries or a list of tensors; and the shape of each."""
    if isinstance(X, list | tuple) and any(_is_held(x) for x in X):
        tensors = [_as_tensor(x) for x in X]
        shape = shape or tensors[0].shape
        for tensor in tensors:
            _check(tensor.shape == shape, tensor.shape, shape)
        is_sparse = all(isinstance(x, SparseTensor) for x in tensors)
        return Entries.of(tensors) if is_sparse else tensors, shape
    if isinstance(X, Format):
        if not (isinstance(X, SparseTensor) and X.shape[1:] == shape):
            return as_batch([X], shape)
        return Entries(X.indices[:, 0].copy(), X.indices[:, 1:], X.values, X.shape[0]), shape
    if hasattr(X, "asformat") and (X.ndim != 2 or not sparse.issparse(X)):
        X = SparseTensor.from_coo(X)
        if X.order != 2:
            return as_batch(X, shape or X.shape[1:] or None)
        X = sparse.coo_array((X.values, tuple(X.indices.T)), X.shape)
    X = as_real(X) if np.ma.is_masked(X) else X
    X = check_array(X, accept_sparse="csr", dtype=np.float64, order="C", allow_nd=True)
    shape = shape or X.shape[1:]
    is_flat = X.shape[1:] == (math.prod(shape),)
    _check(is_flat or shape in (X.shape, X.shape[1:]), X.shape[1:], shape)
    _check(0 not in shape, shape, tuple(max(size, 1) for size in shape))
    if not sparse.issparse(X):
        return X.reshape(-1, *shape), shape
    if not is_flat:
        return as_batch([X], shape)
    samples = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    cells = as_indices(X.indices[: len(samples), None], X.shape[1:])[:, 0]
    indices = np.transpose(np.unravel_index(cells, shape))
    return Entries(samples, indices, X.data[: len(samples)], X.shape[0]), shape


def _is_held(x: Any) -> bool:
    return isinstance(x, Format) or hasattr(x, "asformat")


def _as_tensor(x: Any) -> Any:
    if hasattr(x, "asformat"):
        return SparseTensor.from_coo(x)
    if isinstance(x, CP | Chain | SparseTensor | Tucker):
        return x
    if isinstance(x, Format):
        raise ValueError(
            f"A projection takes arrays and sparse, CP, Tucker, train and ring tensors, not a "
            f"{type(x).__name__}. Convert it with lt.tensor_train."
        )
    return check_array(as_real(x)[None], allow_nd=True)[0]


def _check(is_right: bool, found: Shape, shape: Shape) -> None:
    if not is_right:
        raise ValueError(
            f"Each sample must have the shape {brief(shape)}, not {brief(found)}. An array's first "
            "axis counts the samples."
        )
