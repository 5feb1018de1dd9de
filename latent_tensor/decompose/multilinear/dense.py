"""Tucker factors of a whole array: truncation mode by mode, and sweeps that refine it."""

import math
from collections.abc import Sequence

import numpy as np

from latent_tensor.decompose.multilinear.refining import SETTLED, Fit, Problem
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.slabs import as_slabs, residual, times
from latent_tensor.linalg.truncation import CLOSE, RESOLVED, ROUNDING, truncate
from latent_tensor.tensors.modes import multiply

# Fibres to sample for each vector wanted, and the size of array from which that saves time.
_FIBRES_PER_VECTOR, _SAMPLED_CELLS = 50, 2**19
_ROUGH = 0.1  # how far a start's truncations may lie above the best, since sweeps follow


def truncated_modes(
    array: np.ndarray,
    ranks: Sequence[int],
    rng: np.random.Generator,
    device: Cpu,
    allowed: float | None = None,
    settled: float = CLOSE,
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The core and orthonormal factors of the sequentially truncated HOSVD, with ranks clipped.

    Given a squared error that is `allowed`, the modes share it and keep less where they can.
    """
    shape = array.shape
    factors: dict[int, np.ndarray] = {}
    for mode in _by_shrinking(shape, ranks):
        share = None if allowed is None else allowed / (len(shape) - len(factors))
        cut = truncate(
            array, mode, rank=ranks[mode], allowed=share, rng=rng, settled=settled, device=device
        )
        array, factors[mode] = cut.core, cut.basis
        allowed = None if allowed is None else max(allowed - cut.discarded, 0)
    return array, [factors[mode] for mode in range(len(shape))]


class DenseProblem(Problem):
    """A C-ordered float64 array."""

    resolution = ROUNDING

    def __init__(
        self, array: np.ndarray, weight: float, rng: np.random.Generator, device: Cpu
    ) -> None:
        self.array, self.shape, self.weight = array, array.shape, weight
        self.rng, self.device = rng, device

    def start(self, ranks: Sequence[int], previous: Fit | None = None) -> Fit:
        first = _by_shrinking(self.shape, ranks)[0]
        sampled = self._sampled_cut(first, ranks[first])
        array = self.array if sampled is None else sampled[1]
        factors = truncated_modes(array, ranks, self.rng, self.device, settled=_ROUGH)[1]
        if sampled is not None:
            factors[first] = sampled[0] @ factors[first]
        return self._half_sweep(factors, *self._halves(factors, range(len(ranks))))

    def start_within(self, allowed: float, max_iter: int) -> Fit:
        # Half is held back, to be spent later on whichever modes save the most parameters.
        found = truncated_modes(self.array, self.shape, self.rng, self.device, allowed / 2)
        return self._scored(*found)

    def sweep(self, fit: Fit) -> Fit:
        factors = list(fit.factors)
        left, right = self._halves(factors, range(len(factors)))
        half = self._half_sweep(factors, right, left)
        negligible = SETTLED / 4 * min(fit.loss, self.weight - fit.loss)
        if right and abs(fit.loss - half.loss) <= negligible:
            return half  # the other half would see the same data as last time
        return self._half_sweep(factors, left, right)

    def put(self, places: np.ndarray, values: np.ndarray) -> None:
        """Overwrite entries, by flat index."""
        self.array.ravel()[places] = values

    def estimate(self, fit: Fit, places: np.ndarray) -> np.ndarray:
        """The fit's entries, by flat index."""
        return multiply(fit.core, fit.factors, self.device).take(places)

    def _sampled_cut(self, mode: int, rank: int) -> tuple[np.ndarray, np.ndarray] | None:
        """A basis from sampled fibres and the array in it, unless they miss what counts."""
        slabs, count = as_slabs(self.array, mode), _FIBRES_PER_VECTOR * (rank + 2)
        before, size, after = slabs.shape
        if slabs.size < _SAMPLED_CELLS or before * after < 4 * count or 2 * rank > size:
            return None
        rows, columns = np.divmod(np.sort(self.rng.integers(before * after, size=count)), after)
        fibres = slabs[rows, :, columns]
        cut = truncate(fibres, 1, rank=rank, rng=self.rng, settled=_ROUGH, device=self.device)
        if cut.discarded >= 10 * cut.weights[-1]:
            return None
        core, inflation = times(cut.basis.T, slabs, self.device), before * after / count
        unforeseen = self.weight - float(np.vdot(core, core)) - inflation * cut.discarded
        if unforeseen + RESOLVED * self.weight > inflation * cut.weights[-1] / 2:
            return None
        return cut.basis, core.reshape(*self.shape[:mode], rank, *self.shape[mode + 1 :])

    def _halves(
        self, factors: list[np.ndarray], among: Sequence[int]
    ) -> tuple[list[int], list[int]]:
        """Two groups of the modes that shrink. Each shares one product with the other's factors."""
        ranks = [factor.shape[1] for factor in factors]
        modes = [m for m in _by_shrinking(self.shape, ranks) if m in among]
        modes = [mode for mode in modes if ranks[mode] < self.shape[mode]]
        gains = [self.shape[mode] / ranks[mode] for mode in modes]
        splits = range(1, max(2, len(modes)))
        split = min(splits, key=lambda k: max(math.prod(gains[:k]), math.prod(gains[k:])))
        return modes[:split], modes[split:]

    def _half_sweep(self, factors: list[np.ndarray], moving: list[int], fixed: list[int]) -> Fit:
        core = self._update(self._project(self.array, factors, fixed), factors, moving)
        whole = [mode for mode in range(len(factors)) if mode not in moving + fixed]
        return self._scored(self._project(core, factors, whole), factors)

    def _update(self, array: np.ndarray, factors: list[np.ndarray], modes: list[int]) -> np.ndarray:
        """Improve the factors of some modes in place, and give the array projected on them."""
        if len(modes) > 1:
            left, right = self._halves(factors, modes)
            self._update(self._project(array, factors, right), factors, left)
            return self._update(self._project(array, factors, left), factors, right)
        for mode in modes:
            start = factors[mode]
            cut = truncate(
                array, mode, rank=start.shape[1], start=start, rng=self.rng, device=self.device
            )
            array, factors[mode] = cut.core, cut.basis
        return array

    def _project(
        self, array: np.ndarray, factors: list[np.ndarray], modes: Sequence[int]
    ) -> np.ndarray:
        matrices = [factor.T if mode in modes else None for mode, factor in enumerate(factors)]
        return multiply(array, matrices, self.device)

    def _scored(self, core: np.ndarray, factors: list[np.ndarray]) -> Fit:
        loss = self.weight - float(np.vdot(core, core))
        if loss < 10 * RESOLVED * self.weight:
            rest = as_slabs(multiply(core, [None, *factors[1:]], self.device), 0)
            loss = residual(as_slabs(self.array, 0), factors[0], rest, self.device)
        return Fit(core, factors, (loss,))


def _by_shrinking(shape: Sequence[int], ranks: Sequence[int]) -> list[int]:
    return sorted(range(len(shape)), key=lambda mode: (ranks[mode] / shape[mode], -shape[mode]))
