"""Rows of a Khatri–Rao product, drawn by their exact leverage scores without forming it.

The modes are drawn one after another, each given the earlier ones (Bharadwaj, Malik, Murray,
Grigori, Buluç and Demmel 2023). A draw within a mode is by rejection, so its cost does not grow
with the mode's size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from latent_tensor.kernels.rejection import draw_rows
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors.format import as_real, check_cells

# Directions of a Gram matrix below this share of the largest are taken for rounding.
_NEGLIGIBLE = 1e-12
_MOST_TRIES = 2**15  # at a time, so that their random numbers stay in cache


@dataclass(frozen=True)
class RowSample:
    """Rows drawn with replacement.

    Attributes:
        indices: (samples, factors): the row of each factor.
        rows: (samples, rank): the product of those rows.
        probabilities: Each row's leverage score over the sum of all scores.
    """

    indices: np.ndarray
    rows: np.ndarray
    probabilities: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        """Σ weights · f(row) over the sample is unbiased for Σ f(row) over the whole product."""
        return 1 / (len(self.rows) * self.probabilities)


class RowSampler:
    """Draws row i of a matrix U with probability ∝ (U x)ᵢ², for many vectors x at once."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix, self.gram = matrix, matrix.T @ matrix
        self.root, whitening = _roots(self.gram)
        self._basis = matrix @ whitening
        self._cumulative = np.cumsum(_squares(self._basis))
        marks = np.linspace(0, self._cumulative[-1], 4 * len(matrix), endpoint=False)
        self._guide = np.searchsorted(self._cumulative, marks)

    def draw(self, vectors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An index for each row x of `vectors`. A draw takes as many tries as U's rank."""
        directions = vectors @ self.root
        lengths = np.sqrt(_squares(directions))
        if not (np.isfinite(lengths) & (lengths > 0)).all():
            raise ValueError("No row can be drawn: every one has a product of zero, or NaN.")
        directions /= lengths[:, None]
        drawn, done = np.empty(len(vectors), np.int64), 0
        tables = self._basis, self._cumulative, self._guide
        while done < len(drawn):
            uniforms = rng.random((min((len(drawn) - done + 8) * len(self.gram), _MOST_TRIES), 2))
            done += draw_rows(*tables, directions[done:], uniforms, drawn[done:])
        return drawn


def sample_khatri_rao(
    factors: Sequence[np.ndarray], n_samples: int, *, random_state: Any = 0
) -> RowSample:
    """Draw rows of the Khatri–Rao product of (size, rank) factors by their leverage scores."""
    factors = [as_real(factor, "A factor") for factor in factors]
    if not factors or any(
        f.ndim != 2 or not f.size or f.shape[1] != factors[0].shape[1] for f in factors
    ):
        raise ValueError("The factors must be one or more matrices with equally many columns.")
    if not all(np.isfinite(factor).all() for factor in factors):
        raise ValueError("The factors hold NaN or infinity.")
    n_samples = as_count(n_samples, "n_samples")
    check_cells((n_samples, factors[0].shape[1]), "A sample")
    # Scores do not depend on the columns' lengths, whose squares might overflow.
    peaks = [np.where(factor.any(axis=0), abs(factor).max(axis=0), 1) for factor in factors]
    samplers = [RowSampler(factor / peak) for factor, peak in zip(factors, peaks, strict=True)]
    sample = draw_products(samplers, n_samples, as_generator(random_state))
    return RowSample(sample.indices, sample.rows * np.prod(peaks, axis=0), sample.probabilities)


def draw_products(
    samplers: Sequence[RowSampler], n_samples: int, rng: np.random.Generator
) -> RowSample:
    """As `sample_khatri_rao`, for factors that are checked and set up.

    With W Wᵀ the inverse of the product's Gram matrix, a row a has the score Σ (a · w)² over the
    columns w, which all have equal mass. So a sample picks a column, and then a row by (a · w)².
    """
    ones = np.ones_like(samplers[0].gram)
    *later, gram = accumulate((s.gram for s in reversed(samplers)), np.multiply, initial=ones)
    whitening = _roots(gram)[1]
    if not whitening.size:
        raise ValueError("The Khatri–Rao product is zero, so its rows have no leverage scores.")
    picks: Any = rng.integers(whitening.shape[1], size=n_samples)
    heads, rows = whitening.T, np.ones((n_samples, len(gram)))
    indices = np.empty((n_samples, len(samplers)), np.int64)
    for mode, (sampler, rest) in enumerate(zip(samplers, reversed(later), strict=True)):
        if rest is ones:
            vectors = heads = heads[picks]
        else:  # summed over the later modes, a row's mass is a sum of squares: pick one of them
            terms = _roots(rest)[0].T
            masses = np.cumsum([_squares(heads @ (t[:, None] * sampler.root)) for t in terms], 0)
            masses, heads = masses[:, picks], heads[picks]
            vectors = heads * terms[(masses < (1 - rng.random(n_samples)) * masses[-1]).sum(axis=0)]
        indices[:, mode] = drawn = sampler.draw(vectors, rng)
        found = sampler.matrix.take(drawn, axis=0)
        heads, rows, picks = heads * found, rows * found, slice(None)
    return RowSample(indices, rows, _squares(rows @ whitening) / whitening.shape[1])


def _roots(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """R with R Rᵀ = gram, and W with Wᵀ R = I; both as wide as the rank."""
    lengths = np.sqrt(gram.diagonal())[:, None]
    inverses = (lengths > 0) / (lengths + (lengths == 0))
    values, vectors = np.linalg.eigh(gram * inverses * inverses.T)
    kept = values > _NEGLIGIBLE * values[-1]
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return vectors * roots * lengths, vectors / roots * inverses


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ir,ir->i", rows, rows)
