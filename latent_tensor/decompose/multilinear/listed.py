"""Tucker factors from few observed entries, by alternating least squares on those alone.

Filling the gaps from the last fit stalls when nearly all is gaps, and needs the whole array.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from latent_tensor.decompose.multilinear.missing import fit_below, shrinkage
from latent_tensor.decompose.multilinear.projected import check_core
from latent_tensor.decompose.multilinear.refining import Fit, Problem
from latent_tensor.decompose.multilinear.unfoldings import leading_vectors
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.least_squares import solve_partial_rows
from latent_tensor.linalg.slabs import as_matrix, as_slabs
from latent_tensor.linalg.truncation import truncate
from latent_tensor.tensors import SparseTensor
from latent_tensor.tensors.dense import khatri_rao
from latent_tensor.tensors.modes import multiply

_CORE_STEPS, _BLOCK_NUMBERS = 3, 2**16


class ListedProblem(Problem):
    """A sparse tensor that lists the observed entries, and has one in every slice.

    Sums over them are divided by their share of the cells, and so stand for the whole tensor's.
    """

    resolution = 1e-27

    def __init__(self, tensor: SparseTensor, rng: np.random.Generator, device: Cpu) -> None:
        self.tensor, self.shape, self.rng, self.device = tensor, tensor.shape, rng, device
        self._share, self._columns = tensor.n_entries / tensor.size, tensor.indices.T.copy()
        self.weight = float(tensor.values @ tensor.values) / self._share
        self.n_observed = tensor.n_entries
        self._orders = [np.argsort(x, kind="stable").astype(np.uint32) for x in self._columns]
        self._starts = [np.append(0, np.bincount(x).cumsum()) for x in self._columns]

    def start(self, ranks: Sequence[int], previous: Fit | None = None) -> Fit:
        """New columns are the leading vectors of what lower ranks leave."""
        check_core(ranks)
        fit, rest = previous or fit_below(self, ranks), self.tensor
        if fit is not None:
            rest = rest.with_values(rest.values - self._entries(fit.core, fit.factors))
        factors = []
        for mode, rank in enumerate(ranks):
            old = [] if fit is None else [fit.factors[mode]]
            new = leading_vectors(rest, mode, rank, self.rng, sampled=True)
            factors.append(np.linalg.qr(np.hstack([*old, new]))[0][:, :rank])
        if fit is None:
            return self.sweep(Fit(np.zeros(ranks), factors, (self.weight,)))
        return self.sweep(self._moved(fit, factors))

    def ahead(self, fit: Fit, before: Fit, momentum: float) -> Fit:
        return self._moved(fit, super().ahead(fit, before, momentum).factors)

    def sweep(self, fit: Fit) -> Fit:
        ridge, factors = shrinkage(self, fit), list(fit.factors)
        core = self._solve_core(fit.core, factors, ridge)
        for mode in range(len(factors)):
            core = self._solve_factor(core, factors, mode, ridge)
        rest = self.tensor.values - self._entries(core, factors)
        return Fit(core, factors, (float(rest @ rest) / self._share,))

    def _moved(self, fit: Fit, factors: list[np.ndarray]) -> Fit:
        turns = [new.T @ old for new, old in zip(factors, fit.factors, strict=True)]
        return replace(fit, core=multiply(fit.core, turns, self.device), factors=factors)

    def _solve_core(self, core: np.ndarray, factors: list[np.ndarray], ridge: float) -> np.ndarray:
        """A few steps of conjugate gradients."""
        slope = self._project(self.tensor.values - self._entries(core, factors), factors)
        direction = slope = slope - ridge * core
        for _ in range(_CORE_STEPS):
            image = self._project(self._entries(direction, factors), factors) + ridge * direction
            size, curvature = np.vdot(slope, slope), np.vdot(direction, image)
            if not curvature > 0:
                break
            core, slope = core + size / curvature * direction, slope - size / curvature * image
            direction = slope + np.vdot(slope, slope) / size * direction
        return core

    def _solve_factor(
        self, core: np.ndarray, factors: list[np.ndarray], mode: int, ridge: float
    ) -> np.ndarray:
        """Solve each row of a factor, in place, and give the core that keeps it orthonormal."""
        cut = truncate(core, mode)  # with orthogonal slices, the penalty is diagonal
        design, (size, rank) = self._design(cut.core, factors, mode), factors[mode].shape
        values, column = self.tensor.values, self._columns[mode]
        sides = np.column_stack([np.bincount(column, values * z, size) for z in design.T])
        entries = self._starts[mode], self._orders[mode][:, None], design, np.zeros((rank, rank))
        solved, penalties = np.zeros((size, rank)), ridge * cut.weights
        solve_partial_rows(*entries, 1.0, np.ones(size), penalties, sides, solved, False, solved)
        factors[mode], triangle = np.linalg.qr(solved)
        turns = [triangle if m == mode else None for m in range(len(factors))]
        return multiply(cut.core, turns, self.device)

    def _entries(self, core: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
        rows = factors[0].take(self._columns[0], axis=0)
        return np.einsum("er,er->e", self._design(core, factors, 0), rows)

    def _design(self, core: np.ndarray, factors: list[np.ndarray], mode: int) -> np.ndarray:
        """For each entry, what its row of the mode's factor is multiplied with."""
        matrix = as_matrix(as_slabs(core, mode)).T
        parts = self.device.workers.map(
            lambda run: self._others(factors, mode, run).T @ matrix, self._runs(len(matrix))
        )
        return np.concatenate(parts)

    def _project(self, values: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
        """The transpose of `_entries`."""
        ranks = [factor.shape[1] for factor in factors]

        total = np.zeros((math.prod(ranks[1:]), ranks[0]))
        for run in self._runs(len(total)):
            rows = factors[0].take(self._columns[0, run], axis=0) * values[run, None]
            total += self._others(factors, 0, run) @ rows
        return total.T.reshape(ranks)

    def _others(self, factors: list[np.ndarray], mode: int, run: slice) -> np.ndarray:
        """A column for each entry: the Kronecker product of its rows in the other modes."""
        places = self._columns[:, run]
        rows = [f.take(places[m], axis=0).T.copy() for m, f in enumerate(factors) if m != mode]
        return khatri_rao(rows or [np.ones((1, places.shape[1]))])

    def _runs(self, width: int) -> list[slice]:
        step = max(16, _BLOCK_NUMBERS // width)
        return [slice(start, start + step) for start in range(0, self.tensor.n_entries, step)]
