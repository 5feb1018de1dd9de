"""Rows as features F in which the model is linear: log p(x, class) = F(x) · θ[:, class].

The state of a fit is the matrix of sums Fᵀ R, (features, classes), for the rows' shares R in each
class. EM maps it to θ and back, and two classes merge by adding their columns.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import padded
from latent_tensor.kernels.gaussians import TILE, normalise
from latent_tensor.kernels.lanes import LANES
from latent_tensor.models.views.categorical import Indicators
from latent_tensor.models.views.continuous import Columns

# Work, in entries × vectors of classes, that repays a thread; and a row's own, in entries.
_TASK_WORK, _ROW_COST, _MOST_TASKS = 2**17, 12, 16
_CHUNK_CELLS = 2**16  # of scores and values, which stay in cache


@dataclass(frozen=True)
class Sample:
    """Weighted rows, whose features are those of `indicators` and then of each of `gaussians`."""

    indicators: Indicators
    gaussians: list[Columns]
    weights: np.ndarray
    device: Cpu

    def take(self, rows: np.ndarray, weights: np.ndarray) -> Self:
        indicators, gaussians = self.indicators.take(rows), [g.take(rows) for g in self.gaussians]
        return replace(self, indicators=indicators, gaussians=gaussians, weights=weights)

    @cached_property
    def size(self) -> int:
        return self.indicators.size + sum(part.size for part in self.gaussians)

    @cached_property
    def weight(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def discrete(self) -> slice:
        return slice(self.indicators.size)

    @cached_property
    def spans(self) -> list[tuple[Columns, slice]]:
        """Each Gaussian part, and where its features lie."""
        ends = accumulate([self.indicators.size, *(part.size for part in self.gaussians)])
        return [(g, slice(*span)) for g, span in zip(self.gaussians, pairwise(ends), strict=True)]

    @cached_property
    def totals(self) -> np.ndarray:
        """The sums of a single class, (features, 1)."""
        return self.sums(np.ones((len(self.weights), 1)))

    def prior(self, n_classes: int) -> np.ndarray:
        """Sums of imagined rows that every class holds, (features, 1)."""
        first = self.indicators.prior(self.totals[self.discrete], n_classes)
        return np.concatenate([first, *(part.prior() for part in self.gaussians)])

    def natural(self, sums: np.ndarray) -> np.ndarray:
        """The θ that these sums make most likely."""
        first = self.indicators.natural(sums[self.discrete])
        return np.concatenate([first, *(part.natural(sums[span]) for part, span in self.spans)])

    def times(self, table: np.ndarray) -> np.ndarray:
        """F θ, (rows, classes)."""
        times, result = self._multiplier(table), np.empty((table.shape[1], len(self.weights)))

        def work(rows: slice) -> None:
            result[:, rows] = times(rows)[:, : rows.stop - rows.start]

        self.device.workers.map(lambda task: [*map(work, task)], self._tasks(table.shape[1]))
        return result.T

    def sums(self, shares: np.ndarray) -> np.ndarray:
        """Fᵀ R, with each row counted by its weight."""
        return self._add_up(lambda rows: shares[rows].T.astype(float, order="C"), shares.shape[1])

    def gram_times(self, table: np.ndarray) -> np.ndarray:
        """`sums(times(table))`, in one pass."""
        return self._add_up(self._multiplier(table), table.shape[1])

    def expect(self, table: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-likelihood of θ and the sums under its posterior, in one pass."""
        times, scores = self._multiplier(table), np.empty(len(self.weights))

        def shares(rows: slice) -> np.ndarray:
            scores[rows] = normalise(found := times(rows), rows.stop - rows.start)
            return found

        sums = self._add_up(shares, table.shape[1])
        return float(scores @ self.weights), sums

    def _multiplier(self, table: np.ndarray) -> Callable[[slice], np.ndarray]:
        """Gives (F θ)ᵀ for some rows, padded to whole tiles."""
        relative = self._table(n_classes := table.shape[1])
        relative[self.discrete, :n_classes] = self.indicators.relative(table[self.discrete])

        def times(rows: slice) -> np.ndarray:
            out = np.empty((n_classes, padded(n_rows := rows.stop - rows.start, TILE)))
            out[:, n_rows:] = 0
            self.indicators.times(rows, relative, out)
            for part, span in self.spans:
                out[:, :n_rows] += part.times(rows, table[span])
            return out

        return times

    def _add_up(self, shares_of: Callable[[slice], np.ndarray], n_classes: int) -> np.ndarray:
        """Fᵀ R from chunks of Rᵀ. Each task has sums of its own, added in a fixed order."""

        def task(chunks: list[slice]) -> np.ndarray:
            sums = self._table(n_classes)
            for rows in chunks:
                shares = shares_of(rows)
                weighted = shares[:, : rows.stop - rows.start]
                if self._is_weighted:
                    weighted *= self.weights[rows]
                self.indicators.add_sums(rows, shares, sums)
                for part, span in self.spans:
                    sums[span, :n_classes] += part.sums(rows, weighted)
            return sums

        sums, *others = self.device.workers.map(task, self._tasks(n_classes))
        sums = np.ascontiguousarray(sum(others, sums)[:, :n_classes])
        self.indicators.complete(sums[self.discrete])
        return sums

    def _table(self, n_classes: int) -> np.ndarray:
        """Zeros whose rows are whole cache lines."""
        table = self.device.empty((self.size, padded(n_classes, LANES)), float)
        table.fill(0)
        return table

    @cached_property
    def _is_weighted(self) -> bool:
        return bool((self.weights != 1).any())

    def _tasks(self, n_classes: int) -> list[list[slice]]:
        n_rows = len(self.weights)
        entries = n_rows * (_ROW_COST + self.indicators.cost + sum(g.cost for g in self.gaussians))
        work = entries * padded(n_classes, LANES) / LANES
        most = min(work / _TASK_WORK, entries / self.size / LANES, _MOST_TASKS)
        n_tasks = 2 ** max(0, int(most).bit_length() - 1)
        cells = n_rows * (n_classes + max((g.width for g in self.gaussians), default=0))
        each = 1 + cells // (_CHUNK_CELLS * n_tasks)
        cuts = [n_rows * i // (n_tasks * each) for i in range(n_tasks * each + 1)]
        chunks = [slice(*pair) for pair in pairwise(cuts)]
        return [chunks[i : i + each] for i in range(0, len(chunks), each)]


def posterior(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """log Σ exp and the softmax of each row."""
    n_rows, n_classes = scores.shape
    shares = np.zeros((n_classes, padded(n_rows, TILE)))
    shares[:, :n_rows] = scores.T
    return normalise(shares, n_rows), shares[:, :n_rows].T
