"""Symmetric tensors of order three, held whole or as a sum of outer products."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import Array, Device
from latent_tensor.tensors.contraction import Contractible, Symmetric

MAX_DENSE_DIMENSION = 1024  # 8 GiB of float64


@dataclass(frozen=True)
class DenseSymmetric(Symmetric):
    """A (d, d, d) array."""

    array: Array
    device: Device = field(default_factory=Cpu)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def along(self, vectors: Array) -> Array:
        size, dtype = self.dimension, self.array.dtype
        vectors = vectors.astype(dtype)

        def slices(rows: slice) -> Array:
            once = self.array[rows].reshape(-1, size) @ vectors
            return (once.reshape(-1, *vectors.shape) * vectors).sum(axis=1)

        return self.device.xp.concatenate(self.device.map_rows(slices, self.array.shape))


@dataclass(frozen=True)
class OuterSum(Symmetric):
    """Σₙ aₙ⊗aₙ⊗bₙ averaged over the orders of its modes, for rows of `vectors` and `partners`.

    Without partners it is the sum of cubes Σₙ aₙ⊗aₙ⊗aₙ.
    """

    vectors: Array
    partners: Array | None = None
    device: Device = field(default_factory=Cpu)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.vectors.shape[1],) * 3

    def along(self, vectors: Array) -> Array:
        vectors = vectors.astype(self.vectors.dtype)

        def terms(rows: slice) -> Array:
            a = self.vectors[rows]
            along = a @ vectors
            if self.partners is None:
                return a.T @ along**2
            b = self.partners[rows]
            return (b.T @ along**2 + 2 * a.T @ (along * (b @ vectors))) / 3

        return self.device.sum_rows(terms, self.vectors.shape)

    def to_dense(self) -> Array:
        """The (d, d, d) array, for a third of the products: only entries (i, ≥i, ≥i) are summed."""
        xp, size = self.device.xp, self.dimension

        def corners(rows: slice) -> Array:
            a = xp.ascontiguousarray(self.vectors[rows].T)
            if self.partners is None:
                lefts = (a[i:] * a[i] for i in range(size))
            else:
                b = xp.ascontiguousarray(self.partners[rows].T) / 3
                lefts = (a[i:] * b[i] + b[i:] * (2 * a[i]) for i in range(size))
            return xp.concatenate([(left @ a[i:].T).ravel() for i, left in enumerate(lefts)])

        packed = self.device.sum_rows(corners, self.vectors.shape)
        dense, start = xp.empty((size, size, size), packed.dtype), 0
        for i in range(size):
            corner = packed[start : start + (size - i) ** 2].reshape(size - i, size - i)
            dense[i, i:, i:] = dense[i:, i, i:] = dense[i:, i:, i] = (corner + corner.T) / 2
            start += corner.size
        return dense


def as_contractible(tensor: Any) -> Contractible:
    """Pass an implicit tensor through; check an array or `sparse.COO` and wrap it."""
    if isinstance(tensor, Contractible):
        return tensor
    shape = np.shape(tensor)
    if len(shape) != 3 or len(set(shape)) != 1 or shape[0] == 0:
        raise ValueError(f"A symmetric tensor of shape (d, d, d) is needed, not {shape}.")
    if shape[0] > MAX_DENSE_DIMENSION:
        raise ValueError(
            f"A dimension of {shape[0]:,} is above the limit of {MAX_DENSE_DIMENSION:,} for an "
            "explicit tensor. Whiten it first, or pass an object with a `contract` method."
        )
    if np.ma.is_masked(tensor):
        raise ValueError("The tensor has masked entries, and this method needs them all.")
    array = np.asarray(tensor.todense() if hasattr(tensor, "todense") else tensor)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"The tensor must hold real numbers, not {array.dtype}.")
    precision = np.finfo(array.dtype if array.dtype.kind == "f" else float).eps
    array = np.ascontiguousarray(array, float)
    if not np.isfinite(array).all():
        raise ValueError("The tensor holds NaN or infinity, and this method needs every entry.")
    allowed = precision**0.5 * abs(array).max()
    for i, matrix in enumerate(array):
        if max(abs(matrix - matrix.T).max(), abs(matrix - array[:, i]).max()) > allowed:
            raise ValueError(
                "The tensor is not symmetric. Average it over the orders of its modes."
            )
    return DenseSymmetric(array)
