"""The CPU kernel that draws rows of an orthonormal basis by rejection."""

import numpy as np

from latent_tensor.kernels.runtime import kernel


@kernel
def draw_rows(
    basis: np.ndarray,
    cumulative: np.ndarray,
    guide: np.ndarray,
    directions: np.ndarray,
    uniforms: np.ndarray,
    drawn: np.ndarray,
) -> int:
    """drawn[j] ← i with probability (basis[i] · directions[j])², for unit directions.

    A row is proposed by its squared length, whose running sum is `cumulative`, and accepted by its
    squared cosine. guide[k] is the row at k / len(guide) of the total. Each try uses a row of
    `uniforms`; returns how many draws they were enough for.
    """
    n_drawn, last = 0, len(basis) - 1
    for attempt in range(len(uniforms)):
        if n_drawn == len(drawn):
            break
        point = uniforms[attempt, 0]
        row = guide[np.uint64(point * len(guide))]
        while row < last and cumulative[row] <= point * cumulative[last]:
            row += 1
        along = 0.0
        for column in range(basis.shape[1]):
            along += basis[np.uint64(row), column] * directions[np.uint64(n_drawn), column]
        drawn[n_drawn] = row
        squares = cumulative[row] - (cumulative[row - 1] if row else 0.0)
        n_drawn += uniforms[attempt, 1] * squares < along * along
    return n_drawn
