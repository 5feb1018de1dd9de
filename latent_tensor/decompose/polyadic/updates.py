"""One step of alternating least squares: the best factor of a mode, given the others."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import Result
from latent_tensor.kernels.least_squares import solve_rows
from latent_tensor.tensors.contraction import Contractible
from latent_tensor.tensors.dense import Dense, SweptDense, balanced_split, khatri_rao
from latent_tensor.tensors.target import Target

# The error comes from ‖T‖² less the part explained, which rounding blurs by this share of ‖T‖².
_BLUR = 4e-15
# Below the first share the residual is formed where it can be. The second is its own rounding.
_SMALL, _EXACT = 1e-10, 1e-28

# Fills the given rows of a new factor, and returns how much of the squared norm they explain.
RowSolver = Callable[[slice, np.ndarray], float]


class LeastSquares:
    """The steps for a tensor that has all its entries."""

    def __init__(self, target: Target, nonnegative: bool, device: Cpu) -> None:
        self.target, self.nonnegative, self.device = target, nonnegative, device
        tensor = target.on(device)
        self.tensor: Contractible = SweptDense(tensor) if isinstance(tensor, Dense) else tensor

    def solver(
        self, factors: Sequence[np.ndarray], grams: Sequence[np.ndarray], mode: int, loss: float
    ) -> RowSolver:
        """Set up the step for `mode`. `loss` is the squared error so far."""
        gram, products = self.equations(factors, grams, mode)
        return _row_solver(gram, products, factors[mode], self.nonnegative)

    def equations(
        self, factors: Sequence[np.ndarray], grams: Sequence[np.ndarray], mode: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The two sides of the normal equations."""
        gram = reduce(np.multiply, (gram for m, gram in enumerate(grams) if m != mode))
        return gram, np.ascontiguousarray(self.tensor.contract(factors, mode), float)

    def map_rows(
        self, function: Callable[[slice], Result], mode: int, shape: tuple[int, ...]
    ) -> list[Result]:
        """Share out the rows of a mode's factor."""
        return self.device.map_rows(function, shape)

    def loss(self, factors: Sequence[np.ndarray], explained: float) -> tuple[float, float]:
        """The squared error of factors that explain so much, and how far rounding blurs it."""
        total = self.target.norm**2
        loss = total - explained
        if loss < _SMALL * total and not math.isnan(measured := self.measure(factors)):
            return measured, _EXACT * total
        return loss, _BLUR * total

    def measure(self, factors: Sequence[np.ndarray]) -> float:
        """The squared error from the residual itself, or NaN where that cannot be formed."""
        array, missing = self.target.tensor, self.target.missing
        if not isinstance(array, np.ndarray):
            return math.nan
        split = balanced_split(array.shape)
        left, right = khatri_rao(factors[:split]), khatri_rao(factors[split:]).T
        matrix = array.reshape(len(left), -1)

        def squares(rows: slice) -> float:
            residual = left[rows] @ right
            residual -= matrix[rows]
            if missing is not None:
                residual[missing.reshape(matrix.shape)[rows]] = 0
            return float(np.vdot(residual, residual))

        return sum(self.device.map_rows(squares, matrix.shape))


def solve_factor(
    gram: np.ndarray, products: np.ndarray, current: np.ndarray, nonnegative: bool, device: Cpu
) -> np.ndarray:
    """The factor A with A · gram = products, or the best non-negative one near `current`."""
    gram, products, current = (np.ascontiguousarray(x, float) for x in (gram, products, current))
    solve, factor = _row_solver(gram, products, current, nonnegative), np.empty(products.shape)
    device.map_rows(lambda rows: solve(rows, factor[rows]), factor.shape)
    return factor


def _row_solver(
    gram: np.ndarray, products: np.ndarray, current: np.ndarray, nonnegative: bool
) -> RowSolver:
    return lambda rows, out: solve_rows(gram, products[rows], current[rows], nonnegative, out)
