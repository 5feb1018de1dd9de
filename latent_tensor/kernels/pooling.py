"""The extremes of filters' responses along lists of tokens."""

import numpy as np

from latent_tensor.kernels.runtime import regrouping_kernel


@regrouping_kernel
def pool_responses(
    ids: np.ndarray, starts: np.ndarray, vectors: np.ndarray, filters: np.ndarray, peaks: np.ndarray
) -> None:
    """Raise each list's `peaks` to every filter's highest response, then to minus its lowest.

    A window is centred on each token, with zeros beyond the ends. Direct sums, unlike an FFT's,
    round the same way whatever else is in the batch.

    Args:
        ids: Each token's row of `vectors`, (words, channels).
        filters: (length, channels, filters).
    """
    length, n_channels, n_filters = filters.shape
    sums = np.empty(n_filters, np.float32)
    for row in range(len(peaks)):
        tokens = ids[starts[row] : starts[row + 1]]
        for centre in range(len(tokens)):
            first = centre - length // 2
            for i in range(n_filters):
                sums[i] = 0
            for step in range(max(-first, 0), min(length, len(tokens) - first)):
                for channel in range(n_channels):
                    value = vectors[tokens[first + step], channel]
                    for i in range(n_filters):
                        sums[i] += value * filters[step, channel, i]
            for i in range(n_filters):
                peaks[row, i] = max(peaks[row, i], sums[i])
            for i in range(n_filters):
                peaks[row, n_filters + i] = max(peaks[row, n_filters + i], -sums[i])
