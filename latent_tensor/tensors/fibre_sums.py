"""Weighted sums of chosen fibres, which are all that a sampled least-squares step reads."""

import math

import numpy as np
from scipy import sparse

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.tensors.entries import locate
from latent_tensor.tensors.sparse import SparseTensor


def fibre_sums(tensor: np.ndarray | SparseTensor, device: Cpu) -> "_DenseFibres | _SparseFibres":
    """A C-ordered array or a sparse tensor, ready for many calls of `times`."""
    if isinstance(tensor, SparseTensor):
        return _SparseFibres(tensor, device)
    return _DenseFibres(tensor, device)


class _DenseFibres:
    def __init__(self, array: np.ndarray, device: Cpu) -> None:
        self.array, self.device = array, device

    def times(self, mode: int, indices: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Σⱼ fibreⱼ ⊗ rows[j], for the mode's fibres at `indices` of the other modes."""
        shape = self.array.shape
        cube = self.array.reshape(math.prod(shape[:mode]), shape[mode], -1)
        fibres = np.ravel_multi_index(tuple(indices.T), shape[:mode] + shape[mode + 1 :])
        before, after = np.divmod(fibres, cube.shape[2])
        return self.device.sum_rows(
            lambda part: cube[before[part], :, after[part]].T @ rows[part], (len(rows), shape[mode])
        )


class _SparseFibres:
    """Keeps the entries sorted once for each mode, with that mode last."""

    def __init__(self, tensor: SparseTensor, device: Cpu) -> None:
        def arrange(mode: int) -> SparseTensor:
            modes = [*range(mode), *range(mode + 1, tensor.order), mode]
            shape = [tensor.shape[m] for m in modes]
            return SparseTensor(tensor.indices.take(modes, axis=1), tensor.values, shape)

        self.arranged = [*device.workers.map(arrange, range(tensor.order - 1)), tensor]

    def times(self, mode: int, indices: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """As `_DenseFibres.times`."""
        tensor = self.arranged[mode]
        starts, stops = locate(tensor.indices, indices, tensor.shape).T
        indptr = np.append(0, np.cumsum(stops - starts))
        entries = np.arange(indptr[-1]) + np.repeat(starts - indptr[:-1], stops - starts)
        parts = tensor.values[entries], tensor.indices[entries, -1], indptr
        return sparse.csc_array(parts, (tensor.shape[-1], len(rows))) @ rows
