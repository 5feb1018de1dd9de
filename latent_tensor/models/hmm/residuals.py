"""Which states do the work of two, by the moments that the model leaves unexplained.

Along a path drawn from a right model, a step's past, symbol and future are independent given its
state. Where they still correlate, the state is a mixture, and the axis of correlation parts it.
"""

import numpy as np
from scipy import sparse

from latent_tensor.models.hmm.counting import Chains
from latent_tensor.models.hmm.inference import Inference
from latent_tensor.models.hmm.moves import parted
from latent_tensor.models.hmm.tables import Tables
from latent_tensor.models.hmm.thinning import subsample

_STEPS, _PASSES = 100_000, 30
_RARE = 5  # steps; values seen less often weigh less
_CHANCE = 1.6  # noise correlates d values over n steps by about this times √(d / n)
_LEAST_SHARE = 0.02


def split_mixed(counts: Tables, n_states: int, chains: Chains, rng: np.random.Generator) -> Tables:
    """Part the most mixed states, each once at most, towards `n_states`. No chain may be empty."""
    chains, n = subsample(chains, _STEPS, rng), len(counts.start)
    states, views = _views(counts, chains, rng)
    shape = n, 3, n + len(counts.emissions) + 2
    cells, weights = views + (3 * states + np.arange(3)[:, None]) * shape[2], chains.step_weights
    weights[chains.bounds[1:] - 1] = 0  # that a sequence ends is not the model's to explain
    values, evidence = _axes(cells, weights, shape, rng)
    chosen = np.argsort(-evidence, kind="stable")[: n_states - n]
    is_new = values.ravel()[cells].sum(axis=0) > 0
    new, seen = (
        np.bincount(cells.ravel(), np.tile(each, 3), values.size).reshape(shape)[chosen].T
        for each in (weights * is_new, weights)
    )
    shares = ((new + 0.5) / (seen + 1)).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
    out = shares[np.r_[:n, chosen], 2]
    return parted(counts, chosen, shares[:n, 0], shares[n + 1 : -1, 1], out)


def _views(counts: Tables, chains: Chains, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A drawn path, and (3, steps) codes for each step's past, symbol and future.

    A neighbour shows its state or, if that is the step's own, its symbol. The codes run through
    the states, a gap, the symbols, and the beginning of a sequence.
    """
    states = Inference(counts.normalised(), chains.symbols, chains.bounds, 1).drawn_paths(rng)
    shown = chains.symbols + 1 + len(counts.start)
    past, future = (
        np.where((other := np.roll(states, lag)) == states, np.roll(shown, lag), other)
        for lag in (1, -1)
    )
    past[chains.bounds[:-1]] = len(counts.start) + 1 + len(counts.emissions)
    return states, np.array([past, shown, future])


def _axes(
    cells: np.ndarray, weights: np.ndarray, shape: tuple[int, int, int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For each state, the values of its views that correlate most, and how far above chance."""
    size, ends = int(np.prod(shape)), (cells.ravel(), np.roll(cells, 1, axis=0).ravel())
    pairs = sparse.coo_array((np.tile(weights, 3), ends), (size, size))
    seen = pairs.sum(axis=1).reshape(shape)
    pairs, totals = pairs.tocsr(), seen.sum(axis=2, keepdims=True) + 1e-9
    pairs, values = pairs + pairs.T, rng.standard_normal(shape)

    def standardised(values: np.ndarray) -> np.ndarray:
        values = values - (seen * values).sum(axis=2, keepdims=True) / totals
        return values / np.sqrt(((seen + _RARE) * values**2).sum((1, 2), keepdims=True) + 1e-300)

    for _ in range(_PASSES):
        values = standardised(values)
        sums = (pairs @ values.ravel()).reshape(shape)
        correlations = (sums * values).sum(axis=(1, 2))
        values += standardised(sums / (seen + _RARE))  # shifted, as eigenvalues may come in ± pairs
    # Repeats of a sequence share one path, which raises the noise.
    repeats = np.bincount(cells[0] // (3 * shape[2]), weights**2, shape[0]) / totals[:, 0, 0]
    chance = _CHANCE * np.sqrt(repeats * (seen / (seen + _RARE)).sum(axis=(1, 2)))
    return values, correlations * np.sqrt(totals[:, 0, 0]) - chance
