"""A sparse tensor laid out for many contractions."""

from collections.abc import Sequence

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.tensors.sparse import SparseTensor


class Compressed:
    """The entries of a `SparseTensor`, grouped by each mode that is asked for."""

    def __init__(self, tensor: SparseTensor, device: Cpu) -> None:
        self.tensor, self.device, self.shape = tensor, device, tensor.shape

    def norm(self) -> float:
        return self.tensor.norm()

    def contract(self, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
        """As `Contractible.contract`."""
        return self.tensor.contract(factors, mode)
