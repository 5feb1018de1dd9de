"""The CPU kernel that contracts a sparse tensor with a batch of vectors (MTTKRP)."""

import numpy as np

from latent_tensor.kernels.lanes import LANES, add, load, pick, prefetch, store, zeros
from latent_tensor.kernels.runtime import kernel

# Entries between asking for a cache line and needing it: for the entries, and for factors' rows.
_STREAM_AHEAD, _ROWS_AHEAD = 256, 24
_CACHED = 2**17  # numbers in a table that stays near the core without being asked for


@kernel
def contract_slices(
    slices: tuple[np.ndarray, np.ndarray, np.ndarray],
    table: np.ndarray,
    bases: tuple[int, ...] | np.ndarray,
    tile: tuple[int, ...],
    result: np.ndarray,
    column: int,
    block: np.ndarray,
) -> None:
    """One tile of result[i] = Σ value · table[row₁] · table[row₂] · … over slice i's entries.

    `table` stacks one tile of the other modes' factors, which begin at the offsets `bases`.
    `tile` holds the offset of each vector in a row. The lengths of tuples are known when compiling,
    so their loops unroll and the sums stay in registers.

    `block` is a run of entries, the run of slices that start in it, and a spare row of `result`.
    That row takes the entries of a slice that started in an earlier block.
    """
    starts, others, values = slices
    start, stop, first, last, spare = block[0], block[1], block[2], block[3], block[4]
    width, n_others, rows = len(tile) * LANES, len(bases), others.reshape(-1)
    distant = table.size > _CACHED
    for index in range(first - 1, last):
        sums, end = zeros(table, tile), min(starts[index + 1], stop)
        for entry in range(start, end):
            prefetch(values, entry, _STREAM_AHEAD)
            prefetch(rows, entry * n_others, _STREAM_AHEAD * n_others)
            if distant:
                soon = min(entry + _ROWS_AHEAD, stop - 1) * n_others
                for m in range(n_others):
                    prefetch(table, bases[m] + np.int64(rows[np.uint64(soon + m)]) * width, tile)
            row = np.int64(rows[np.uint64(entry * n_others)])
            term = pick(values, entry) * load(table, row * width, tile)
            for m in range(1, n_others):
                row = np.int64(rows[np.uint64(entry * n_others + m)])
                term = term * load(table, bases[m] + row * width, tile)
            sums = add(sums, term)
        store(result, (spare if index < first else index) * result.shape[1] + column, tile, sums)
        start = end
