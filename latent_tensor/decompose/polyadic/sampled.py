"""CP on samples of fibres, drawn by the leverage scores of the other modes' factors.

A sweep is several sampled passes over the modes, whose very last step is solved on the whole
tensor. That step gives the true error, so nothing that is reported or stopped on is an estimate.
"""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from latent_tensor.decompose.polyadic.updates import LeastSquares, solve_factor
from latent_tensor.sketching.leverage import RowSampler, draw_products
from latent_tensor.tensors import CP, SparseTensor
from latent_tensor.tensors.entries import sum_entries
from latent_tensor.tensors.fibre_sums import fibre_sums
from latent_tensor.tensors.format import check_cells

_PASSES = 5  # in a sweep
_PATIENCE = 2  # sweeps without a gain
# A sampled step adds about rank / n_samples to the squared error. A gain below this share of that
# is luck.
_LUCK = 0.1


def sampled_cp(
    problem: LeastSquares,
    factors: Sequence[np.ndarray],
    n_samples: int,
    max_iter: int,
    tol: float,
    rng: np.random.Generator,
) -> CP:
    """The best fit met on the way from `factors`."""
    target, order = problem.target, len(factors)
    if not isinstance(target.tensor, np.ndarray | SparseTensor):
        raise ValueError("A sampled fit needs an array or a sparse tensor. Leave out n_samples.")
    fit = _SampledFit(problem, factors, n_samples, rng)
    least_gain = max(2 * tol, _LUCK * len(fit.weights) / n_samples)
    best, least, history, n_idle = fit.model(), math.inf, list[float](), 0
    while len(history) < max_iter and (n_idle < _PATIENCE or tol == 0):
        for step in range(_PASSES * order - 1):
            fit.step(step % order)
        loss, blur = fit.last_step()
        n_idle = 0 if loss + blur < least * (1 - least_gain) else n_idle + 1
        if loss < least:
            best, least = fit.model(), loss
        history.append(least**0.5 / target.norm)
    return CP(best.weights, best.factors, history=tuple(history), converged=n_idle >= _PATIENCE)


class _SampledFit:
    """Factors with unit columns, and their weights."""

    def __init__(
        self,
        problem: LeastSquares,
        factors: Sequence[np.ndarray],
        n_samples: int,
        rng: np.random.Generator,
    ) -> None:
        self.problem, self.n_samples, self.rng = problem, n_samples, rng
        self.fibres = fibre_sums(problem.target.tensor, problem.device)
        blanks = [np.full(factor.shape, len(factor) ** -0.5) for factor in factors]
        units, lengths = zip(*map(_normalised, factors, blanks), strict=True)
        self.samplers, self.weights = list(map(RowSampler, units)), np.prod(lengths, axis=0)

    @property
    def factors(self) -> list[np.ndarray]:
        return [sampler.matrix for sampler in self.samplers]

    def model(self) -> CP:
        return CP(self.weights, self.factors)

    def step(self, mode: int) -> None:
        others = self.samplers[:mode] + self.samplers[mode + 1 :]
        shape = tuple(len(sampler.matrix) for sampler in others)
        if math.prod(shape) <= self.n_samples:
            self._solve(mode, *self._exact_equations(mode))
            return
        check_cells((self.n_samples, len(self.weights)), "A sample")
        sample = draw_products(others, self.n_samples, self.rng)
        indices, weights = sum_entries(sample.indices, sample.weights, shape)
        parts = (s.matrix.take(column, axis=0) for s, column in zip(others, indices.T, strict=True))
        rows = reduce(np.multiply, parts)
        weighted = rows * weights[:, None]
        self._solve(mode, weighted.T @ rows, self.fibres.times(mode, indices, weighted))

    def last_step(self) -> tuple[float, float]:
        """Solve the last mode on all its fibres. Returns the squared error and its blur."""
        mode = len(self.samplers) - 1
        gram, products = self._exact_equations(mode)
        factor = self._solve(mode, gram, products)
        explained = float(np.vdot(factor, 2 * products - factor @ gram))
        loss, blur = self.problem.loss([*self.factors[:-1], factor], explained)
        return max(loss, 0.0), blur

    def _exact_equations(self, mode: int) -> tuple[np.ndarray, np.ndarray]:
        return self.problem.equations(self.factors, [s.gram for s in self.samplers], mode)

    def _solve(self, mode: int, gram: np.ndarray, products: np.ndarray) -> np.ndarray:
        problem, old = self.problem, self.samplers[mode].matrix
        new = solve_factor(gram, products, old * self.weights, problem.nonnegative, problem.device)
        unit, self.weights = _normalised(new, old)
        self.samplers[mode] = RowSampler(unit)
        return new


def _normalised(factor: np.ndarray, spare: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit columns and their lengths. A zero one, as a sample may leave, is taken from `spare`."""
    lengths = np.sqrt(np.einsum("ir,ir->r", factor, factor))
    return np.divide(factor, lengths, out=spare.copy(), where=lengths > 0), lengths
