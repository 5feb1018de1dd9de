"""Means of documents' scores by cell, with intervals that allow for clusters and for skew."""

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

_BLOCK_COLUMNS = 16


def cell_means(
    scores: np.ndarray, cells: np.ndarray, clusters: np.ndarray | None, level: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, low and high of each column of `scores` in each cell: three (cells, columns).

    A unit is a cluster's documents within one cell, or else a document. With p its part of the
    cell and e its mean's residual, the variance is V = Σ p²e²/(1 − p), the bias-reduced sandwich.
    A small share varies less than a larger one would, so, as in Wilson's interval, each limit m is
    judged by its own variance: (m − mean)² = t²(V + b(m − mean)). The slope b comes from the ratio
    of the third moment to the second, over all cells. A cell of one unit has NaN limits.
    """
    n = len(cells)
    keys = np.arange(n) if clusters is None else cells * (clusters.max() + 1) + clusters
    _, firsts, units, sizes = np.unique(keys, True, True, True)
    cell_of = cells[firsts]
    parts = sizes / np.bincount(cells)[cell_of]
    inflation = 1 / np.where(parts < 1, 1 - parts, np.inf)
    unit_mean = sparse.csr_array((1 / sizes[units], (units, np.arange(n))))
    cell_sum = sparse.csr_array((parts, (cell_of, np.arange(len(firsts)))))
    t = stdtrit(_degrees_of_freedom(cell_of, parts, inflation), (1 + level) / 2)[:, None]
    concentration, weights = (cell_sum @ parts)[:, None], sizes.astype(float) ** 2

    means, lows, highs = np.empty((3, cell_sum.shape[0], scores.shape[1]))
    for start in range(0, scores.shape[1], _BLOCK_COLUMNS):
        block = np.s_[:, start : start + _BLOCK_COLUMNS]
        residuals = unit_mean @ scores[block].astype(float)
        means[block] = cell_sum @ residuals
        residuals -= means[block][cell_of]
        squares = residuals**2
        skew = weights @ (squares * residuals) / np.maximum(weights @ squares, 1e-300)
        squares *= (parts * inflation)[:, None]
        shift = t**2 * concentration * skew / 2
        reach = np.sqrt(shift**2 + t**2 * (cell_sum @ squares))
        lows[block], highs[block] = means[block] + shift - reach, means[block] + shift + reach
    return means, lows, highs


def _degrees_of_freedom(cells: np.ndarray, parts: np.ndarray, inflation: np.ndarray) -> np.ndarray:
    """Satterthwaite's, for V: one less than the units if they are equal, fewer if some dominate."""
    terms = parts**2 * inflation
    pairs = np.bincount(cells, terms) ** 2 - np.bincount(cells, terms**2)
    return np.where(np.bincount(cells) > 1, 1 / (np.bincount(cells, parts**2) + pairs), np.nan)
