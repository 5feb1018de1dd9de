"""TT-cross from sweep to sweep: how far ranks may grow, what to read next, and when to stop."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from latent_tensor.decompose.trains.cross_check import Sample, draw_sample, uniform_points
from latent_tensor.decompose.trains.cross_function import BlackBox
from latent_tensor.decompose.trains.cross_sweep import (
    SPARE,
    Interpolant,
    View,
    most_evaluations,
    spread,
    sweep,
)
from latent_tensor.decompose.trains.svd import tensor_train
from latent_tensor.linalg.maxvol import DEPENDENT
from latent_tensor.tensors.format import frobenius
from latent_tensor.tensors.networks.train import TensorTrain

_SMALL_GRID = 4096  # cells, of a grid that is read whole
_FIRST_POINTS, _MOST_ZEROS = 64, 2**18
_FIRST_FLOOR = 0.1  # of their size, which a peak at a corner or a given point overstates
_LEAST_CHECKED, _MOST_CHECKED = 2048, 16384
_GROWTH = 24  # columns that a bond may gain in a sweep, or else as many as it has
# Shares of the tolerance. The first two leave a margin, as the error is only an estimate.
_INTERPOLATION, _ROUNDING, _EACH_COLUMN = 0.3, 0.5, 0.005
_PATIENCE = 4  # sweeps running that gain nothing

Fit = tuple[TensorTrain, float]  # and its error


def least_budget(shape: tuple[int, ...], n_given: int) -> int:
    """What the first points, a sweep at rank one and its check may need."""
    return min(_whole_cells(shape), 2 * (sum(shape) + n_given + _FIRST_POINTS))


@dataclass(frozen=True)
class Search:
    """The checked arguments of `tt_cross`."""

    box: BlackBox
    shape: tuple[int, ...]
    given: np.ndarray
    rank: int | None
    tol: float
    budget: int
    rng: np.random.Generator

    def fits(self) -> Iterator[Fit]:
        """The result of each sweep, until one is good or no more can be gained."""
        if self._is_worth_reading_whole() or (sample := self._first_sample()) is None:
            yield self._read_whole()
            return
        view, corners = View(self.box, self.shape), np.outer([0, 1], np.subtract(self.shape, 1))
        known = np.vstack([self.given, corners, sample.points[abs(sample.values).argmax()]])
        pool, floor = sample.points, _FIRST_FLOOR * sample.root_mean_square
        suffixes = [pool[:0, m:] for m in range(1, len(self.shape))]
        tolerance, record, n_idle = _EACH_COLUMN * self.tol / len(self.shape) ** 0.5, math.inf, 0
        while widths := self._widths(view.shape, suffixes, n_idle):
            pool = self._pool(view.shape, known, pool, max(most for _, most in widths))
            found = sweep(view, suffixes, pool, known[-1], widths, max(tolerance, DEPENDENT), floor)
            rounded = self._rounded(found)
            known[-1] = _highest(found, known[-1], view)
            sample = draw_sample(view, found, rounded, known, self._n_checked(), self.rng)
            residuals = sample.residuals(exact := TensorTrain(found.cores))
            error = frobenius(residuals)
            train, final = rounded, max(frobenius(sample.residuals(rounded)), rounded.error - error)
            if final > self.tol > error and self.rank is None:
                train, final = exact, error
            cores = [core.T for core in train.cores[::-1]] if view.is_reversed else train.cores
            yield TensorTrain(cores), final
            is_limited = rounded.error > self.tol  # by `rank`
            aim = _INTERPOLATION * max(self.tol, rounded.error)
            if error <= aim and (final <= self.tol or is_limited):
                return
            if self._is_worth_reading_whole():
                yield self._read_whole()
                return
            # Until the ranks are large enough, an error near one says nothing.
            is_growing = found.is_cramped and error > 0.1 and self.rank is None
            n_idle = 0 if error < 0.7 * record or is_growing else n_idle + 1
            if n_idle == _PATIENCE:
                return
            record, floor = min(record, error), sample.root_mean_square or floor
            tolerance /= 1 if found.is_cramped else 4
            view, known = view.turned(), known[:, ::-1]
            pool = sample.points[np.argsort(-abs(residuals), kind="stable"), ::-1]
            suffixes = [prefixes[:, ::-1] for prefixes in found.prefixes[:0:-1]]

    def _is_worth_reading_whole(self) -> bool:
        spent = max(_SMALL_GRID, 2 * self.box.n_evaluations, sum(self.shape))
        return _whole_cells(self.shape) <= min(self.budget, spent)

    def _read_whole(self) -> Fit:
        values = self.box.at(np.indices(self.shape).reshape(len(self.shape), -1).T)
        train = tensor_train(values.reshape(self.shape), self.rank, tol=self.tol)
        return TensorTrain(train.cores), train.error

    def _first_sample(self) -> Sample | None:
        """Points at which the function is not all zero, or None if the grid may be read whole."""
        count, most = (
            _FIRST_POINTS,
            min(_MOST_ZEROS, self.budget // 2 - _FIRST_POINTS - len(self.given)),
        )
        points = np.vstack([uniform_points(self.shape, count - 2, self.rng), self.given])
        points = np.vstack([points, np.outer([0, 1], np.subtract(self.shape, 1))])
        while not (values := self.box.at(points)).any():
            if _whole_cells(self.shape) <= min(self.budget, _MOST_ZEROS):
                return None
            count = min(2 * count, 2**14, most)
            most -= count
            if count <= 0:
                raise ValueError(
                    f"The function is zero at all {self.box.n_evaluations:,} points tried. Give "
                    "the index of a point where it is not as start=."
                )
            points = uniform_points(self.shape, count, self.rng)
        order = np.argsort(values == 0, kind="stable")
        return Sample(points[order], values[order], np.full(len(points), len(points) ** -0.5))

    def _pool(
        self, shape: tuple[int, ...], known: np.ndarray, worst: np.ndarray, width: int
    ) -> np.ndarray:
        """Points to cut suffixes from: the known, then the worst fitted and blends by turns.

        Random points of high order are all alike. A blend is one that is moved some way towards a
        known point, and so reaches the rare regions between the two.
        """
        anchors = known[np.arange(4 * width) % len(known)]
        shares = (1 - spread(4 * width)[:, None]) ** 2
        steps = (uniform_points(shape, 4 * width, self.rng) - anchors) * shares
        blends = anchors + np.floor(steps + self.rng.random(steps.shape)).astype(np.int64)
        count = min(len(worst), 2 * width)
        turns = np.stack([worst[:count], blends[:count]], axis=1).reshape(-1, len(shape))
        return np.vstack([known, turns, blends[count:]])

    def _n_checked(self) -> int:
        wanted = max(_LEAST_CHECKED, 8 * len(self.shape), self.box.n_evaluations // 32)
        wanted = min(wanted, max(_MOST_CHECKED, 8 * len(self.shape)))
        return min(wanted, self.budget - self.box.n_evaluations)

    def _widths(
        self, shape: tuple[int, ...], suffixes: list[np.ndarray], n_idle: int
    ) -> list[tuple[int, int]]:
        """The fewest and most columns at each bond that the budget allows; none if it is spent."""
        ranks, n_given = np.array([len(x) for x in suffixes]), len(self.given)
        least = ranks + n_given + 3 + ranks // 8 + SPARE * (ranks > 0) + n_idle
        most = np.maximum(2 * ranks + SPARE, least + _GROWTH)
        if self.rank:
            most = np.minimum(most, 2 * self.rank + 4 + n_given)
        ranks = np.maximum(ranks, 1)
        left = self.budget - self.box.n_evaluations
        left -= max(_FIRST_POINTS // 2, min(self._n_checked(), left // 8))
        # Half is kept back while the ranks can still grow, since a second sweep mends much.
        for allowed, shares in ((left / 2, range(16, 3, -1)), (left, range(16, -1, -1))):
            for share in shares:
                widths = ranks + (most - ranks) * share // 16
                if most_evaluations(shape, widths) <= allowed or math.prod(shape) <= self.budget:
                    return list(
                        zip(np.minimum(least, widths).tolist(), widths.tolist(), strict=True)
                    )
        return []

    def _rounded(self, found: Interpolant) -> TensorTrain:
        return TensorTrain(found.cores).round(self.rank, tol=_ROUNDING * self.tol, n_jobs=1)


def _whole_cells(shape: tuple[int, ...]) -> int:
    """The cells to read for the whole array; too many, where it has more axes than NumPy's."""
    return math.prod(shape) if len(shape) < 32 else 2**63


def _highest(found: Interpolant, highest: np.ndarray, view: View) -> np.ndarray:
    """The point of the largest value, among a known one and those of the last core."""
    sizes = abs(found.cores[-1][:, :, 0])
    row, index = divmod(sizes.argmax(), sizes.shape[1])
    is_higher = sizes[row, index] > abs(view.at(highest[None])[0])
    return np.append(found.prefixes[-1][row], index) if is_higher else highest
