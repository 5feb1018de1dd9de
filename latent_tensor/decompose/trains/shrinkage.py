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

_FLOOR = 0.3  # of the weight that chance gives a direction: the least that the prior allows it
_DOMINANT = 4  # times the weight of all other directions, roughly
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
        seen = (
            np.bincount(x, minlength=n) > 0
            for x, n in zip(listed.indices.T, listed.shape, strict=True)
        )
        self._shares = [x / x.sum() for x in seen]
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
        before, left_axes = self._spectrum(core.reshape(left, -1), cores, mode)
        after, right_axes = self._spectrum(core.reshape(-1, right).T, cores, mode + 1)
        width, pull = left * right, self.strength * max(self.noise, _LEAST_NOISE)
        axes = (left_axes[:, None, :, None] * right_axes[:, None]).reshape(width, width)
        penalty = (axes * (pull / _variances(before, after).ravel())) @ axes.T
        mean = (self._shares[mode] @ core).ravel() * size**0.5

        def solve(grams: np.ndarray, products: np.ndarray) -> np.ndarray:
            grams = grams.reshape(-1, width, width)
            sides = products.reshape(-1, width) - grams @ mean
            ridges = _LEAST_RIDGE * np.einsum("iaa->i", grams)
            grams += penalty
            np.einsum("iaa->ia", grams)[:] += ridges[:, None]
            changes = np.linalg.solve(grams, sides[:, :, None])[:, :, 0]
            return (mean + changes).reshape(products.shape)

        return self.listed.solve(cores, mode, solve) / size**0.5

    def _spectrum(self, matrix: np.ndarray, cores: Cores, bond: int) -> tuple[np.ndarray, ...]:
        """A bond's rising shares of weight, over a floor that lets a new one grow; and its axes."""
        if len(matrix) == 1:
            self.weights[bond] = np.ones(1)
            return np.ones(1), np.ones((1, 1))
        self.weights[bond], axes = np.linalg.eigh(matrix @ matrix.T)
        floor = max(_FLOOR * self.chance(cores, bond), _LEAST_WEIGHT * self.weights[bond][-1])
        weights = np.maximum(self.weights[bond], 0) + floor
        return weights / weights.sum(), axes


def _variances(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The prior's, from two bonds' shares.

    Where one direction has most of the weight, as an offset does, the others may form a train of
    their own. Their product alone would then be far too small.
    """
    variances = before[:, None] * after
    if min(variances.shape) > 1:
        rest = max(before[:-1].sum(), after[:-1].sum())
        variances[:-1, :-1] /= min(1.0, _DOMINANT * rest)
    return variances
