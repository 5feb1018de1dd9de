"""Which documents contain which words, as sets of bits."""

import numpy as np
from scipy import sparse

from latent_tensor.kernels.runtime import kernel
from latent_tensor.kernels.threads import map_blocks

_BLOCK = 64 * 128  # whole 64-bit cells, so that no two threads write to one


def word_presence(
    counts: sparse.csr_array, words: np.ndarray, rows: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """(words, cells) uint64: a word's bit i says whether document rows[i] has it."""
    starts = counts.indptr[rows].astype(np.int64)
    stops = counts.indptr[rows + 1].astype(np.int64)
    # Other words go to a spare row, which is faster than a branch that cannot be predicted.
    slots = np.full(counts.shape[1], len(words), np.int32)
    slots[words] = np.arange(len(words))
    bits = np.zeros((-(-len(starts) // 64), len(words) + 1), np.uint64)

    def mark(first: int) -> None:
        block = slice(first, first + _BLOCK)
        _mark(starts[block], stops[block], counts.indices, slots, bits[first // 64 :])

    map_blocks(mark, range(0, len(starts), _BLOCK), n_jobs)
    return np.ascontiguousarray(bits[:, :-1].T)


@kernel
def _mark(
    starts: np.ndarray, stops: np.ndarray, indices: np.ndarray, slots: np.ndarray, bits: np.ndarray
) -> None:
    for row in range(len(starts)):
        cell, bit = bits[row // 64], np.uint64(1) << np.uint64(row % 64)
        for entry in range(np.uint64(starts[row]), np.uint64(stops[row])):
            cell[np.uint64(slots[np.uint64(indices[entry])])] |= bit
