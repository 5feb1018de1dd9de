"""Least-squares steps over the observed entries alone.

Each row of a factor has normal equations of its own. Their matrix is a sum over the row's observed
entries, or the full one less a sum over its missing entries, whichever are fewer. Such steps are
exact: filling the gaps from the last fit would slow down as the share of gaps grows.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from latent_tensor.decompose.multilinear.unfoldings import leading_vectors
from latent_tensor.decompose.polyadic.starts import random_start
from latent_tensor.decompose.polyadic.sweeps import Descent
from latent_tensor.decompose.polyadic.updates import LeastSquares, RowSolver
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import Result, split_rows
from latent_tensor.kernels.least_squares import solve_partial_rows
from latent_tensor.tensors import CP, SparseTensor
from latent_tensor.tensors.entries import group_by_mode
from latent_tensor.tensors.target import Target

# A row with few observed entries would fit their noise. It is drawn towards zero as if the error
# so far were noise, fully up to this many entries for each component, and ever less above.
_FEW_PER_COMPONENT = 10
_ENTRIES_PER_RUN, _MAX_RUNS = 2**12, 32
_FEW_OBSERVED, _STARTS, _START_SWEEPS, _START_TOLERANCE = 0.3, 3, 8, 1e-3


class PartialLeastSquares(LeastSquares):
    """For NaN entries, and with `only_listed` for all that a sparse tensor does not list."""

    def __init__(self, target: Target, only_listed: bool, nonnegative: bool, device: Cpu) -> None:
        super().__init__(target, nonnegative, device)
        self._only_listed = only_listed
        self._indices, self._are_observed = _shorter_list(target, only_listed)
        self._rows = [_Rows(self._indices, target.shape, m) for m in range(len(target.shape))]

    def solver(
        self, factors: Sequence[np.ndarray], grams: Sequence[np.ndarray], mode: int, loss: float
    ) -> RowSolver:
        gram, products = self.equations(factors, grams, mode)
        rows, rank = self._rows[mode], len(gram)
        stacked = np.concatenate([factor for m, factor in enumerate(factors) if m != mode])
        counts = rows.counts if self._are_observed else rows.n_cells - rows.counts
        base, sign = (np.zeros_like(gram), 1.0) if self._are_observed else (gram, -1.0)
        few = _FEW_PER_COMPONENT * rank
        ridges = (few / np.maximum(counts, few)) ** 2
        # The noise's variance over a prior's, where the components share the data's equally.
        unexplained = min(max(loss / self.target.norm**2, 0.0), 1.0)
        penalties = gram.diagonal() * (unexplained * rank / rows.n_cells)

        def solve(run: slice, out: np.ndarray) -> float:
            entries = rows.starts[run.start : run.stop + 1], rows.places, stacked, base, sign
            sides = products[run], factors[mode][run], self.nonnegative
            explained = solve_partial_rows(*entries, ridges[run], penalties, *sides, out)
            out[counts[run] == 0] = 0
            return explained

        return solve

    def map_rows(
        self, function: Callable[[slice], Result], mode: int, shape: tuple[int, ...]
    ) -> list[Result]:
        return self.device.workers.map(function, self._rows[mode].runs)

    def first_factors(self, rank: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Where few entries are observed, components join in stages, from what the others leave.

        From a random start, parts of a factor would settle on opposite signs, and stay there.
        """
        shape = self.target.shape
        if not self._are_observed or len(self._indices) > _FEW_OBSERVED * math.prod(shape):
            return random_start(shape, rank, self.nonnegative, rng)
        rest = SparseTensor(self._indices, self._observed(), shape)
        n_new, old = rank - rank // 2, [np.empty((size, 0)) for size in shape]
        if rank > 1:
            old = self.first_factors(rank // 2, rng)
            rest = rest.with_values(rest.values - CP(None, old).at(rest.indices))
        spans = [leading_vectors(rest, m, n_new, rng, sampled=True) for m in range(len(shape))]

        def run(number: int) -> Descent:
            new = random_start(shape, n_new, True, rng)
            if number:
                new = [span @ rng.standard_normal((span.shape[1], n_new)) for span in spans]
            new = [abs(factor) if self.nonnegative else factor for factor in new]
            new[0][:] = 0
            start = [np.hstack(pair) for pair in zip(old, new, strict=True)]
            return Descent(self, start).run(_START_SWEEPS, _START_TOLERANCE)

        return min(map(run, range(_STARTS)), key=lambda descent: descent.loss).factors

    def measure(self, factors: Sequence[np.ndarray]) -> float:
        if not self._only_listed:
            return super().measure(factors)
        residual = CP(None, factors).at(self._indices) - self._observed()
        return float(residual @ residual)

    def _observed(self) -> np.ndarray:
        """The values at `_indices`, where those are the observed ones."""
        tensor, missing = self.target.tensor, self.target.missing
        values = tensor if isinstance(tensor, np.ndarray) else tensor.values
        return values if missing is None else values[~missing]


class _Rows:
    """Entries grouped by their row in a mode, as rows of the other modes' stacked factors."""

    def __init__(self, indices: np.ndarray, shape: tuple[int, ...], mode: int) -> None:
        others = [m for m in range(len(shape)) if m != mode]
        self.n_cells = math.prod(float(shape[m]) for m in others)
        grouped = group_by_mode(indices, np.empty(len(indices)), mode, shape[mode], np.uint32)
        self.starts, self.places = grouped.starts, grouped.others
        self.places += np.cumsum([0, *(shape[m] for m in others[:-1])], dtype=np.uint32)
        self.counts = np.diff(self.starts)
        work = self.starts + np.arange(len(self.starts)) * _FEW_PER_COMPONENT
        self.runs = split_rows(work, min(1 + int(work[-1]) // _ENTRIES_PER_RUN, _MAX_RUNS))


def _shorter_list(target: Target, only_listed: bool) -> tuple[np.ndarray, bool]:
    """The indices of the observed entries and True, or those of the missing ones and False."""
    missing = target.missing
    if missing is None:
        return target.tensor.indices, True
    if not isinstance(target.tensor, np.ndarray):
        return target.tensor.indices[missing != only_listed], only_listed
    mostly_missing = 2 * int(np.count_nonzero(missing)) > missing.size
    return np.column_stack(np.nonzero(missing != mostly_missing)), mostly_missing
