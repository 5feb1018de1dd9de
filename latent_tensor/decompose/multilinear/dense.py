"""Tucker factors of a whole array: truncation mode by mode, and sweeps that refine it."""

import math
from collections.abc import Sequence

import numpy as np

from latent_tensor.decompose.multilinear.refining import Fit, Problem
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.slabs import as_slabs, residual
from latent_tensor.linalg.truncation import RESOLVED, ROUNDING, truncate
from latent_tensor.tensors.modes import multiply


def truncated_modes(
    array: np.ndarray,
    ranks: Sequence[int],
    rng: np.random.Generator,
    device: Cpu,
    allowed: float | None = None,
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The core and orthonormal factors of the sequentially truncated HOSVD, with ranks clipped.

    Given a squared error that is `allowed`, the modes share it and keep less where they can.
    """
    shape, factors = array.shape, {}
    for mode in sorted(range(len(shape)), key=lambda m: (ranks[m] / shape[m], -shape[m])):
        share = None if allowed is None else allowed / (len(shape) - len(factors))
        cut = truncate(array, mode, rank=ranks[mode], allowed=share, rng=rng, device=device)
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
        return self._scored(*truncated_modes(self.array, ranks, self.rng, self.device))

    def start_within(self, allowed: float, max_iter: int) -> Fit:
        # Half is held back, to be spent later on whichever modes save the most parameters.
        found = truncated_modes(self.array, self.shape, self.rng, self.device, allowed / 2)
        return self._scored(*found)

    def sweep(self, fit: Fit) -> Fit:
        factors = list(fit.factors)
        modes = [mode for mode, factor in enumerate(factors) if factor.shape[1] < len(factor)]
        if not modes:
            return self._scored(self._project(self.array, factors, range(len(factors))), factors)
        core = self._update(self.array, factors, modes)
        whole = [mode for mode in range(len(factors)) if mode not in modes]
        return self._scored(self._project(core, factors, whole), factors)

    def put(self, places: np.ndarray, values: np.ndarray) -> None:
        """Overwrite entries, by flat index."""
        self.array.ravel()[places] = values

    def estimate(self, fit: Fit, places: np.ndarray) -> np.ndarray:
        """The fit's entries, by flat index."""
        return multiply(fit.core, fit.factors, self.device).take(places)

    def _update(self, array: np.ndarray, factors: list[np.ndarray], modes: list[int]) -> np.ndarray:
        """Halves of the modes share their products, so a sweep reads the data only twice."""
        if len(modes) == 1:
            mode, start = modes[0], factors[modes[0]]
            cut = truncate(
                array, mode, rank=start.shape[1], start=start, rng=self.rng, device=self.device
            )
            factors[mode] = cut.basis
            return cut.core
        shrinking = [len(factors[mode]) / factors[mode].shape[1] for mode in modes]
        split = min(
            range(1, len(modes)),
            key=lambda k: max(math.prod(shrinking[:k]), math.prod(shrinking[k:])),
        )
        self._update(self._project(array, factors, modes[split:]), factors, modes[:split])
        return self._update(self._project(array, factors, modes[:split]), factors, modes[split:])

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
