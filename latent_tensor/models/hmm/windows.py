"""The past and the future of each step, and the few axes on which they predict one another."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from latent_tensor.linalg.eigen import top_eigenpairs
from latent_tensor.models.views.three_views import whitened

_PASSES, _ROUNDING = 4, 1e-9


@dataclass(frozen=True)
class Windows:
    """Runs of symbols on one side of each step.

    Attributes:
        codes: (steps,), a number for each distinct run.
        words: (runs, words), indicators of a run's nearest symbol, its nearest two, and so on.
    """

    codes: np.ndarray
    words: sparse.csr_array


@dataclass(frozen=True)
class Axes:
    """Centred, whitened values, (runs, axes), and each axis's correlation in units of noise."""

    past: np.ndarray
    future: np.ndarray
    strengths: np.ndarray


def windows(symbols: np.ndarray, room: np.ndarray, length: int, direction: int) -> Windows:
    """The `length` symbols before (direction -1) or after (1) each step. A mark fills the rest.

    Args:
        room: (steps,), how many steps of the same sequence lie that way.
    """
    levels: list[np.ndarray] = []
    codes, base = np.zeros(len(symbols), np.int64), int(symbols.max()) + 3
    for lag in range(1, length + 1):
        further = np.where(room >= lag, np.roll(symbols, -direction * lag) + 2, 0)
        codes, keys = pd.factorize(codes * base + further)
        levels = [*(level[keys // base] for level in levels), np.arange(len(keys))]
    ends = np.cumsum([0, *(level.max() + 1 for level in levels)])
    columns = (np.column_stack(levels) + ends[:-1]).ravel()
    indptr = np.arange(0, len(columns) + 1, length)
    return Windows(codes, sparse.csr_array((np.ones(len(columns)), columns, indptr)))


def shared_axes(
    pairs: sparse.csr_array,
    words: tuple[sparse.csr_array, sparse.csr_array],
    n_axes: int,
    rng: np.random.Generator,
    rare: float = 10,
) -> Axes:
    """Canonical correlation between the rows and the columns of a table, on at most `n_axes`.

    Args:
        pairs: How often each row occurs with each column.
        words: The rows and the columns as indicators. Values are sums over those, so that a rare
            run borrows from its shorter words.
        rare: Words that occur less often than this weigh less, as they bring mostly noise.
    """
    total = pairs.sum()
    joint, margins = pairs / total, [pairs.sum(axis=axis) / total for axis in (1, 0)]
    scales = [(margin @ w + rare / total) ** -0.5 for margin, w in zip(margins, words, strict=True)]
    maps = [sparse.csr_array(w * scale) for w, scale in zip(words, scales, strict=True)]

    def centred(side: int, basis: np.ndarray) -> np.ndarray:
        values = maps[side] @ basis
        return values - margins[side] @ values

    def across(basis: np.ndarray) -> np.ndarray:
        return maps[1].T @ (joint.T @ centred(0, basis))

    def gram(basis: np.ndarray) -> np.ndarray:
        return maps[0].T @ (joint @ centred(1, across(basis)))

    size = len(scales[0])
    operator = LinearOperator((size, size), gram, matmat=gram, dtype=float)
    found = top_eigenpairs(operator, min(n_axes, size), rng, _PASSES)
    basis = found.vectors[:, found.spectrum[: found.vectors.shape[1]] > _ROUNDING]
    rows, columns = (
        whitened(centred(side, each), margins[side])
        for side, each in enumerate([basis, across(basis)])
    )
    left, correlations, right = np.linalg.svd(rows.T @ (joint @ columns), full_matrices=False)
    # Sampling alone correlates views of a and b words by about (√a + √b) / √n.
    noise = sum(np.sqrt(np.sum(1 - rare / total * scale**2) / total) for scale in scales)
    return Axes(rows @ left, columns @ right.T, correlations / max(noise, _ROUNDING))
