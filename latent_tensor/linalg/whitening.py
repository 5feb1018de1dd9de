"""The change of basis that makes a moment's components orthogonal."""

from dataclasses import dataclass

import numpy as np

from latent_tensor.kernels.device import Array
from latent_tensor.linalg.eigen import top_eigenpairs
from latent_tensor.linalg.operators import Scaled, SymmetricOperator, as_operator, device_of

# Eigenvalues within this many rounding errors of the largest count as zero.
_ROUNDING_ERRORS = 30


@dataclass(frozen=True)
class Whitening:
    """A map W with Wᵀ M₂ W = I, and the way back.

    Attributes:
        matrix: W, (d, r). r is the rank asked for, or the number of positive eigenvalues if less.
        inverse: M₂ W, (d, r), which takes a whitened component Wᵀμ back to μ.
        spectrum: The eigenvalues found, falling: those used and some more.
    """

    matrix: Array
    inverse: Array
    spectrum: Array

    @property
    def rank(self) -> int:
        return self.matrix.shape[1]

    def undo(self, vectors: Array) -> Array:
        """Take whitened columns (r, n) back to the original space (d, n)."""
        return self.inverse @ vectors.astype(self.inverse.dtype)


def whiten(
    second_moment: SymmetricOperator,
    rank: int,
    random_state: int | np.random.Generator | None = 0,
    scale: Array | None = None,
    n_passes: int = 20,
) -> Whitening:
    """Find W of shape (d, rank) with Wᵀ M₂ W = I.

    W spans the leading eigenvectors of M₂ after its coordinates are multiplied by `scale`, which
    changes nothing for an exact moment and evens out the noise of an estimated one.
    """
    second_moment = as_operator(second_moment)
    device = device_of(second_moment)
    operator = second_moment if scale is None else Scaled(second_moment, scale)
    pairs = top_eigenpairs(operator, rank, np.random.default_rng(random_state), n_passes)
    values = pairs.spectrum[:rank]
    rounding = _ROUNDING_ERRORS * np.finfo(pairs.vectors.dtype).eps
    values = values[values > rounding * abs(pairs.spectrum[:1])]
    if len(values) == 0:
        raise ValueError("No positive eigenvalue stands out, so there is nothing to whiten.")
    factors = (values**-0.5).astype(pairs.vectors.dtype)
    matrix, inverse = (side[:, : len(values)] * factors for side in (pairs.vectors, pairs.images))
    if scale is not None:
        matrix, inverse = device.scale_rows(matrix, scale), device.scale_rows(inverse, 1 / scale)
    return Whitening(matrix, inverse, pairs.spectrum)
