"""GPU kernels that run the CPU's solvers, a thread to a problem.

Problems lie along the last axis of every array, so that neighbours read neighbours.
"""

from numba import cuda

from latent_tensor.kernels import least_squares
from latent_tensor.kernels.cuda.launching import calling
from latent_tensor.kernels.device import Array
from latent_tensor.kernels.least_squares import descend, solve_penalised, substitute


@calling(least_squares)
def solve_rows(matrix: Array, sides: Array, nonnegative: bool, tile: Array, gains: Array) -> None:
    """`matrix` is the shared Gram matrix if solutions are non-negative, and else its factor."""
    i = cuda.grid(1)
    if i < len(gains):
        side, solution = sides[:, i : i + 1], tile[:, i : i + 1]
        if nonnegative:
            gains[i] = descend(matrix, side, solution, gains[i : i + 1], 1)
        else:
            gains[i] = substitute(matrix, side, solution, 1)


@calling(least_squares)
def solve_own_rows(
    grams: Array,
    ridges: Array,
    penalties: Array,
    sides: Array,
    nonnegative: bool,
    lowers: Array,
    tile: Array,
    gains: Array,
) -> None:
    """Each problem has a Gram matrix of its own."""
    i = cuda.grid(1)
    if i < len(gains):
        gains[i] = solve_penalised(
            grams[:, :, i],
            ridges[i],
            penalties,
            sides[:, i : i + 1],
            nonnegative,
            (lowers[:, :, i], gains[i : i + 1]),
            tile[:, i : i + 1],
        )
