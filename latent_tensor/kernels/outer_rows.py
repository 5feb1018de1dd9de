"""Sums of the outer products of sparse rows."""

import numpy as np

from latent_tensor.kernels.runtime import kernel


@kernel
def add_outer_rows(
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    places: np.ndarray,
    rising: bool,
    sums: np.ndarray,
) -> None:
    """Add each row's weight times the product of one of its entries from each mode to `sums`.

    `starts[m]` is the CSR index pointer of mode m. Index i of that mode moves a product along by
    `places[m, i]`. With `rising` the modes share sorted rows, and each set of entries counts once.
    """
    last = len(starts) - 1
    entries, offsets = np.zeros(last + 1, np.int64), np.zeros(last + 1, np.int64)
    products = np.zeros(last + 1)
    for row in range(len(weights)):
        mode, entries[0], products[0] = 0, starts[0, row], weights[row]
        while mode >= 0:
            entry, stop = entries[mode], starts[mode, row + 1]
            if mode == last:
                offset, product = offsets[last], products[last]
                for each in range(entry, stop):
                    sums[offset + places[last, indices[each]]] += product * values[each]
                mode -= 1
            elif entry == stop:
                mode -= 1
            else:
                entries[mode] += 1
                offsets[mode + 1] = offsets[mode] + places[mode, indices[entry]]
                products[mode + 1] = products[mode] * values[entry]
                mode += 1
                entries[mode] = entry if rising else starts[mode, row]
