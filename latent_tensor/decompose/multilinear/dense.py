"""Tucker factors of a whole array: truncation mode by mode, and sweeps that refine it."""

from collections.abc import Sequence

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.truncation import truncate


def truncated_modes(
    array: np.ndarray, ranks: Sequence[int], rng: np.random.Generator, device: Cpu
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The core and orthonormal factors of the sequentially truncated HOSVD, with ranks clipped."""
    factors = []
    for mode, rank in enumerate(ranks):
        cut = truncate(array, mode, rank=rank, rng=rng, device=device)
        array = cut.core
        factors.append(cut.basis)
    return array, factors
