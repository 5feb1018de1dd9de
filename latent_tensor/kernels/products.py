"""CPU kernels for products of a CSR matrix X with a block of vectors."""

import numpy as np

from latent_tensor.kernels.lanes import LANES, add, load, pick, prefetch, spread, store
from latent_tensor.kernels.runtime import kernel

# Columns taken at a time: four vectors stay in registers, and the tile of a table stays in cache.
TILE = 4 * LANES
_AHEAD = 12  # entries between asking for a row and needing it


@kernel
def multiply_tile(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    column: int,
    source: np.ndarray,
    weights: np.ndarray,
    target: np.ndarray,
    gather: bool,
    scatter: bool,
) -> None:
    """One tile of target = X·source (`gather`), += Xᵀ·source (`scatter`) or += XᵀDX·source (both).

    D is diag(weights), and `source` and `target` are equally wide.
    """
    width = source.shape[1]
    tile = (column, column + LANES, column + 2 * LANES, column + 3 * LANES)
    zero, last = spread(0.0), indptr[-1] - 1
    for row in range(len(indptr) - 1):
        if gather:
            sums = (zero, zero, zero, zero)
            for entry in range(indptr[row], indptr[row + 1]):
                at = indices[np.uint64(entry)] * width
                soon = indices[np.uint64(min(entry + _AHEAD, last))] * width
                prefetch(source, soon, tile[::2])
                if scatter:
                    prefetch(target, at, tile[::2])
                sums = add(sums, pick(data, entry) * load(source, at, tile))
        else:
            sums = load(source, row * width, tile)
        if scatter:
            if gather:
                sums = sums * pick(weights, row)
            for entry in range(indptr[row], indptr[row + 1]):
                at = indices[np.uint64(entry)] * width
                store(target, at, tile, add(load(target, at, tile), pick(data, entry) * sums))
        else:
            store(target, row * width, tile, sums)


@kernel
def step_tile(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    source: np.ndarray,
    current: np.ndarray,
    previous: np.ndarray,
    factors: np.ndarray,
) -> None:
    """A step of a three-term recurrence: previous ← a·X·source + b·current + c·previous.

    `factors` holds a, b and c as float32, and the arrays are one tile wide.
    """
    tile = (0, LANES, 2 * LANES, 3 * LANES)
    zero, last = spread(0.0), indptr[-1] - 1
    for row in range(len(indptr) - 1):
        sums = (zero, zero, zero, zero)
        for entry in range(indptr[row], indptr[row + 1]):
            prefetch(source, indices[np.uint64(min(entry + _AHEAD, last))] * TILE, tile[::2])
            sums = add(
                sums, pick(data, entry) * load(source, indices[np.uint64(entry)] * TILE, tile)
            )
        sums = add(pick(factors, 0) * sums, pick(factors, 1) * load(current, row * TILE, tile))
        sums = add(sums, pick(factors, 2) * load(previous, row * TILE, tile))
        store(previous, row * TILE, tile, sums)


@kernel
def describe_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    lengths: np.ndarray,
    peaks: np.ndarray,
    hashes: np.ndarray,
) -> None:
    """Each row's sum, largest value and hash."""
    for row in range(len(indptr) - 1):
        length, peak, digest = 0.0, np.float32(0), np.uint64(0)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            length += data[entry]
            peak = max(peak, data[entry])
            digest += mix_entry(indices[entry], data[entry])
        lengths[row], peaks[row], hashes[row] = length, peak, digest


@kernel
def mix_entry(word: int, count: float) -> np.uint64:
    """Hash one entry, with SplitMix64's constants. A row's hash is the sum over its entries."""
    bits = ((np.uint64(word) << np.uint64(32)) + np.uint64(count)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
