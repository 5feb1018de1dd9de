"""The start for a dense tensor: search on a small Tucker core, where sweeps cost little."""

import math

import numpy as np

from latent_tensor.decompose.multilinear import truncated_modes
from latent_tensor.decompose.polyadic.exchange import descend
from latent_tensor.decompose.polyadic.starts import pencil_start, random_start
from latent_tensor.decompose.polyadic.sweeps import Descent
from latent_tensor.decompose.polyadic.updates import LeastSquares
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.tensors.target import Target, as_target

# A sweep costs cells × rank, plus this much in Python. The search may cost as much as the first
# number of sweeps of the tensor, or the second of a tiny one.
_OVERHEAD, _FULL_SWEEPS, _TINY_SWEEPS = 2e6, 20, 500
_MAX_STARTS, _SWEEPS_PER_START = 8, 60
_TOLERANCE, _SAME = 1e-7, 1e-3
_NOISE_MARGIN, _MOST_OUTSIDE = 1.5, 100


def compressed_start(
    target: Target, rank: int, rng: np.random.Generator, device: Cpu
) -> list[np.ndarray]:
    """Tries the algebraic start, then random ones, until two agree or only noise is left."""
    array = target.tensor
    core, bases = truncated_modes(array, [rank + 2 + rank // 8] * array.ndim, rng, device)
    problem = LeastSquares(as_target(core), False, device)
    effort = max(_FULL_SWEEPS * array.size * rank, _TINY_SWEEPS * _OVERHEAD)
    n_left = max(int(effort / (core.size * rank + _OVERHEAD)), 1)
    floor = _noise_loss(target, problem.target, rank)

    start, tries = pencil_start(core, rank, rng, device), list[Descent]()
    while n_left > 0 and len(tries) < _MAX_STARTS:
        start = start or random_start(core.shape, rank, False, rng)
        tries.append(Descent(problem, start).run(min(n_left, _SWEEPS_PER_START), _SAME / 10))
        start, n_left = None, n_left - len(tries[-1].losses)
        tries.sort(key=lambda descent: descent.loss)
        best = tries[0]
        if best.loss <= floor or (len(tries) > 1 and tries[1].loss <= best.loss * (1 + _SAME)):
            # What the core leaves out is part of the loss too, and a change counts against both.
            outside = (target.norm**2 - problem.target.norm**2) / (abs(best.loss) or math.inf)
            best.run(n_left, _TOLERANCE * min(max(outside, 1), _MOST_OUTSIDE))
            break
    else:
        best = descend(problem, best.factors, max(n_left, 1), _TOLERANCE, rng)
    return [basis @ factor for basis, factor in zip(bases, best.factors, strict=True)]


def _noise_loss(whole: Target, core: Target, rank: int) -> float:
    """What a right fit would leave of the core, if all outside the core is even noise."""
    n_cells, n_outside = core.tensor.size, whole.tensor.size - core.tensor.size
    n_free = max(n_cells - rank * (sum(core.shape) - len(core.shape) + 1), 0)
    # Each spare direction of the core was chosen for holding the most noise.
    sizes = zip(whole.shape, core.shape, strict=True)
    n_free += sum(max(kept - rank, 0) * (size - kept) for size, kept in sizes)
    variance = max(whole.norm**2 - core.norm**2, 0) / (n_outside or math.inf)
    return _NOISE_MARGIN * variance * n_free + 1e-20 * core.norm**2
