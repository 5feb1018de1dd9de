"""The one reading of a decomposition's input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.tensors.compressed import Compressed
from latent_tensor.tensors.contraction import Contractible, contracted
from latent_tensor.tensors.dense import Dense
from latent_tensor.tensors.format import as_real, brief, check_cells, frobenius
from latent_tensor.tensors.sparse import SparseTensor

if TYPE_CHECKING:
    import pandas as pd

# Data with a norm between these are used where they lie: their fourth powers are safe.
_SAFE_NORMS = 1e-30, 1e30
_NOTHING = "Every entry of the tensor is missing."


@dataclass(frozen=True)
class Target:
    """Checked data, as `scale` × `tensor`. The arrays may be the caller's: never write to them.

    Attributes:
        tensor: A C-ordered float64 array, a `SparseTensor`, or an implicit `Contractible`.
            Missing entries hold zero.
        norm: Of `tensor`; NaN for an implicit one that does not know it.
        missing: True where the array, or the sparse tensor's `values`, lack an entry; or None.
    """

    tensor: Any
    norm: float
    scale: float = 1.0
    missing: np.ndarray | None = None
    labels: "tuple[pd.Index, ...] | None" = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape)

    def complete(self) -> "Target":
        """Itself, for a method that needs every entry."""
        if self.missing is not None:
            raise ValueError(
                "The tensor has NaN or masked entries, and this method needs every entry."
            )
        return self

    def lists_observed(self, unlisted: str) -> bool:
        """Read the option `unlisted`: whether a sparse tensor's other entries are missing."""
        if unlisted not in ("zero", "missing"):
            raise ValueError(f"unlisted must be 'zero' or 'missing', not {unlisted!r:.40}.")
        if unlisted == "zero":
            return False
        if not isinstance(self.tensor, SparseTensor):
            raise ValueError(
                "Only a sparse tensor has unlisted entries. In an array, mark gaps by NaN."
            )
        if not self.tensor.n_entries or (self.missing is not None and self.missing.all()):
            raise ValueError(_NOTHING)
        return True

    def on(self, device: Cpu) -> Contractible:
        """`tensor`, ready to be contracted many times by the device's threads."""
        if isinstance(self.tensor, np.ndarray):
            return Dense(self.tensor, device)
        if isinstance(self.tensor, SparseTensor):
            return Compressed(self.tensor, device)
        return self.tensor


def as_target(data: Any) -> Target:
    """Check an array, a masked or sparse one, any format or any `Contractible`."""
    if hasattr(data, "columns") or getattr(getattr(data, "index", None), "nlevels", 1) > 1:
        data = SparseTensor.from_table(data)  # a long table, and never a matrix
    if hasattr(data, "tocoo") or hasattr(data, "asformat"):
        data = SparseTensor.from_coo(data)
    if isinstance(data, SparseTensor):
        found = _of_values(data.values)
        target = replace(found, tensor=data.with_values(found.tensor), labels=data.labels)
    elif isinstance(data, Contractible):
        norm = float(data.norm()) if hasattr(data, "norm") else math.nan
        target = Target(data, norm, labels=getattr(data, "labels", None))
        size = 0.0 if len(data.shape) < 2 else _rough_norm(data) if math.isnan(norm) else norm
        if 0 < size < _SAFE_NORMS[0] or _SAFE_NORMS[1] < size < math.inf:
            scaled = (
                cast(Any, data) / size if hasattr(data, "__truediv__") else _Divided(data, size)
            )
            target = replace(target, tensor=scaled, norm=norm / size, scale=size)
    else:
        target = _of_values(as_real(data))
    if target.missing is not None and target.missing.all():
        raise ValueError(_NOTHING)
    if not target.shape or 0 in target.shape:
        raise ValueError(f"A tensor needs a mode, and no empty one; not {brief(target.shape)}.")
    return target


@dataclass(frozen=True)
class _Divided:
    tensor: Contractible
    divisor: float

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensor.shape

    def contract(self, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
        return self.tensor.contract(factors, mode) / self.divisor


def _rough_norm(tensor: Contractible) -> float:
    """From one contraction with Gaussian vectors."""
    rng, shape = np.random.default_rng(0), tuple(tensor.shape)
    check_cells((sum(shape),), "A set of vectors")
    probes = {size: rng.standard_normal((size, 1)) for size in shape}
    return frobenius(contracted(tensor, [probes[size] for size in shape], 0))


def _of_values(values: np.ndarray) -> Target:
    norm, missing = frobenius(values), None
    if math.isnan(norm):
        missing = np.isnan(values)
        values = np.where(missing, 0.0, values)
        norm = frobenius(values)
    if norm == 0 or _SAFE_NORMS[0] < norm < _SAFE_NORMS[1]:
        return Target(values, norm, missing=missing)
    if norm == math.inf:
        raise ValueError("The tensor holds infinity, or its norm is too large for a float.")
    return Target(values / norm, 1.0, norm, missing)
