"""Symmetric tensors packed as their entries with rising indices i ≤ j ≤ …, the last slowest."""

import numpy as np


def packed_places(size: int, order: int) -> np.ndarray:
    """P, with entry (i, j, …) at P[0, i] + P[1, j] + …, and P[-1, size] entries in all."""
    places = [np.arange(size + 1)]
    for _ in range(order - 1):
        places.append(places[-1].cumsum())
    return np.array(places)


def unpack(packed: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The whole array. Each table says where some packed indices go when one more joins them."""
    size = places.shape[1] - 1
    indices = np.arange(size)
    tables = [indices[None]]
    for mode in range(1, len(places)):
        last = np.repeat(indices, np.diff(places[mode - 1]))
        positions = np.arange(len(last))
        table = tables[-1][positions - places[mode - 1, last]]
        table += places[mode, last, None]
        np.add(positions[:, None], places[mode, :size], out=table, where=indices >= last[:, None])
        tables.append(table)
    for table in tables[:0:-1]:
        packed = packed.take(table, axis=0)
    return packed


def power_blocks(columns: np.ndarray, weights: np.ndarray | None, places: np.ndarray) -> np.ndarray:
    """Σ w x⊗x⊗x, or the fourth power, over the columns x; in the order of `block_places`.

    With the next to last index fixed, those before and the one after it vary freely. So one matrix
    product gives them all, and no entry is summed twice: a 6th or a 24th of the full work.
    """
    size, order = len(columns), len(places)
    heads = columns if order == 3 else np.empty((places[1, size], columns.shape[1]))
    weighted = columns if weights is None else columns * weights
    scaled, blocks = np.empty_like(columns), []
    for k, n_heads in enumerate(places[-3, 1:].tolist()):
        if order == 4:
            np.multiply(columns[: k + 1], columns[k], out=heads[n_heads - k - 1 : n_heads])
        left, right = columns[k:], heads[:n_heads]
        if len(left) <= n_heads:
            left = np.multiply(left, weighted[k], out=scaled[: len(left)])
        else:
            right = np.multiply(right, weighted[k], out=scaled[:n_heads])
        blocks.append(left @ right.T)
    return np.concatenate(blocks, axis=None)


def block_places(places: np.ndarray) -> np.ndarray:
    """Where each number from `power_blocks` is packed."""
    blocks = [
        places[-1, k:-1, None] + np.arange(places[-2, k], places[-2, k + 1])
        for k in range(places.shape[1] - 1)
    ]
    return np.concatenate(blocks, axis=None)
