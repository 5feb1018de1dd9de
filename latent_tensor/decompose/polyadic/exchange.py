"""The way out of a local minimum: add components, fit them, and come back down to the rank.

Sweeps settle where two components do the work of one while a part of the tensor has none. New
components find that part, and the larger fit is then written with fewer.
"""

import math

import numpy as np

from latent_tensor.decompose.polyadic.starts import pencil_start, random_start
from latent_tensor.decompose.polyadic.sweeps import Descent
from latent_tensor.decompose.polyadic.updates import LeastSquares
from latent_tensor.linalg.truncation import orthonormalise
from latent_tensor.tensors import CP
from latent_tensor.tensors.target import as_target

# Before an exchange, sweeps run to this many times the tolerance. It must gain the second share.
_ROUGHNESS, _WORTHWHILE = 3000, 1e-3
_GROWING_SWEEPS, _TRIAL_SWEEPS, _CORE_SWEEPS = 6, 6, 10
_MAX_CORE_CELLS = 2**20
_SOLVED = 1e-13  # a loss below this share of the squared norm leaves nothing to find
_RIDGE = 1e-9


def descend(
    problem: LeastSquares,
    start: list[np.ndarray],
    max_iter: int,
    tol: float,
    rng: np.random.Generator,
) -> Descent:
    """Sweep, and exchange until that fails. Every sweep counts towards `max_iter`."""
    best = Descent(problem, start).run(max_iter, _ROUGHNESS * tol)
    rank, shape = start[0].shape[1], problem.target.shape
    while max_iter - len(best.losses) > 2 * (_GROWING_SWEEPS + _TRIAL_SWEEPS):
        if abs(best.loss) <= _SOLVED * problem.target.norm**2:
            break
        added = random_start(shape, max(2, rank // 4), problem.nonnegative, rng)
        added[0][:] = 0
        grown = Descent(
            problem, [np.hstack(pair) for pair in zip(best.factors, added, strict=True)]
        )
        grown.run(_GROWING_SWEEPS, _WORTHWHILE, best.loss)
        trial = Descent(problem, _shrink(grown.factors, rank, problem, rng))
        trial.run(_TRIAL_SWEEPS, _ROUGHNESS * tol, best.loss)
        losses = best.losses + [best.loss] * len(grown.losses)
        if trial.loss >= best.loss - _WORTHWHILE * best.stake:
            best.losses = losses + [best.loss] * len(trial.losses)
            break
        trial.losses = losses + [min(best.loss, loss) for loss in trial.losses]
        best = trial.run(max_iter - len(trial.losses), _ROUGHNESS * tol)
    return best.run(max_iter - len(best.losses), tol)


def _shrink(
    factors: list[np.ndarray], rank: int, problem: LeastSquares, rng: np.random.Generator
) -> list[np.ndarray]:
    """Fewer components for nearly the same tensor. The data are not read."""
    kept = _eliminate(factors, rank, problem.nonnegative)
    n_cells = math.prod(min(factor.shape) for factor in factors)
    if problem.nonnegative or n_cells > _MAX_CORE_CELLS:
        return kept
    # Components that share vectors can hide a spare one among several. Algebra sees through that.
    bases, coordinates = zip(*map(orthonormalise, factors), strict=True)
    core = as_target(CP(None, coordinates).to_dense())
    solved = pencil_start(core.tensor, rank, rng, problem.device)
    if solved is None:
        return kept
    small = LeastSquares(core, False, problem.device)
    starts = [basis.T @ factor for basis, factor in zip(bases, kept, strict=True)], solved
    tries = (Descent(small, start).run(_CORE_SWEEPS, _WORTHWHILE) for start in starts)
    found = min(tries, key=lambda descent: descent.loss).factors
    return [basis @ factor for basis, factor in zip(bases, found, strict=True)]


def _eliminate(factors: list[np.ndarray], rank: int, nonnegative: bool) -> list[np.ndarray]:
    """Drop in turn the component that the others best replace by changing a single factor."""
    grams = np.array([factor.T @ factor for factor in factors])
    mixes = np.array([np.eye(len(grams[0]))] * len(factors))
    while len(grams[0]) > rank:
        others = np.array([np.delete(grams, m, 0).prod(axis=0) for m in range(len(grams))])
        diagonals = np.einsum("mii->mi", others)
        diagonals += _RIDGE * diagonals + 1e-200
        inverses = np.linalg.inv(others)
        costs = np.einsum("mii->mi", grams) / np.einsum("mii->mi", inverses)
        mode, spare = np.unravel_index(costs.argmin(), costs.shape)
        mix = np.eye(len(grams[0]))
        mix[spare] -= inverses[mode, spare] / inverses[mode, spare, spare]
        grams[mode], mixes[mode] = mix.T @ grams[mode] @ mix, mixes[mode] @ mix
        grams, mixes = np.delete(np.delete(grams, spare, 1), spare, 2), np.delete(mixes, spare, 2)
    kept = [factor @ mix for factor, mix in zip(factors, mixes, strict=True)]
    return [np.maximum(factor, 0) for factor in kept] if nonnegative else kept
