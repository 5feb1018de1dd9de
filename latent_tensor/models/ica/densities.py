"""Each source's density, as a piecewise linear map that makes the source logistic."""

import numpy as np

# Of a source against the logistic variable: where values repeat; and in the tails, as a Laplace's.
_LEAST_SLOPE, _TAIL_SLOPE = 1e-3, 0.7


def fit_quantiles(sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rising log-odds, and the rising quantiles of each row there: (sources, levels)."""
    count = sources.shape[1]
    n_levels, reach = 2 + int(count ** (1 / 3)), np.log(2 + count / 8)
    levels = (np.arange(n_levels) * (2 / (n_levels - 1)) - 1) * reach
    positions = (count / (1 + np.exp(-levels))).astype(int)
    quantiles = np.sort(sources, axis=1)[:, positions] + _LEAST_SLOPE * levels
    tails = quantiles[:, :1] - _TAIL_SLOPE, quantiles[:, -1:] + _TAIL_SLOPE
    levels = np.concatenate([[-reach - 1], levels, [reach + 1]])
    return levels, np.hstack([tails[0], quantiles, tails[1]])


def log_densities(sources: np.ndarray, levels: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Σᵢ log pᵢ(yᵢ) for each row y. The tails are exponential."""
    total = np.zeros(len(sources))
    for source, knots in zip(sources.T, quantiles, strict=True):
        piece = np.searchsorted(knots[1:-1], source)
        slopes = np.diff(levels) / np.diff(knots)
        odds = abs(levels[piece] + (source - knots[piece]) * slopes[piece])
        total += np.log(slopes)[piece] - odds - 2 * np.log1p(np.exp(-odds))
    return total
