"""Symmetric tensors, held whole or as a sum of outer products, and the test of symmetry."""

import math
from dataclasses import dataclass, field

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import Array, Device
from latent_tensor.linalg.operators import device_of
from latent_tensor.tensors.contraction import Contractible, Symmetric
from latent_tensor.tensors.format import brief, frobenius

_PROBES, _ASYMMETRY = 4, 1e-5  # a share of the norm, well above float32's rounding


@dataclass(frozen=True)
class DenseSymmetric(Symmetric):
    """A symmetric array of order two or more, on any device. Its symmetry is taken on trust."""

    array: Array
    device: Device = field(default_factory=Cpu)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def norm(self) -> float:
        return frobenius(self.device.to_host(self.array).astype(float, copy=False))

    def along(self, vectors: Array) -> Array:
        size, dtype = self.dimension, self.array.dtype
        vectors = vectors.astype(dtype)

        def slices(rows: slice) -> Array:
            part = self.array[rows].reshape(-1, size) @ vectors
            for _ in range(self.order - 2):
                part = (part.reshape(-1, *vectors.shape) * vectors).sum(axis=1)
            return part

        return self.device.xp.concatenate(self.device.map_rows(slices, self.array.shape))


class PackedSymmetric(Symmetric):
    """A symmetric array with each distinct fibre once: about 1/(order − 1)! of the products."""

    def __init__(self, array: np.ndarray, device: Cpu) -> None:
        self._shape, self.device, inner = array.shape, device, array.shape[1:]
        ordered = np.sort(np.indices(inner).reshape(len(inner), -1), axis=0)
        counts = np.bincount(np.ravel_multi_index(tuple(ordered), inner))
        distinct = np.flatnonzero(counts)
        self._indices = np.unravel_index(distinct, inner)
        self._fibres = array.reshape(-1, len(array))[distinct]
        self._fibres *= counts[distinct, None]

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    def along(self, vectors: np.ndarray) -> np.ndarray:
        vectors = np.ascontiguousarray(vectors, float)

        def terms(rows: slice) -> np.ndarray:
            monomials = vectors.take(self._indices[0][rows], axis=0)
            for index in self._indices[1:]:
                monomials *= vectors.take(index[rows], axis=0)
            return self._fibres[rows].T @ monomials

        width = max(self.dimension, vectors.shape[1])
        return self.device.sum_rows(terms, (len(self._fibres), width))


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


def check_symmetric(tensor: Contractible) -> None:
    """Refuse a tensor that changes with the order of its modes."""
    if len(tensor.shape) < 2 or len(set(tensor.shape)) > 1:
        raise ValueError(
            "A symmetric tensor has two or more modes of one size, not the shape "
            f"{brief(tensor.shape)}. Use cp or multiview_power_method."
        )
    if not is_symmetric(tensor):
        raise ValueError(
            "The tensor is not symmetric. Average it over the orders of its modes, or use cp or "
            "multiview_power_method."
        )


def is_symmetric(tensor: Contractible) -> bool:
    """Whether no order of its modes changes the tensor, from one contraction.

    A swap and a rotation generate all orders. Against Gaussian vectors, the change that each
    makes is about as large as the norm of the tensor's own change.
    """
    shape, order, device = tensor.shape, len(tensor.shape), device_of(tensor)
    if isinstance(tensor, Symmetric) or order == 1:
        return True
    if len(set(shape)) > 1:
        return False
    probes = np.random.default_rng(0).standard_normal((order, shape[0], _PROBES))
    swapped = probes[[1, 0, *range(2, order)]]
    probes = np.concatenate([probes, swapped, np.roll(probes, 1, axis=0)], axis=2)
    images = device.to_host(tensor.contract([device.xp.asarray(x) for x in probes], 0))
    values = (images * probes[0]).sum(axis=0).reshape(3, _PROBES)
    allowed = _ASYMMETRY * frobenius(images) / math.sqrt(values.size)
    return not abs(values - values[0]).max() > allowed
