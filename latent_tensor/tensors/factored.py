"""What the formats with a matrix for each mode share."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from latent_tensor.kernels.device import Array
from latent_tensor.tensors.format import Format, as_real
from latent_tensor.tensors.labels import mode_names, mode_number

if TYPE_CHECKING:
    import pandas as pd


class _FreshList:
    """A field that is a new list each time it is read: TensorLy needs lists, and writes to them."""

    def __get__(self, instance: Any, owner: Any = None) -> list[Array]:
        if instance is None:
            raise AttributeError("factors")  # which tells `dataclass` that there is no default
        return list(vars(instance)["factors"])

    def __set__(self, instance: Any, factors: Sequence[Array]) -> None:
        vars(instance)["factors"] = tuple(factors)


class Factored(Format):
    """A format whose field `factors` holds a (size, components) matrix for each mode."""

    factors: Any = _FreshList()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(factor) for factor in self.factors)

    def factor(self, mode: Hashable) -> "pd.DataFrame":
        """A copy of the factor of a mode, given by name or number, indexed by its labels."""
        import pandas as pd

        names = mode_names(self.labels, self.order)
        mode = mode_number(names, mode)
        factor = self.factors[mode]
        rows = self.labels[mode] if self.labels else pd.RangeIndex(len(factor))
        if not any(name is not None for name in rows.names) and rows.nlevels == 1:
            rows = rows.rename(names[mode])
        columns = pd.RangeIndex(factor.shape[1], name="component")
        return pd.DataFrame(factor, rows.copy(), columns, copy=True)


def as_part(values: Any, what: str) -> Array:
    """Finite float32 or float64. An array on a GPU passes as it is."""
    if hasattr(values, "__cuda_array_interface__"):
        return values
    ready = type(values) is np.ndarray and values.dtype in (np.float32, np.float64)
    array = values if ready else as_real(values, what)
    if not np.isfinite(array).all():
        raise ValueError(f"{what} must hold finite numbers.")
    return array
