"""The lowest eigenpair of a symmetric train matrix, by two-site DMRG (White 1992)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from latent_tensor.kernels.blas import single_threaded_blas
from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.linalg.truncation import truncate
from latent_tensor.tensors.format import check_cells
from latent_tensor.tensors.networks.gauge import centred, from_left, from_right, oriented
from latent_tensor.tensors.networks.matrix import TrainMatrix
from latent_tensor.tensors.networks.ranks import random_cores
from latent_tensor.tensors.networks.train import TensorTrain

_FIRST_RANK = 4
# Lanczos at one bond ends after so many steps, or at this share of its first residual: the
# neighbours are about to change, and the next sweep goes on from there.
_MAX_STEPS, _PROGRESS = 64, 1e-3
_ASYMMETRY = 1e-8  # the relative distance from its transpose that a matrix may have
_ROUNDING = 1e-14  # of an eigenvalue, as a share of the largest


@dataclass(frozen=True)
class Eigenpair:
    """A v ≈ `value` · v for the unit train v, `vector`.

    Attributes:
        value: vᵀ A v, which the lowest eigenvalue cannot exceed.
        residual: ‖A v − value · v‖. Some eigenvalue lies within this of `value`.
        history: The value after each sweep.
        converged: False if the sweeps ran out, or the rank was too low for the tolerance.
    """

    value: float
    vector: TensorTrain
    residual: float
    history: tuple[float, ...]
    converged: bool


def dmrg(
    matrix: TrainMatrix,
    rank: int = 128,
    *,
    tol: float = 1e-10,
    max_iter: int = 50,
    start: TensorTrain | None = None,
    random_state: int | np.random.Generator | None = 0,
) -> Eigenpair:
    """Minimise vᵀ A v over unit trains, two neighbouring cores at a time.

    Args:
        matrix: A symmetric `TrainMatrix`.
        rank: The most at any bond. Below it, the ranks follow `tol`.
        tol: The relative accuracy of the eigenvalue to aim for.
        max_iter: The most sweeps, each from one end to the other.
        start: A first guess, in place of a random train.
        random_state: The seed of that train.
    """
    rank, tol, max_iter = as_count(rank, "rank"), as_tolerance(tol), as_count(max_iter, "max_iter")
    size = _checked_size(matrix)
    shape, rng = matrix.row_shape, as_generator(random_state)
    if start is not None and not (isinstance(start, TensorTrain) and start.shape == shape):
        raise ValueError(
            f"start must be a TensorTrain of the matrix's row_shape, not {start!r:.80}."
        )
    cores = random_cores(shape, _FIRST_RANK, rng) if start is None else list(start.cores)
    spare = len(shape) == 1  # a lone core needs a neighbour
    scaled = matrix / size
    operators = [*scaled.cores, *[np.ones((1, 1, 1, 1))] * spare]
    with single_threaded_blas():
        chain = _Chain(centred(cores + [np.ones((1, 1, 1))] * spare, 0)[0], operators)
        history, settled = [math.inf], False
        while not settled and len(history) <= max_iter:
            value, slack, capped = chain.sweep(rank, tol)
            settled = abs(history[-1] - value) <= slack
            history.append(value)
        cores = oriented([core.T for core in chain.cores[::-1]] if chain.mirrored else chain.cores)
        vector = TensorTrain([from_right(cores[0], cores[1][0])] if spare else cores)
        residual = (scaled @ vector - value * vector).norm() * size
    values = tuple(x * size for x in history[1:])
    return Eigenpair(values[-1], vector, residual, values, settled and not capped)


def _checked_size(matrix: TrainMatrix) -> float:
    """The root mean square of the eigenvalues, or one for a matrix of zeros."""
    if not isinstance(matrix, TrainMatrix) or matrix.row_shape != matrix.column_shape:
        raise ValueError(f"A TrainMatrix with square cores is needed, not {matrix!r:.200}.")
    mean = TrainMatrix([core / core.shape[1] ** 0.5 for core in matrix.cores])
    if (mean - mean.T).norm() > _ASYMMETRY * (size := mean.norm()):
        raise ValueError("The matrix is not symmetric. Its symmetric part is (A + A.T) / 2.")
    return size or 1.0


class _Chain:
    """A train centred on its first core, and the matrix as seen from each of its bonds.

    A sweep goes from left to right and then mirrors everything, so the next one comes back.
    """

    def __init__(self, cores: list[np.ndarray], operators: list[np.ndarray]) -> None:
        self.cores, self.operators, self.mirrored = cores, operators, False
        # (train's rank, matrix's rank, train's rank), for what lies on the far side from the centre
        self.sides = [np.ones((1, 1, 1))] * (len(cores) + 1)
        self._mirror()
        for m in range(len(cores) - 1):
            self._extend(m)
        self._mirror()

    def sweep(self, rank: int, tol: float) -> tuple[float, float, bool]:
        """The value, the change in it that does not count, and whether `rank` cut into `tol`."""
        cores, slack, cost = self.cores, 0.0, 0.0
        for m in range(len(cores) - 1):
            shape = (*cores[m].shape[:2], *cores[m + 1].shape[1:])
            check_cells((_MAX_STEPS, *shape), "The search space of two cores")
            first, second = self.operators[m : m + 2]
            times = partial(_times, self.sides[m], first, second, self.sides[m + 2])
            pair = from_left(cores[m].reshape(-1, len(cores[m + 1])), cores[m + 1])
            pair, enough, left, reach = _lowest(times, pair.ravel(), tol / len(cores))
            pair = pair.reshape(shape[0] * shape[1], -1)
            # What Lanczos has yet to remove would fill the ranks with noise.
            allowed = max(enough, left / 10) / reach
            cut = truncate(pair, rank=min(rank, 2 * len(cores[m + 1]) + 2), allowed=allowed)
            cores[m] = cut.basis.reshape(*shape[:2], -1)
            cores[m + 1] = cut.core.reshape(-1, *shape[2:]) / np.linalg.norm(cut.core)
            slack += enough
            cost += cut.discarded * reach if len(cut.weights) == rank else 0.0
            self._extend(m)
        last = cores[-1].ravel()
        value = float(last @ _opened(self.sides[-2], self.operators[-1], last).ravel())
        self._mirror()
        return value, max(slack, cost, _ROUNDING * reach), cost > slack

    def _extend(self, m: int) -> None:
        core = self.cores[m]
        half = _opened(self.sides[m], self.operators[m], core)
        side = core.reshape(-1, core.shape[2]).T @ half.reshape(-1, math.prod(half.shape[1:]))
        self.sides[m + 1] = side.reshape(len(side), -1, len(side))

    def _mirror(self) -> None:
        self.cores = [np.ascontiguousarray(core.T) for core in self.cores[::-1]]
        self.operators = [core.swapaxes(0, 3) for core in self.operators[::-1]]
        self.sides, self.mirrored = self.sides[::-1], not self.mirrored


def _opened(side: np.ndarray, operator: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """A side and one core of the matrix times a vector, as (rank · rows, matrix's rank, rest)."""
    return _applied(
        operator, side.reshape(-1, len(side)) @ vector.reshape(len(side), -1), len(side)
    )


def _applied(operator: np.ndarray, state: np.ndarray, n_done: int) -> np.ndarray:
    before, rows, columns, after = operator.shape
    matrix = operator.transpose(1, 3, 0, 2).reshape(rows * after, -1)
    return (matrix @ state.reshape(n_done, before * columns, -1)).reshape(n_done * rows, after, -1)


def _times(
    left: np.ndarray, first: np.ndarray, second: np.ndarray, right: np.ndarray, pair: np.ndarray
) -> np.ndarray:
    """The matrix that two cores see, times their product."""
    state = _opened(left, first, pair)
    state = _applied(second, state, len(state))
    return (state.reshape(len(state), -1) @ right.reshape(len(right), -1).T).ravel()


def _lowest(
    times: Callable[[np.ndarray], np.ndarray], start: np.ndarray, tol: float
) -> tuple[np.ndarray, float, float, float]:
    """The lowest vector by Lanczos; the error of its value that `tol` allows, and about how much
    is left; and the most that the value moves for each unit of weight cut from the vector."""
    if not (length := np.linalg.norm(start)):
        raise ValueError("start must not be zero.")
    n_steps = min(_MAX_STEPS, len(start))
    basis, projected = np.empty((n_steps + 1, len(start))), np.zeros((n_steps, n_steps))
    basis[0] = start / length
    for k in range(1, n_steps + 1):
        image = times(basis[k - 1])
        projected[k - 1, :k] = basis[:k] @ image
        image -= projected[k - 1, :k] @ basis[:k]
        image -= (basis[:k] @ image) @ basis[:k]
        length = np.linalg.norm(image)
        values, vectors = np.linalg.eigh(projected[:k, :k])
        reach = float(max(values[-1] - values[0], abs(values[0]), 1))
        enough = max(tol * abs(values[0]), _ROUNDING**1.5 * reach)
        residual = abs(length * vectors[-1, 0])
        if k == 1:
            goal = max(_PROGRESS * residual, _ROUNDING * reach)
        left = residual**2 / max(values[min(1, k - 1)] - values[0], residual, _ROUNDING)
        if residual <= goal or (k > 2 and left <= _PROGRESS * enough):
            break
        basis[k] = image / length
    return vectors[:, 0] @ basis[:k], enough, left, reach
