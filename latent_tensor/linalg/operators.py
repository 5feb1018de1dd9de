"""Symmetric matrices that are known only by their products."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import Array, Device

_PROBES, _ASYMMETRY = 4, 1e-4  # an implicit matrix may round in float32, or cancel


class SymmetricOperator(Protocol):
    """Anything with `operator @ block`: an array, a SciPy matrix or operator, an implicit moment.

    One that computes elsewhere than in NumPy says so with a `device` attribute.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> Any: ...

    def __matmul__(self, block: Array, /) -> Array: ...


def as_operator(matrix: Any) -> SymmetricOperator:
    """Check the shape of any operator, and the symmetry of all but the models' own."""
    if not hasattr(matrix, "dtype"):
        matrix = np.asarray(matrix)
    shape = tuple(matrix.shape)
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0] or matrix.dtype.kind not in "biuf":
        raise ValueError(f"A real, square matrix is needed, not {matrix.dtype} of shape {shape}.")
    if isinstance(matrix, np.ndarray) or sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix) if sparse.issparse(matrix) else np.asarray(matrix)
        matrix = matrix.astype(np.result_type(matrix.dtype, np.float32), copy=False)
        _check_symmetric(matrix, np.finfo(matrix.dtype).eps ** 0.5)
    elif not hasattr(matrix, "device"):
        probes = np.random.default_rng(0).standard_normal((shape[0], _PROBES))
        _check_symmetric(probes.T @ (matrix @ probes), _ASYMMETRY)
    return matrix


def _check_symmetric(matrix: Any, tolerance: float) -> None:
    largest = abs(matrix).max()
    if not np.isfinite(largest):
        raise ValueError("The matrix holds NaN or infinity.")
    if abs(matrix - matrix.T).max() > tolerance * largest:
        raise ValueError(
            "The matrix is not symmetric. Average it with its transpose, as lt.tensors.sym does."
        )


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
