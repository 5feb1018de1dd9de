"""Documents on the GPU."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from latent_tensor.kernels.cuda import words
from latent_tensor.kernels.cuda.launching import by_warps, spread
from latent_tensor.kernels.cuda.rows import PIECE, multiply
from latent_tensor.kernels.device import Array, Shard, Sweep

if TYPE_CHECKING:
    from latent_tensor.kernels.cuda.card import Cuda

# The transpose is cut into runs of documents whose rows stay in the L2 cache, and those in pieces.
_CACHED_DOCUMENTS = 2**15


class Streamed:
    """Shards that take turns on the card."""

    def __init__(self, shards: list["CudaShard"]) -> None:
        self._shards = shards

    def __iter__(self) -> Iterator[Shard]:
        for shard in self._shards:
            shard.move_state(shard.device.upload)
            yield shard
            shard.leave()


class CudaShard(Shard):
    """Some rows of a canonical CSR matrix, sent to the card when first used."""

    device: "Cuda"

    def __init__(self, device: "Cuda", counts: sparse.csr_array, rows: slice) -> None:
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
        spread(words.describe_rows, n_rows)(*self._csr, lengths, peaks, hashes)
        return lengths, peaks, hashes

    def times(self, matrix: Array) -> Array:
        return multiply(self.device.xp, self._csr, matrix)

    def transposed_times(self, matrix: Array) -> Array:
        if self.n_entries == 0:
            return self.device.zeros((self.n_words, matrix.shape[1]))
        xp, (pieces, gather) = self.device.xp, self._transpose
        return multiply(xp, gather, multiply(xp, pieces, matrix))

    def sweep(self, sweep: Sweep, weights: Array | None = None) -> Array | None:
        xp, shape = self.device.xp, sweep.table.shape
        counts = xp.zeros(0 if weights is None else sweep.table.size, np.int32)
        unused = sweep.prior
        tally = (unused, unused, counts) if weights is None else (weights, self._units, counts)
        model = (sweep.table.ravel(), sweep.inverse_totals, sweep.prior)
        by_warps(words.sweep_kernel(shape[1]), self.n_documents)(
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
        begins[::PIECE] = begins[-1] = True
        starts = xp.flatnonzero(begins)
        documents = (xp.searchsorted(indptr, order, side="right") - 1).astype(np.int32)

        owners = keys[starts[:-1]] % self.n_words
        by_word = xp.argsort(owners, kind="stable")
        firsts = xp.searchsorted(owners[by_word], xp.arange(self.n_words + 1, dtype=owners.dtype))
        gather = firsts, by_word.astype(np.int32), xp.ones(len(owners), np.float32)
        return (starts, documents, data[order]), gather
