"""A sketched tensor read as a model plus the sketch of what the model leaves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.sketching.tensor import TensorSketch
from latent_tensor.tensors import CP, Symmetric, along


@dataclass(frozen=True)
class Centred:
    """`model` + `residual`, a `Contractible` whose noise is in proportion to the residual alone."""

    model: CP
    residual: TensorSketch

    @property
    def shape(self) -> tuple[int, ...]:
        return self.model.shape

    @property
    def device(self) -> Cpu:
        return self.residual.device

    def contract(self, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
        """As `Contractible.contract`."""
        return self.model.contract(factors, mode) + self.residual.contract(factors, mode)


class SymmetricCentred(Centred, Symmetric):
    """The same, where both parts are symmetric."""

    def along(self, vectors: np.ndarray) -> np.ndarray:
        return along(self, vectors)
