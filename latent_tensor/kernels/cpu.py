"""The CPU as a device: NumPy on blocks of rows, and the Numba kernels, over a pool of threads."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.kernels.device import (
    Device,
    Result,
    Shard,
    Sweep,
    padded,
    shard_rows,
    split_rows,
)
from latent_tensor.kernels.products import TILE, describe_rows, multiply_tile
from latent_tensor.kernels.sweeps import collect_tallies, sweep_documents
from latent_tensor.kernels.threads import Workers

_CACHE_LINE = 64
# Elements in a block of dense rows: it stays in cache, and NumPy's overhead stays small.
_DENSE_BLOCK = 2**16
_MAX_DENSE_BLOCKS = 64
# Entries × columns in a kernel call: enough to repay a thread, and short enough for Ctrl-C.
_LEAST_WORK, _MOST_WORK = 2**19, 2**26
# A private copy of a (words, width) result must serve this many entries a word to repay clearing
# and adding it. Copies of floats are fixed by the data, since their sum depends on the split.
_ENTRIES_PER_TALLY, _ENTRIES_PER_COPY, _MAX_COPIES = 4, 32, 16


class Cpu(Device):
    """Runs on `workers`; by default on the calling thread."""

    xp = np

    def __init__(self, workers: Workers | None = None) -> None:
        self.workers = workers or Workers(1)
        self._tallies = np.empty(0, np.int32)

    def to_host(self, array: np.ndarray) -> np.ndarray:
        return array

    def empty(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        raw = np.empty(size + _CACHE_LINE, np.uint8)
        return raw[-raw.ctypes.data % _CACHE_LINE :][:size].view(dtype).reshape(shape)

    def zeros(self, shape: tuple[int, ...]) -> np.ndarray:
        return self.from_rows(lambda _: 0, shape, np.float32)

    def tallies(self, shape: tuple[int, ...]) -> np.ndarray:
        """Integer zeros for each thread, kept between sweeps: their user leaves them at zero."""
        if self._tallies.shape != shape:
            zeros = self.zeros((shape[0] * shape[1], shape[2]))
            self._tallies = zeros.view(np.int32).reshape(shape)
        return self._tallies

    def shards(self, counts: sparse.csr_array, width: int) -> list[Shard]:
        return [CpuShard(self, counts, rows) for rows in shard_rows(counts.indptr)]

    def map_rows(self, function: Callable[[slice], Result], shape: tuple[int, ...]) -> list[Result]:
        return self.workers.map(function, _dense_blocks(shape))

    def sum_rows(self, function: Callable[[slice], np.ndarray], shape: tuple[int, ...]) -> Any:
        # In waves, so that few results wait at a time; the order of the sum stays the same.
        blocks, wave = _dense_blocks(shape), 4 * self.workers.n_threads
        result: Any = 0
        for start in range(0, len(blocks), wave):
            result = sum(self.workers.map(function, blocks[start : start + wave]), result)
        return result


class CpuShard(Shard):
    """A view of some rows of a canonical CSR matrix with int32 indices and float32 data."""

    device: Cpu

    def __init__(self, device: Cpu, counts: sparse.csr_array, rows: slice) -> None:
        super().__init__(device, counts, rows)
        self._indptr = counts.indptr[rows.start : rows.stop + 1].astype(np.int64)
        self._entries = counts.indices.astype(np.int32, copy=False), counts.data

    def describe(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lengths, peaks, hashes = (np.empty(self.n_documents, t) for t in (float, float, np.uint64))
        self.device.workers.map(
            lambda run: describe_rows(*self._csr(run), lengths[run], peaks[run], hashes[run]),
            self._runs(TILE),
        )
        return lengths, peaks, hashes

    def times(self, matrix: np.ndarray) -> np.ndarray:
        source = self._tiled(matrix)
        target = self.device.empty((self.n_documents, source.shape[1]), np.float32)

        def gather(task: tuple[int, slice]) -> None:
            column, run = task
            multiply_tile(*self._csr(run), column, source, _NO_WEIGHTS, target[run], True, False)

        runs = self._runs(TILE)
        tasks = [(column, run) for column in range(0, source.shape[1], TILE) for run in runs]
        self.device.workers.map(gather, tasks)
        return target[:, : matrix.shape[1]]

    def transposed_times(self, matrix: np.ndarray) -> np.ndarray:
        return self._scatter(matrix, None)

    def gram_times(self, weights: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        return self._scatter(matrix, weights)

    def sweep(self, sweep: Sweep, weights: np.ndarray | None = None) -> np.ndarray | None:
        workers, shape = self.device.workers, sweep.table.shape
        model = (sweep.table, sweep.inverse_totals, sweep.prior)
        settings = sweep.settings
        runs = self._runs(shape[1] * sweep.n_steps)

        def update(run: slice, tally: tuple[np.ndarray, ...]) -> None:
            state = self.current[run], self.previous[run]
            sweep_documents(*self._csr(run), model, settings, *state, tally)

        if weights is None:
            workers.map(lambda run: update(run, _NO_TALLY), runs)
            return None
        n_tallies = min(workers.n_threads, 1 + self.n_entries // shape[0] // _ENTRIES_PER_TALLY)
        tallies, units = self.device.tallies((n_tallies, *shape)), self._units
        workers.map_with_slots(
            lambda run, slot: update(run, (weights[run], units, tallies[slot])), runs, len(tallies)
        )
        counts = self.device.empty(shape, np.float32)
        self.device.map_rows(
            lambda words: collect_tallies(tallies, units, words.start, words.stop, counts), shape
        )
        return counts

    def _csr(self, run: slice) -> tuple[np.ndarray, ...]:
        return self._indptr[run.start : run.stop + 1], *self._entries

    def _runs(self, width: int) -> list[slice]:
        """Runs of documents for a kernel whose result does not depend on the split."""
        work = self.n_entries * width
        balanced = min(12 * self.device.workers.n_threads, work // _LEAST_WORK)
        return split_rows(self._indptr, max(1, balanced, work // _MOST_WORK))

    def _tiled(self, matrix: np.ndarray) -> np.ndarray:
        n_rows, width = matrix.shape
        if width % TILE == 0 and matrix.dtype == np.float32 and matrix.flags.carray:
            return matrix
        tiled = self.device.empty((n_rows, padded(width, TILE)), np.float32)

        def fill(rows: slice) -> None:
            tiled[rows, :width], tiled[rows, width:] = matrix[rows], 0

        self.device.map_rows(fill, tiled.shape)
        return tiled

    def _scatter(self, matrix: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        source = self._tiled(matrix)
        n_copies = _power_of_two(self.n_entries / self.n_words / _ENTRIES_PER_COPY)
        runs = split_rows(self._indptr, min(max(n_copies, 2), _MAX_COPIES))
        columns = range(0, source.shape[1], TILE)
        shape = (self.n_words, source.shape[1])
        copies = self.device.zeros((len(runs) * shape[0], shape[1])).reshape(len(runs), *shape)

        def scatter(task: tuple[int, int]) -> None:
            column, copy = task
            run = runs[copy]
            operands = (source[run], _NO_WEIGHTS) if weights is None else (source, weights[run])
            multiply_tile(
                *self._csr(run), column, *operands, copies[copy], weights is not None, True
            )

        self.device.workers.map(scatter, [(c, copy) for c in columns for copy in range(len(runs))])
        width = matrix.shape[1]
        return self.device.from_rows(
            lambda words: copies[:, words, :width].sum(axis=0), (shape[0], width), np.float32
        )


@lru_cache(256)
def _dense_blocks(shape: tuple[int, ...]) -> list[slice]:
    n_blocks = min(_power_of_two(math.prod(shape) / _DENSE_BLOCK), _MAX_DENSE_BLOCKS)
    size = max(1, -(-shape[0] // n_blocks))
    return [slice(i, min(i + size, shape[0])) for i in range(0, max(1, shape[0]), size)]


def _power_of_two(limit: float) -> int:
    """The largest one up to `limit`, and at least 1: such counts divide evenly among threads."""
    return 1 << max(0, int(limit).bit_length() - 1)


_NO_WEIGHTS = np.empty(0, np.float32)
_NO_TALLY = (_NO_WEIGHTS, _NO_WEIGHTS, np.empty((0, 0), np.int32))
