"""The extremes of filters' responses along lists of tokens."""

import numpy as np

from latent_tensor.kernels.lanes import LANES, add, larger, load, spread, store
from latent_tensor.kernels.runtime import kernel


@kernel
def weigh_words(vectors: np.ndarray, taps: np.ndarray, products: np.ndarray) -> None:
    """Add `vectors @ taps` to `products`. Unlike BLAS, it rounds a row alike in any batch."""
    for word in range(len(vectors)):
        sums = products[word]
        for channel in range(len(taps)):
            value, weights = vectors[word, channel], taps[channel]
            for i in range(len(sums)):
                sums[i] += value * weights[i]


@kernel
def pool_responses(
    ids: np.ndarray, starts: np.ndarray, products: np.ndarray, n_filters: int, out: np.ndarray
) -> None:
    """Begin each list's row of `out` with every filter's highest response, then minus its lowest.

    Both are at least 0. A window is centred on each token, with zeros beyond the ends.

    Args:
        ids: Each token's word.
        products: (words, length, filters in whole lanes), what a word adds at each step.
    """
    _, length, width = products.shape
    peaks, zero = np.empty(2 * width, np.float32), spread(0.0)
    for row in range(len(out)):
        start, stop = starts[row], starts[row + 1]
        for column in range(0, width, LANES):
            high = low = zero
            for first in range(start - length // 2, stop - length // 2):
                sums = zero
                for step in range(max(start - first, 0), min(length, stop - first)):
                    word = ids[np.uint64(first + step)]
                    sums = add(sums, load(products, (word * length + step) * width, column))
                high, low = larger(high, sums), larger(low, zero - sums)
            store(peaks, 0, column, high)
            store(peaks, width, column, low)
        for i in range(n_filters):
            out[row, i], out[row, n_filters + i] = peaks[i], peaks[width + i]


@kernel
def pool_weights(
    ids: np.ndarray, starts: np.ndarray, columns: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Raise each list's row of `out` to the weights of its words, in those words' columns."""
    for row in range(len(out)):
        for word in ids[starts[row] : starts[row + 1]]:
            out[row, columns[word]] = max(out[row, columns[word]], weights[word])
