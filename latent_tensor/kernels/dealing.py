"""The CPU kernel that splits each row of a CSR matrix at random."""

import numpy as np

from latent_tensor.kernels.runtime import kernel


@kernel
def deal_rows(
    indptr: np.ndarray, data: np.ndarray, draws: np.ndarray, n_hands: int, hand: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One hand of a shuffle of each row by uniform `draws`: its indptr, entries and weights.

    The weights are scaled so that their expectation is the row over its sum. A row too short to
    deal is whole in every hand.
    """
    order, starts = np.arange(len(data)), np.zeros(len(indptr), np.int64)
    entries, weights, end = np.empty(len(data), np.int64), np.empty(len(data), np.float32), 0
    for row in range(len(indptr) - 1):
        first, last, total = indptr[row], indptr[row + 1], 0.0
        for entry in range(first, last):
            other = first + int(draws[entry] * (entry - first + 1))
            order[entry], order[other] = order[other], order[entry]
            total += data[entry]
        dealt = last - first >= n_hands
        places = range(first + hand * dealt, last, n_hands if dealt else 1)
        for place in places:
            entries[end] = order[place]
            weights[end] = data[order[place]] * (last - first) / (len(places) * total)
            end += 1
        starts[row + 1] = end
    return starts, entries[:end], weights[:end]
