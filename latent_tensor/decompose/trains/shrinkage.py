"""Regularised steps of a train over observed entries alone.

Each slice of the centre is drawn towards the mean slice, as if by a Gaussian prior whose covariance
is the product of the two bonds' Gram matrices. So weak directions are held back most (as in
Grasedyck and Krämer 2019), and a slice with no observation becomes the mean. The pull is in
proportion to the squared error, and vanishes with it.
"""

import math
from collections.abc import Sequence

import numpy as np

from latent_tensor.decompose.trains.listed import Listed
from latent_tensor.decompose.trains.sweeps import Cores, n_free, sweep

_LEAST_NOISE = 1e-28  # rounding error, squared
_LEAST_WEIGHT = 1e-14  # of a direction in the prior, as a share of the bond's: eigh sees no less
_LEAST_RIDGE = 1e-14  # of a Gram matrix's trace: a slice may have fewer entries than unknowns


class Shrinkage:
    """For values with a mean square of one, and cores scaled as `Listed` with `unit` has them.

    Attributes:
        noise: The mean squared error on entries that were not fitted.
        strength: Of the pull, where one is what that noise calls for.
        weights: Each bond's squared singular values in the last sweep.
    """

    def __init__(self, listed: Listed, noise: float, strength: float = 1.0) -> None:
        self.listed, self.noise, self.strength = listed, noise, strength
        self.weights = [np.ones(1)] * (len(listed.shape) + 1)

    def sweeps(self, cores: Cores) -> Cores:
        """There and back, from a centre at the start."""
        cores = list(cores)
        sweep(cores, self._solve, forward=True)
        sweep(cores, self._solve, forward=False, solved=True)
        return cores

    def chance(self, cores: Sequence[np.ndarray], bond: int) -> float:
        """The weight that a direction of a bond would take from noise alone."""
        rank, left, right = len(cores[bond]), cores[bond - 1], cores[bond]
        n_unknowns = (left.size + right.size) // rank - rank
        return max(self.noise, _LEAST_NOISE) * n_unknowns / len(self.listed.values)

    def expected_noise(self, cores: Cores, loss: float) -> float:
        """By generalised cross-validation, from the mean squared error on the fitted entries."""
        spare = 1 - n_free(self.listed.shape, [*map(len, cores), 1]) / len(self.listed.values)
        return loss / spare**2 if spare > 0 else math.inf

    def _solve(self, cores: Cores, mode: int) -> np.ndarray:
        core = cores[mode]
        left, size, right = core.shape
        before = self._precision(core.reshape(left, -1), cores, mode)
        after = self._precision(core.reshape(-1, right).T, cores, mode + 1)
        width, pull = left * right, self.strength * max(self.noise, _LEAST_NOISE)
        penalty = ((pull * before)[:, None, :, None] * after[:, None]).reshape(width, width)
        mean = core.mean(axis=1).ravel() * size**0.5

        def solve(grams: np.ndarray, products: np.ndarray) -> np.ndarray:
            grams = grams.reshape(-1, width, width)
            sides = products.reshape(-1, width) - grams @ mean
            ridges = _LEAST_RIDGE * np.einsum("iaa->i", grams)
            grams += penalty
            np.einsum("iaa->ia", grams)[:] += ridges[:, None]
            changes = np.linalg.solve(grams, sides[:, :, None])[:, :, 0]
            return (mean + changes).reshape(products.shape)

        return self.listed.solve(cores, mode, solve) / size**0.5

    def _precision(self, matrix: np.ndarray, cores: Cores, bond: int) -> np.ndarray:
        """The inverse of a bond's Gram matrix, with a floor that lets a new direction grow."""
        if len(matrix) == 1:
            self.weights[bond] = np.ones(1)
            return np.ones((1, 1))
        self.weights[bond], axes = np.linalg.eigh(matrix @ matrix.T)
        floor = max(self.chance(cores, bond), _LEAST_WEIGHT * self.weights[bond][-1])
        weights = np.maximum(self.weights[bond], 0) + floor
        return (axes * (weights.sum() / weights)) @ axes.T
