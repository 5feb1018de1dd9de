"""Where moments meet decompositions: a tensor that can be contracted with a batch of vectors."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from latent_tensor.kernels.device import Array, Device
from latent_tensor.linalg.operators import device_of


@runtime_checkable
class Contractible(Protocol):
    """A symmetric tensor T of order three. One that is not in NumPy has a `device` attribute."""

    @property
    def dimension(self) -> int: ...

    def contract(self, vectors: Array) -> Array:
        """T(I, v, v) for each column v of a (dimension, n) array."""


@dataclass(frozen=True)
class Projected:
    """T(W, W, W) for a (dimension, r) basis W, left implicit."""

    tensor: Contractible
    basis: Array

    @property
    def device(self) -> Device:
        return device_of(self.tensor)

    @property
    def dimension(self) -> int:
        return self.basis.shape[1]

    def contract(self, vectors: Array) -> Array:
        lifted = self.device.product(self.basis, vectors)
        return self.device.inner(self.basis, self.tensor.contract(lifted))
