"""Send each kind of input to the product that suits it and the map."""

from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.projection.samples import Batch, Entries, Shape
from latent_tensor.sketching import projection
from latent_tensor.tensors import CP, SparseTensor, Tucker
from latent_tensor.tensors.networks.chain import Chain
from latent_tensor.tensors.networks.cores import opened

_ROWS = 256  # samples in one product with a Gaussian map


def project(
    kind: str, parts: list[np.ndarray], shape: Shape, batch: Batch, device: Cpu
) -> np.ndarray:
    """The (samples, k) images."""
    if isinstance(batch, list):
        return np.array(device.workers.map(lambda x: _project_one(kind, parts, shape, x), batch))
    if kind == "gaussian":
        return _times_matrix(parts[0], shape, batch, device)
    if isinstance(batch, Entries):
        entries = batch.samples, batch.indices, batch.values
        return projection.project_entries(parts, kind == "cp", entries, batch.count, device)
    return projection.project_dense(parts, kind == "cp", batch, device)


def _project_one(kind: str, parts: list[np.ndarray], shape: Shape, tensor: Any) -> np.ndarray:
    if isinstance(tensor, SparseTensor):
        return project(kind, parts, shape, Entries.of([tensor]), Cpu())[0]
    if kind != "gaussian":  # which is itself k times as large as the dense tensor
        if isinstance(tensor, CP):
            factors = [factor.astype(float, copy=False) for factor in tensor.factors]
            return projection.project_cp(parts, kind == "cp", tensor.weights.astype(float), factors)
        if isinstance(tensor, Chain):
            return projection.project_train(parts, kind == "cp", opened(tensor.cores))
        if isinstance(tensor, Tucker):
            parts, tensor = [*map(projection.in_basis, parts, tensor.factors)], tensor.core
    return project(kind, parts, shape, np.ascontiguousarray(tensor, float)[None], Cpu())[0]


def _times_matrix(
    matrix: np.ndarray, shape: Shape, batch: np.ndarray | Entries, device: Cpu
) -> np.ndarray:
    if isinstance(batch, Entries):
        cells = projection.flat_indices(batch.indices, shape)
        rows = sparse.csr_array((batch.values, (batch.samples, cells)), (batch.count, len(matrix)))
    else:
        rows = batch.reshape(len(batch), -1)
    starts = range(0, rows.shape[0], _ROWS)
    return np.vstack(device.workers.map(lambda at: rows[at : at + _ROWS] @ matrix, starts))
