"""What follows from the directions: biases and scales, the output layer, signs and pruning."""

import numpy as np

from latent_tensor.kernels.neurons import RELU, TANH
from latent_tensor.models.neural.problem import Net, Problem

_BINS, _REACH = 128, 4  # a unit's input is binned over this many deviations each way
_GRID = np.linspace(-1, 1, 9)
_MOST_SHIFT, _MOST_LOG_SCALE = 1.6, 0.7  # the first grid's reach, from 0 and `_SCALE`
_SCALE, _ZOOM = 1.4, 0.5
_ROUNDINGS = 512


def shape_units(
    problem: Problem, directions: np.ndarray, targets: np.ndarray, n_sweeps: int
) -> np.ndarray:
    """First-layer rows along unit directions, whose biases and scales fit the targets.

    Each unit in turn searches a grid, against what the others and a linear term leave. The grid
    narrows with each sweep.
    """
    z, count = problem.z, len(directions)
    rest = targets - (targets @ z.T / problem.n_samples) @ z
    along = directions.astype(np.float32) @ z[1:]
    bins = ((along + _REACH) * (_BINS / 2 / _REACH)).clip(0, _BINS - 1).astype(np.intp)
    centres = (np.arange(_BINS) + 0.5) * (2 * _REACH / _BINS) - _REACH
    grid = np.meshgrid(_GRID * _MOST_SHIFT, 0 if problem.kind == RELU else _GRID * _MOST_LOG_SCALE)
    offsets, found = np.reshape(grid, (2, -1)), np.zeros((2, count))
    curves = np.zeros((count, len(targets), _BINS))
    for sweep in range(n_sweeps):
        for i, places in enumerate(bins):
            counts = np.bincount(places, minlength=_BINS)
            sums = np.array([np.bincount(places, row, _BINS) for row in rest]) + curves[i] * counts
            shifts, logs = trials = found[:, i, None] + offsets * _ZOOM**sweep
            shapes = problem.activate(_SCALE * np.exp(logs)[:, None] * (centres + shifts[:, None]))[
                0
            ]
            for line in (np.ones(_BINS), centres - counts @ centres / len(places)):
                shapes = shapes - np.outer(shapes @ (counts * line), line) / (
                    counts @ line**2 + 1e-9
                )
            overlaps, sizes = shapes @ sums.T, shapes**2 @ counts + 1e-6 * len(places)
            best = np.argmax((overlaps**2).sum(axis=1) / sizes)
            curve = np.outer(overlaps[best] / sizes[best], shapes[best])
            rest -= (curve - curves[i]).astype(np.float32).take(places, axis=1)
            found[:, i], curves[i] = trials[:, best], curve
    return _SCALE * np.exp(found[1])[:, None] * np.column_stack([found[0], directions])


def regress(problem: Problem, first: np.ndarray, reach: int, decay: float) -> Net:
    """The output layer by ridge regression, with a linear term in z's first `reach` rows."""
    features = np.vstack([problem.hidden(first)[0], problem.z[:reach]])
    gram, sums = gram_of(problem, features, len(first), decay), features @ problem.targets.T
    weights = np.linalg.solve(gram, sums).T
    if problem.are_classes:  # a linear fit of probabilities, to the logits' first order
        weights = (weights - weights.mean(axis=0)) * min(len(weights), 4)
    return Net(first, *np.hsplit(weights, [len(first)]))


def gram_of(problem: Problem, features: np.ndarray, n_units: int, decay: float) -> np.ndarray:
    """The Gram matrix of the units' values and z's first rows, with the weight decay."""
    gram = (features @ features.T).astype(float)
    prior = np.r_[np.ones(n_units), 0, problem.prior[1 : len(gram) - n_units]]
    return gram + np.diag(decay * prior + 1e-5 * gram.diagonal() + 1e-9)


def prune(problem: Problem, net: Net, count: int, decay: float) -> Net:
    """Drop units one at a time, each the one whose outputs the others can best make up for."""
    k, weights = len(net.first), np.hstack(net[1:])
    features = np.vstack([problem.hidden(net.first)[0], problem.z[: net.skip.shape[1]]])
    inverse, kept = np.linalg.inv(gram_of(problem, features, k, decay)), list(range(k))
    while len(kept) > count:
        least = kept.pop(np.argmin((weights[:, kept] ** 2).sum(axis=0) / inverse[kept, kept]))
        shares = inverse[least] / inverse[least, least]
        weights -= np.outer(weights[:, least], shares)
        inverse -= np.outer(inverse[least], shares)
    return Net(net.first[kept], weights[:, kept], weights[:, k:])


def without_skip(problem: Problem, net: Net) -> Net:
    """Take the linear term into the units, as far as they can hold it.

    ReLU and softplus have σ(t) = t + σ(−t), so moments above the first cannot tell a unit's sign.
    The signs are those that leave the least of the linear term.
    """
    first, second, skip = net
    if problem.kind != TANH:
        gram = (first[:, 1:] @ first[:, 1:].T) * (second.T @ second)
        turned = _best_subset(gram, -((second.T @ skip[:, 1:]) * first[:, 1:]).sum(axis=1))
        skip = skip + second[:, turned] @ first[turned]
        first = np.where(turned[:, None], -first, first)
    return Net(first, second, skip[:, :1])


def _best_subset(gram: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """A mask s with a high s·pulls − sᵀ gram s / 2.

    Rounding finds it for independent units. With more units than features, greedy changes start
    from many random roundings.
    """
    size, halves = len(gram), gram.diagonal() / 2
    ridged = gram + np.diag(2e-3 * halves + 1e-30)
    relaxed = 0.5 + np.linalg.solve(ridged, pulls - gram.sum(axis=1) / 2)
    cuts = np.random.default_rng(0).random((max(1, min(_ROUNDINGS, 2**20 // size**2)), size))
    cuts[0] = 0.5
    masks, each = relaxed > cuts, np.arange(len(cuts))
    slopes = pulls - masks @ gram
    for _ in range(size):
        gains = np.where(masks, -slopes, slopes) - halves
        best = gains.argmax(axis=1)
        if not (moves := gains[each, best] > 0).any():
            break
        slopes -= (moves * (1 - 2 * masks[each, best]))[:, None] * gram[best]
        masks[each, best] ^= moves
    return masks[(masks * (pulls + slopes)).sum(axis=1).argmax()]
