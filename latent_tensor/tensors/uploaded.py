"""Dense and sparse tensors on a GPU. Factors and results are the card's arrays."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from latent_tensor.kernels.device import Array, Rows
from latent_tensor.tensors.contraction import other_factors
from latent_tensor.tensors.dense import Dense, Widened, khatri_rao
from latent_tensor.tensors.entries import group_by_mode
from latent_tensor.tensors.sparse import SparseTensor

if TYPE_CHECKING:
    from latent_tensor.kernels.cuda.card import Cuda


class UploadedDense(Dense):
    """`Dense` by the array library's own products."""

    def _widened(self, factor: Array) -> Array:
        return factor

    def _reduce(self, wide: Widened, group: range) -> Array:
        vectors = khatri_rao([wide[m] for m in group])
        cube = self._cube(group)
        if cube.shape[2] == 1:
            return cube[:, :, 0] @ vectors
        if len(cube) == 1:
            return cube[0].T @ vectors
        return (vectors.T @ cube).swapaxes(1, 2).reshape(-1, vectors.shape[1])

    def _finish(self, reduced: Array, wide: Widened, group: range, mode: int, n: int) -> Array:
        before, after = self._sides(wide, group, mode)
        if after:
            vectors = khatri_rao(after)
            reduced = (reduced.reshape(-1, *vectors.shape) * vectors).sum(axis=1)
        if before:
            vectors = khatri_rao(before)
            reduced = (reduced.reshape(len(vectors), -1, n) * vectors[:, None]).sum(axis=0)
        return reduced


class UploadedSparse:
    """The entries of a `SparseTensor`, grouped by each mode that is asked for."""

    def __init__(self, tensor: SparseTensor, device: "Cuda") -> None:
        self.tensor, self.device, self.shape = tensor, device, tensor.shape
        self._rows = cache(lambda mode: _upload(tensor, mode, device))

    def contract(self, factors: Sequence[Array], mode: int) -> Array:
        """As `Contractible.contract`."""
        others = other_factors(self.shape, factors, mode)
        return self._rows(mode) @ self.device.xp.concatenate(others)


def _upload(tensor: SparseTensor, mode: int, device: "Cuda") -> Rows:
    """Entries by slice, as rows of the other modes' stacked factors."""
    shape = tensor.shape
    slices = group_by_mode(tensor.indices, tensor.values, mode, shape[mode], np.uint32)
    *firsts, _ = accumulate(shape[:mode] + shape[mode + 1 :], initial=0)
    places = device.upload(slices.others)
    places += device.xp.asarray(firsts, np.uint32)
    return device.slices(slices.starts, places, device.upload(slices.values))
