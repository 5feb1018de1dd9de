"""An NVIDIA GPU as a device: CuPy for dense arrays, and the kernels of `cuda_kernels`."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.kernels import cuda_kernels
from latent_tensor.kernels.device import Array, Device, Result, Shard, Sweep, shard_rows
from latent_tensor.kernels.threads import Workers

_THREADS = 256
_LEAST_BLOCKS = 128  # Numba warns about smaller grids
# Shares of the card's memory for the working arrays of one shard, and for all shards if they stay.
_WORKING_SHARE, _RESIDENT_SHARE = 0.25, 0.4
# Bytes for an entry and floats for a document's topic: while a shard is worked on, and at rest.
_WORKING_COST, _RESIDENT_COST = (64, 8), (20, 2)
# The transpose is cut into runs of documents whose rows stay in the L2 cache, and into pieces of
# a bounded number of entries, so that a common word keeps no thread waiting.
_CACHED_DOCUMENTS, _PIECE = 2**15, 256
_STAGING_BYTES, _STAGING_THREADS = 2**22, 8


class Cuda(Device):
    """The current CuPy device."""

    def __init__(self, cupy: Any, workers: Workers) -> None:
        self.xp, self._workers = cupy, workers

    def memory(self) -> int:
        """Bytes to plan with. Not the free memory: results would then vary with other programs."""
        total = self.xp.cuda.Device().mem_info[1]
        return min(total, self.xp.get_default_memory_pool().get_limit() or total)

    def to_host(self, array: Array) -> np.ndarray:
        return self.xp.asnumpy(array)

    def upload(self, array: np.ndarray) -> Array:
        """Copy a vector through pinned buffers, which several threads fill."""
        xp, size = self.xp, _STAGING_BYTES // array.itemsize
        if len(array) <= size:
            return xp.asarray(array)
        result = xp.empty(array.shape, array.dtype)
        xp.cuda.get_current_stream().synchronize()  # the pool may lend memory that is still in use
        n_slots = min(self._workers.n_threads, _STAGING_THREADS)
        buffers = [xp.cuda.alloc_pinned_memory(_STAGING_BYTES) for _ in range(n_slots)]
        streams = [xp.cuda.Stream(non_blocking=True) for _ in range(n_slots)]

        def copy(start: int, slot: int) -> None:
            part = array[start : start + size]
            staged = np.frombuffer(buffers[slot], array.dtype, len(part))
            staged[:] = part
            with xp.cuda.Device(result.device.id):
                result[start : start + size].set(staged, streams[slot])
                streams[slot].synchronize()

        self._workers.map_with_slots(copy, range(0, len(array), size), n_slots)
        return result

    def zeros(self, shape: tuple[int, ...]) -> Array:
        return self.xp.zeros(shape, np.float32)

    def shards(self, counts: sparse.csr_array, width: int) -> Iterable[Shard]:
        def share(cost: tuple[int, int]) -> float:
            return (cost[0] * counts.nnz + 4 * cost[1] * width * counts.shape[0]) / self.memory()

        runs = shard_rows(counts.indptr, 1 + int(share(_WORKING_COST) / _WORKING_SHARE))
        shards = [CudaShard(self, counts, rows) for rows in runs]
        return shards if share(_RESIDENT_COST) <= _RESIDENT_SHARE else _Streamed(shards)

    def map_rows(self, function: Callable[[slice], Result], shape: tuple[int, ...]) -> list[Result]:
        return [function(slice(0, shape[0]))]

    def from_rows(
        self, function: Callable[[slice], Array], shape: tuple[int, ...], dtype: Any
    ) -> Array:
        return self.xp.ascontiguousarray(function(slice(0, shape[0])), dtype)


class _Streamed:
    """Shards that take turns on the card."""

    def __init__(self, shards: list["CudaShard"]) -> None:
        self._shards = shards

    def __iter__(self) -> Iterator[Shard]:
        for shard in self._shards:
            shard.move_state(lambda state: shard.device.upload(state.ravel()).reshape(state.shape))  # noqa: B023
            yield shard
            shard.leave()


class CudaShard(Shard):
    """Some rows of a canonical CSR matrix, sent to the card when first used."""

    device: Cuda

    def __init__(self, device: Cuda, counts: sparse.csr_array, rows: slice) -> None:
        super().__init__(device, counts, rows)
        self._counts = counts

    def move_state(self, move: Callable[[Array], Array]) -> None:
        """Replace the topic counts, if there are any, by their images under `move`."""
        if self.current is not None:
            self.current, self.previous = move(self.current), move(self.previous)

    def leave(self) -> None:
        """Give back the card's memory."""
        self.move_state(self.device.to_host)
        for name in ("_csr", "_transpose", "_units"):
            vars(self).pop(name, None)

    def describe(self) -> tuple[Array, Array, Array]:
        xp, n_rows = self.device.xp, self.n_documents
        lengths, peaks, hashes = (xp.empty(n_rows, t) for t in (float, float, np.uint64))
        cuda_kernels.describe_rows[_grid(n_rows), _THREADS](*self._csr, lengths, peaks, hashes)
        return lengths, peaks, hashes

    def times(self, matrix: Array) -> Array:
        return self._multiply(self._csr, matrix)

    def transposed_times(self, matrix: Array) -> Array:
        if self.n_entries == 0:
            return self.device.zeros((self.n_words, matrix.shape[1]))
        pieces, words = self._transpose
        return self._multiply(words, self._multiply(pieces, matrix))

    def sweep(self, sweep: Sweep, weights: Array | None = None) -> Array | None:
        xp, shape = self.device.xp, sweep.table.shape
        counts = xp.zeros(0 if weights is None else sweep.table.size, np.int32)
        unused = sweep.prior
        tally = (unused, unused, counts) if weights is None else (weights, self._units, counts)
        model = (sweep.table.ravel(), sweep.inverse_totals, sweep.prior)
        grid = max(self.n_documents, _LEAST_BLOCKS)
        cuda_kernels.sweep_kernel(shape[1])[grid, cuda_kernels.WARP](
            *self._csr, model, sweep.settings, self.current, self.previous, tally
        )
        if weights is None:
            return None
        return counts.reshape(shape).astype(np.float32) / self._units[:, None]

    @cached_property
    def _csr(self) -> tuple[Array, Array, Array]:
        indptr = self._counts.indptr[self.rows.start : self.rows.stop + 1].astype(np.int64)
        span, upload = slice(indptr[0], indptr[-1]), self.device.upload
        indices = self._counts.indices[span].astype(np.int32, copy=False)
        return upload(indptr - indptr[0]), upload(indices), upload(self._counts.data[span])

    @cached_property
    def _transpose(self) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
        """Xᵀ as a product of two CSR matrices: words × pieces, and pieces × documents."""
        xp, (indptr, indices, data) = self.device.xp, self._csr
        cuts = self.device.to_host(indptr[::_CACHED_DOCUMENTS]).tolist()
        keys = indices.astype(np.int32 if len(cuts) * self.n_words < 2**31 else np.int64)
        for run, (start, stop) in enumerate(zip(cuts, [*cuts[1:], None], strict=True)):
            keys[start:stop] += run * self.n_words
        order = xp.argsort(keys, kind="stable")
        keys, begins = keys[order], xp.empty(len(keys) + 1, bool)
        xp.not_equal(keys[1:], keys[:-1], out=begins[1:-1])
        begins[::_PIECE] = begins[-1] = True
        starts = xp.flatnonzero(begins)
        documents = (xp.searchsorted(indptr, order, side="right") - 1).astype(np.int32)

        words = keys[starts[:-1]] % self.n_words
        by_word = xp.argsort(words, kind="stable")
        firsts = xp.searchsorted(words[by_word], xp.arange(self.n_words + 1, dtype=words.dtype))
        gather = firsts, by_word.astype(np.int32), xp.ones(len(words), np.float32)
        return (starts, documents, data[order]), gather

    def _multiply(self, csr: tuple[Array, ...], matrix: Array) -> Array:
        xp, n_rows = self.device.xp, len(csr[0]) - 1
        target = xp.empty((n_rows, matrix.shape[1]), np.float32)
        n_threads = n_rows * -(-matrix.shape[1] // cuda_kernels.COLUMNS_PER_THREAD)
        source = xp.ascontiguousarray(matrix, np.float32)
        cuda_kernels.multiply[_grid(n_threads), _THREADS](*csr, source, target)
        return target


def _grid(n_threads: int) -> int:
    return max(-(-n_threads // _THREADS), _LEAST_BLOCKS)
