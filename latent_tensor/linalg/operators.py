"""Symmetric matrices that are known only by their products."""

from dataclasses import dataclass
from typing import Any, Protocol

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import Array, Device


class SymmetricOperator(Protocol):
    """Anything with `operator @ block`: an array, a SciPy matrix or operator, an implicit moment.

    One that computes elsewhere than in NumPy says so with a `device` attribute.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> Any: ...

    def __matmul__(self, block: Array, /) -> Array: ...


def device_of(operand: object) -> Device:
    """Where an operator or a tensor computes."""
    device = getattr(operand, "device", None)
    return device if isinstance(device, Device) else Cpu()


@dataclass(frozen=True)
class Scaled:
    """diag(scale) · operator · diag(scale)."""

    operator: SymmetricOperator
    scale: Array

    @property
    def device(self) -> Device:
        return device_of(self.operator)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.operator.shape

    @property
    def dtype(self) -> Any:
        return self.operator.dtype

    def __matmul__(self, block: Array) -> Array:
        product = self.operator @ self.device.scale_rows(block, self.scale)
        return self.device.scale_rows(product, self.scale)
