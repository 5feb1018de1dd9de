"""An NVIDIA GPU as a device: CuPy for dense arrays, and our kernels for the rest."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.cuda import shares, solving
from latent_tensor.kernels.cuda.launching import spread
from latent_tensor.kernels.cuda.rows import CudaRows
from latent_tensor.kernels.cuda.shards import CudaShard, Streamed
from latent_tensor.kernels.device import Array, Block, Device, Result, Shard, shard_rows
from latent_tensor.kernels.least_squares import factorise
from latent_tensor.kernels.threads import Workers

# Shares of the card's memory for the working arrays of one shard, and for all shards if they stay.
_WORKING_SHARE, _RESIDENT_SHARE = 0.25, 0.4
# Bytes for an entry and floats for a document's topic: while a shard is worked on, and at rest.
_WORKING_COST, _RESIDENT_COST = (64, 8), (20, 2)
_BLOCK_CELLS = 2**27  # of a dense array that is worked on in rows
_STAGING_BYTES, _STAGING_THREADS = 2**22, 8


class Cuda(Device):
    """The current CuPy device."""

    def __init__(self, cupy: Any, workers: Workers) -> None:
        self.xp, self.workers = cupy, workers
        self._held: dict[int, tuple[np.ndarray, Array]] = {}

    @property
    def host(self) -> Cpu:
        return Cpu(self.workers)

    @property
    def alone(self) -> "Cuda":
        return self

    def memory(self) -> int:
        """Bytes to plan with. Not the free memory: results would then vary with other programs."""
        total = self.xp.cuda.Device().mem_info[1]
        return min(total, self.xp.get_default_memory_pool().get_limit() or total)

    def to_host(self, array: Array) -> np.ndarray:
        return self.xp.asnumpy(array)

    def hold(self, array: np.ndarray) -> Array:
        if id(array) not in self._held:
            self._held[id(array)] = array, self.upload(array)  # kept, so that its id stays its own
        return self._held[id(array)][1]

    def upload(self, array: np.ndarray) -> Array:
        """Copy an array through pinned buffers, which several threads fill."""
        xp, size = self.xp, _STAGING_BYTES // array.itemsize
        if array.size <= size:
            return xp.array(array, order="C")
        shape, array, result = array.shape, array.ravel(), xp.empty(array.size, array.dtype)
        xp.cuda.get_current_stream().synchronize()  # the pool may lend memory that is still in use
        n_slots = min(self.workers.n_threads, _STAGING_THREADS)
        buffers = [xp.cuda.alloc_pinned_memory(_STAGING_BYTES) for _ in range(n_slots)]
        streams = [xp.cuda.Stream(non_blocking=True) for _ in range(n_slots)]

        def copy(start: int, slot: int) -> None:
            part = array[start : start + size]
            staged = np.frombuffer(buffers[slot], array.dtype, len(part))
            staged[:] = part
            with xp.cuda.Device(result.device.id):
                result[start : start + size].set(staged, streams[slot])
                streams[slot].synchronize()

        self.workers.map_with_slots(copy, range(0, len(array), size), n_slots)
        return result.reshape(shape)

    def zeros(self, shape: tuple[int, ...]) -> Array:
        return self.xp.zeros(shape, np.float32)

    def shards(self, counts: sparse.csr_array, width: int) -> Iterable[Shard]:
        def share(cost: tuple[int, int]) -> float:
            return (cost[0] * counts.nnz + 4 * cost[1] * width * counts.shape[0]) / self.memory()

        runs = shard_rows(counts.indptr, 1 + int(share(_WORKING_COST) / _WORKING_SHARE))
        shards = [CudaShard(self, counts, rows) for rows in runs]
        return shards if share(_RESIDENT_COST) <= _RESIDENT_SHARE else Streamed(shards)

    def shard(self, counts: sparse.csr_array, rows: slice) -> Shard:
        return CudaShard(self, counts, rows)

    def rows(self, matrix: sparse.csr_array) -> CudaRows:
        indices = self.upload(matrix.indices.astype(np.int32, copy=False))
        return CudaRows(self, matrix.indptr, indices, self.upload(matrix.data))

    def slices(self, starts: np.ndarray, places: Array, values: Array) -> CudaRows:
        """A tensor's entries by slice. `@` takes the stacked factors that `places` point into."""
        return CudaRows(self, starts, places, values)

    def map(self, function: Callable[[Block], Result], blocks: Iterable[Block]) -> list[Result]:
        return [function(block) for block in blocks]

    def map_rows(self, function: Callable[[slice], Result], shape: tuple[int, ...]) -> list[Result]:
        size = max(1, _BLOCK_CELLS // max(1, math.prod(shape[1:])))
        starts = range(0, max(1, shape[0]), size)
        return [function(slice(i, min(i + size, shape[0]))) for i in starts]

    def from_rows(
        self, function: Callable[[slice], Array], shape: tuple[int, ...], dtype: Any
    ) -> Array:
        return self.xp.ascontiguousarray(function(slice(0, shape[0])), dtype)

    def keep_largest(self, weights: Array, n_slots: int) -> Array:
        table = self.empty_table(len(weights), n_slots)
        weights = self.xp.ascontiguousarray(weights, np.float32)
        spread(shares.keep_largest, len(weights))(weights, table)
        return table

    def extrapolate(self, new: Array, old: Array, share: float, floor: float, out: Array) -> None:
        self.xp.maximum(new + share * (new - old), floor, out=out)

    def solve_rows(
        self, gram: Array, products: Array, current: Array, nonnegative: bool, out: Array
    ) -> float:
        if not nonnegative:  # one small factorisation is no work for a GPU
            factorise(self.to_host(gram), lower := np.zeros(gram.shape))
            gram = self.xp.asarray(lower)
        sides, tile, gains = products.T.copy("C"), current.T.copy("C"), self.xp.empty(len(out))
        spread(solving.solve_rows, len(out))(gram, sides, nonnegative, tile, gains)
        out[...] = tile.T
        return float(gains.sum())

    def solve_partial_rows(
        self,
        starts: np.ndarray,
        places: Array,
        stacked: Array,
        base: Array,
        sign: float,
        ridges: Array,
        penalties: Array,
        products: Array,
        current: Array,
        nonnegative: bool,
        out: Array,
    ) -> float:
        xp = self.xp
        sums = self.slices(starts, places, xp.empty(0)).squares(stacked)
        grams = xp.ascontiguousarray(base[:, :, None] + sign * sums.T.reshape(*base.shape, -1))
        sides, tile, gains = products.T.copy("C"), current.T.copy("C"), xp.empty(len(out))
        spread(solving.solve_own_rows, len(out))(
            grams, ridges, penalties, sides, nonnegative, xp.empty_like(grams), tile, gains
        )
        out[...] = tile.T
        return float(gains.sum())
