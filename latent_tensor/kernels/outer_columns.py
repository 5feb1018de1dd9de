"""Sums of the outer products of dense samples, which lie side by side in the lanes."""

import numpy as np

from latent_tensor.kernels.lanes import LANES, add, load, store, total, zeros
from latent_tensor.kernels.runtime import kernel

# A tile of sums fills half the vector registers. Its heads fit the first cache, a panel the second.
TILE = 4
_SAMPLES, _PANEL = 512, 128
_HEAD = _SAMPLES + LANES  # rows a power of two apart would evict one another


@kernel
def add_outer_columns(
    columns: np.ndarray,
    firsts: np.ndarray,
    sizes: np.ndarray,
    places: np.ndarray,
    rising: bool,
    sums: np.ndarray,
) -> None:
    """As `add_outer_rows`, for samples that are columns, in whole lanes.

    Row 0 holds the weights, and mode m has `sizes[m]` rows from `firsts[m]`. A head is the product
    of the weights and one row from each mode but the last. It is formed once, in cache, and meets
    all rows of the last mode: with `rising`, those from its own highest index on.
    """
    last, stride = len(sizes) - 1, columns.shape[1]
    raw = np.zeros((TILE + 1) * _HEAD + LANES)
    heads = raw[-(raw.ctypes.data // 8) % LANES :]
    index, rows = np.zeros(last + 1, np.int64), np.zeros(last + 1, np.int64)
    offsets, lowest = np.zeros(TILE, np.int64), np.zeros(TILE, np.int64)
    shared = TILE * _HEAD  # the product of all that change slower than the first mode
    for start in range(0, stride, _SAMPLES):
        length = min(_SAMPLES, stride - start)
        for panel in range(0, sizes[last], _PANEL):
            stop = min(panel + _PANEL, sizes[last])
            for mode in range(last + 1):
                index[mode] = 0
            n_heads = 0
            while index[last] == 0:
                offset = 0
                for mode in range(last):
                    rows[mode] = (firsts[mode] + index[mode]) * stride + start
                    offset += places[mode, index[mode]]
                if index[0] == 0:
                    for s in range(0, length, LANES):
                        product = load(columns, start, s)
                        for mode in range(1, last):
                            product = product * load(columns, rows[mode], s)
                        store(heads, shared, s, product)
                head, row = n_heads * _HEAD, rows[0]
                for s in range(0, length, LANES):
                    store(heads, head, s, load(heads, shared, s) * load(columns, row, s))
                offsets[n_heads] = offset
                lowest[n_heads] = max(panel, index[last - 1] if rising else 0)
                n_heads += 1

                mode = 0
                while mode < last:
                    limit = stop if rising else sizes[mode]
                    if index[mode] < (index[mode + 1] if rising and mode < last - 1 else limit - 1):
                        break
                    index[mode] = 0
                    mode += 1
                index[mode] += 1
                if n_heads == TILE or mode == last:
                    tails = columns, firsts[last] * stride + start, stride, length, stop
                    _add_tiles(heads, n_heads, offsets, lowest, tails, places[last], sums)
                    n_heads = 0


@kernel
def _add_tiles(
    heads: np.ndarray,
    n_heads: int,
    offsets: np.ndarray,
    lowest: np.ndarray,
    tails: tuple[np.ndarray, int, int, int, int],
    places: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the inner products of the heads with the last mode's rows, from `lowest` up."""
    columns, first, stride, length, stop = tails
    found = np.empty((TILE * TILE, LANES))
    for tail in range(lowest[0], stop, TILE):
        row, end = first + tail * stride, first + (stop - 1) * stride
        rows = (row, min(row + stride, end), min(row + 2 * stride, end), min(row + 3 * stride, end))
        a = b = c = d = zeros(columns, rows)
        for s in range(0, length, LANES):
            values = load(columns, rows, s)
            a = add(a, values * load(heads, 0, s))
            b = add(b, values * load(heads, _HEAD, s))
            c = add(c, values * load(heads, 2 * _HEAD, s))
            d = add(d, values * load(heads, 3 * _HEAD, s))
        for head, vectors in enumerate((a, b, c, d)):
            store(found, head * TILE * LANES, (0, LANES, 2 * LANES, 3 * LANES), total(vectors))
        for head in range(n_heads):
            for at in range(max(tail, lowest[head]), min(tail + TILE, stop)):
                sums[offsets[head] + places[at]] += found[head * TILE + at - tail, 0]
