"""The relative error of an interpolant, from fresh random points.

Uniform points alone miss a peak, a corner, and the narrow cell that holds a jump. So some are drawn
by the train's squared entries, some near known points, and some after a chosen prefix. Each point
is weighted by the inverse of its chance under the whole mixture, which leaves both sums of squares
unbiased. A density here is the logarithm of the number of points expected at a cell, times the
number of cells.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from latent_tensor.decompose.trains.cross_sweep import Interpolant, View
from latent_tensor.kernels.blas import single_threaded_blas
from latent_tensor.sketching.train_rows import SliceSampler, draw_fibres
from latent_tensor.tensors.format import frobenius
from latent_tensor.tensors.networks.train import TensorTrain

_MOST_BY_SQUARES = 256  # each costs order × size × rank² operations
_MOST_ANCHORS, _MOST_HALVINGS = 8, 12

Draw = tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]  # points, and the density at any


@dataclass(frozen=True)
class Sample:
    """Points, the function's values there, and the roots of their weights in a mean."""

    points: np.ndarray
    values: np.ndarray
    roots: np.ndarray

    @property
    def root_mean_square(self) -> float:
        """Of the function over its whole grid."""
        return frobenius(self.values * self.roots)

    def residuals(self, train: TensorTrain) -> np.ndarray:
        """Their norm estimates ‖function − train‖ / ‖function‖."""
        differences = (self.values - train.at(self.points)) * self.roots
        if size := self.root_mean_square:
            return differences / size
        return np.full(len(differences), len(differences) ** -0.5)  # no evidence is no success


def uniform_points(shape: tuple[int, ...], count: int, rng: np.random.Generator) -> np.ndarray:
    return (rng.random((count, len(shape))) * shape).astype(np.int64)


def draw_sample(
    view: View,
    found: Interpolant,
    rounded: TensorTrain,
    anchors: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> Sample:
    """`count` points. `rounded` is near the interpolant, and canonical."""
    with single_threaded_blas(), np.errstate(divide="ignore"):
        parts = [
            _after_prefixes(view.shape, found, count // 4, rng),
            _near(view.shape, anchors[-_MOST_ANCHORS:], count // 8, rng),
            _by_squares(rounded, min(count // 4, _MOST_BY_SQUARES), rng),
        ]
        n_uniform = count - sum(len(drawn) for drawn, _ in parts)
        points = np.vstack([uniform_points(view.shape, n_uniform, rng), *(x for x, _ in parts)])
        density = np.full(count, math.log(n_uniform))
        for drawn, density_at in parts:
            density = np.logaddexp(density, density_at(points)) if len(drawn) else density
    return Sample(points, view.at(points), np.exp(-density / 2))


def _after_prefixes(
    shape: tuple[int, ...], found: Interpolant, count: int, rng: np.random.Generator
) -> Draw:
    """As many points for each bond, which begin with one of its chosen prefixes."""
    each, ranks = count // len(found.rows), [len(rows) for rows in found.rows]
    points = uniform_points(shape, each * len(ranks), rng)
    for m, prefixes in enumerate(found.prefixes[1:]):
        picks = (rng.random(each) * len(prefixes)).astype(np.int64)
        points[m * each : (m + 1) * each, : m + 1] = prefixes[picks]
    gains = np.cumsum(np.log(shape[:-1])) + np.log(each) - np.log(ranks)
    return points, lambda at: np.logaddexp.accumulate([-np.inf, *gains])[_depths(at, found)]


def _near(
    shape: tuple[int, ...], anchors: np.ndarray, count: int, rng: np.random.Generator
) -> Draw:
    """As many points in each of some nested boxes round each anchor, whose sides halve."""
    sizes, n_boxes = np.array(shape), min(max(shape).bit_length() - 2, _MOST_HALVINGS)
    if n_boxes < 1:
        return anchors[:0], np.zeros_like
    radii = (sizes - 1) >> np.arange(1, n_boxes + 1)[:, None, None]
    lows, each = np.maximum(anchors - radii, 0), count // (n_boxes * len(anchors))
    sides = np.minimum(anchors + radii + 1, sizes) - lows
    points = lows + (rng.random((each, *sides.shape)) * sides).astype(np.int64)
    gains = np.log(each) + np.log(sizes / sides).sum(axis=2)

    def density_at(at: np.ndarray) -> np.ndarray:
        density = np.full(len(at), -np.inf)
        for anchor, nested in zip(anchors, gains.T, strict=True):
            inside, distances = np.arange(len(at)), abs(at - anchor)
            for radius, gain in zip(radii, nested, strict=True):
                inside = inside[(distances[inside] <= radius).all(axis=1)]
                density[inside] = np.logaddexp(density[inside], gain)
        return density

    return points.reshape(-1, len(shape)), density_at


def _by_squares(train: TensorTrain, count: int, rng: np.random.Generator) -> Draw:
    """Points drawn by their squares, from a train whose cores are left-orthogonal up to scale."""
    norms = np.array([frobenius(core) for core in train.cores])
    if not norms.all():
        return np.empty((0, train.order), np.int64), np.zeros_like
    gain = (
        math.log(count) + (np.log(train.shape) + np.log(train.rank[1:]) - 2 * np.log(norms)).sum()
    )
    samplers = [SliceSampler(core / norm) for core, norm in zip(train.cores, norms, strict=True)]
    points = draw_fibres(samplers, [], count, rng)
    return points, lambda at: gain + 2 * np.log(abs(train.at(at)))


def _depths(points: np.ndarray, found: Interpolant) -> np.ndarray:
    """The length of the longest chosen prefix that each point begins with."""
    states, depths = np.zeros(len(points), np.int64), np.zeros(len(points), np.int64)
    for column, rows, core in zip(points.T, found.rows, found.cores, strict=False):
        rank, size, _ = core.shape
        following = np.full((rank + 1) * size, -1)  # state −1 reads the last `size`, and stays
        following[rows] = np.arange(len(rows))
        states = following[states * size + column]
        depths += states >= 0
    return depths
