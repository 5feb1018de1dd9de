"""Weighted rows of one or more views, and the threaded pass over them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
from scipy import sparse

from latent_tensor.kernels.devices import open_cpu
from latent_tensor.kernels.runtime import read_only
from latent_tensor.kernels.sample_panels import sum_shifted
from latent_tensor.tensors.algebra import all_same, once

# Numbers that a chunk of rows works on: they stay in cache, and NumPy's overhead stays small.
_CHUNK = 2**17
# Each run of chunks has a sum of its own. Runs are fixed by the data, so results are too.
_MAX_RUNS, _MAX_WAITING = 32, 2**24
# Multiplications that repay a thread, and that take as long as moving a number or reading one.
_LEAST_WORK, _WORK_OF_A_MOVE, _WORK_OF_A_READ = 2**23, 16, 4
_LONG_RUN = 4096  # rows that repay a kernel's large result


@dataclass(frozen=True)
class Batch:
    """For each mode a (rows, d) array or CSR matrix, which modes may share; and any weights."""

    views: Sequence[Any]
    weights: np.ndarray | None

    def __len__(self) -> int:
        return self.views[0].shape[0]

    def __getitem__(self, rows: slice) -> "Batch":
        if rows.stop - rows.start == len(self):
            return self
        weights = None if self.weights is None else self.weights[rows]
        return Batch(once(lambda view: view[rows], self.views), weights)

    @property
    def is_plain(self) -> bool:
        """Whether the rows have no weights, and the first view is floats in C order."""
        view = self.views[0]
        is_floats = isinstance(view, np.ndarray) and view.dtype in (np.float32, np.float64)
        return self.weights is None and is_floats and view.flags.c_contiguous and view.flags.aligned

    def row_weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights


@dataclass(frozen=True)
class Samples:
    """Batches of rows, which are read where they lie."""

    batches: tuple[Batch, ...]
    n_jobs: int | None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(view.shape[1] for view in self.batches[0].views)

    @cached_property
    def n_rows(self) -> int:
        return sum(map(len, self.batches))

    @cached_property
    def weight(self) -> float:
        return math.fsum(len(b) if b.weights is None else b.weights.sum() for b in self.batches)

    @cached_property
    def is_symmetric(self) -> bool:
        return all(all_same(batch.views) for batch in self.batches)

    @cached_property
    def is_plain(self) -> bool:
        """Whether all modes share one view, which is plain in every batch."""
        return self.is_symmetric and all(batch.is_plain for batch in self.batches)

    @cached_property
    def dense_width(self) -> int:
        """Numbers in a row of the distinct dense views."""
        views = {id(view): view for view in self.batches[0].views}.values()
        return sum(view.shape[1] for view in views if not sparse.issparse(view))

    def with_views(self, function: Callable[[Sequence[Any]], Sequence[Any]]) -> Self:
        """The same rows, with each batch's views replaced."""
        batches = (Batch(function(batch.views), batch.weights) for batch in self.batches)
        return type(self)(tuple(batches), self.n_jobs)

    def means(self, exact: bool) -> Sequence[np.ndarray]:
        """Each mode's mean. `exact` ones are summed about a row, so a constant column's is it."""
        first = self.batches[0]
        if self.is_plain:
            origin = first.views[0][0].astype(float) if exact else np.zeros(self.dense_width)
            shift = self.average_runs(lambda rows: sum_shifted(rows, origin), len(origin), 0)
            return [origin + shift] * len(first.views)
        row = 0 if first.weights is None else int(first.weights.argmax())
        modes = list({id(view): mode for mode, view in enumerate(first.views)}.values())
        views = [first.views[mode] for mode in modes]
        origins = [
            v[row].astype(float) if exact and isinstance(v, np.ndarray) else 0 for v in views
        ]

        def sums(chunk: Batch) -> np.ndarray:
            weights, rows = chunk.row_weights(), [chunk.views[mode] for mode in modes]
            shifted = (r - o if np.ndim(o) else r for r, o in zip(rows, origins, strict=True))
            return np.concatenate([each.T.dot(weights) for each in shifted])  # `@` keeps the GIL

        ends = list(accumulate((view.shape[1] for view in views), initial=0))
        joined = self.average(sums, 1 + self.dense_width, ends[-1])
        means = {id(v): origins[i] + joined[ends[i] : ends[i + 1]] for i, v in enumerate(views)}
        return [means[id(view)] for view in first.views]

    def average(
        self, function: Callable[[Batch], np.ndarray], width: int, cells: int, work: float = 0
    ) -> np.ndarray:
        """Add up a new array of `cells` numbers for each chunk, and divide by the total weight.

        `function` holds `width` numbers for each row, and makes `work` multiplications for it.
        """
        # Enough rows to repay adding a large result.
        step = max(_CHUNK // width, min(2 * cells // width, 2048 if work >= cells else cells), 16)
        effort = self.n_rows * (work + _WORK_OF_A_MOVE * width) / _LEAST_WORK
        most = min(_MAX_RUNS, effort, max(2, min(self.n_rows / step / 2, _MAX_WAITING / cells)))
        return self._average(function, most, step)

    def average_runs(
        self, kernel: Callable[[np.ndarray], np.ndarray], cells: int, work: float
    ) -> np.ndarray:
        """As `average`, for plain samples and a kernel that takes any number of rows."""
        effort = self.n_rows * (work + _WORK_OF_A_READ * self.dense_width) / _LEAST_WORK
        most = min(_MAX_RUNS, effort, max(2, min(self.n_rows / _LONG_RUN, _MAX_WAITING / cells)))
        return self._average(lambda chunk: kernel(read_only(chunk.views[0])), most, self.n_rows)

    def _average(
        self, function: Callable[[Batch], np.ndarray], most: float, step: int
    ) -> np.ndarray:
        size = math.ceil(self.n_rows / 2 ** int(math.log2(max(most, 1))))

        def run(start: int) -> np.ndarray:
            with np.errstate(over="ignore", invalid="ignore"):
                return _total(map(function, self._chunks(start, start + size, step)))

        if size == self.n_rows:
            total = run(0)
        else:
            with open_cpu(self.n_jobs) as cpu, np.errstate(over="ignore", invalid="ignore"):
                total = _total(iter(cpu.workers.map(run, range(0, self.n_rows, size))))
        total /= self.weight
        if not np.isfinite(total).all():
            raise ValueError(self._fault())
        return total

    def _chunks(self, start: int, stop: int, step: int) -> Iterator[Batch]:
        for batch in self.batches:
            end = min(stop, len(batch))
            for first in range(max(start, 0), end, step):
                yield batch[first : min(first + step, end)]
            start, stop = start - len(batch), stop - len(batch)

    def _fault(self) -> str:
        """Why an average is not finite."""
        for batch in self.batches:
            for mode, view in enumerate(batch.views):
                bad = view.copy() if sparse.issparse(view) else ~np.isfinite(view)
                if sparse.issparse(view):
                    bad.data = ~np.isfinite(bad.data)
                rows, columns = bad.nonzero()
                if len(rows):
                    where = "The data hold" if all_same(batch.views) else f"View {mode} holds"
                    return (
                        f"{where} NaN, infinity or a missing value, first in row {rows[0]} and "
                        f"column {columns[0]}. Drop or fill such rows."
                    )
        return "The moment is too large for a float. Scale the data or the weights down."


def _total(arrays: Iterator[np.ndarray]) -> np.ndarray:
    total = next(arrays)
    for array in arrays:
        total += array
    return total
