"""The method of moments for three views that are independent given a class.

After Anandkumar, Ge, Hsu, Kakade and Telgarsky (2014). Each view is whitened on the axes that it
shares with the others, and a constant is put before them: their third moment then holds the first
and second too. Least squares decompose it, since symmetrising it for the power method magnifies
the noise of weak axes. No matrix of labels × labels is formed.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from latent_tensor.decompose import cp
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.eigen import top_eigenpairs
from latent_tensor.moments import cross_moment

_PASSES, _SWEEPS, _TOL = 4, 100, 1e-4
_ROUNDING = 1e-9
# Sampling alone correlates views of a and b columns by about (√a + √b) / √n. Classes are sought
# down to this share of that, since weak directions still beat random ones as a start.
_SOUGHT = 0.5


@dataclass(frozen=True)
class Memberships:
    """What the moments say of each sample's class.

    Attributes:
        weights: (r,), summing to 1. r is below the rank where the views show no more classes.
        signed: For each view (samples, r), computed from the other two: its expectation is the
            indicator of the sample's class. So it gives the mean in each class of any function of
            that view, as a posterior would, but may be negative.
        n_clear: How many classes stand out from sampling noise.
    """

    weights: np.ndarray
    signed: list[np.ndarray]
    n_clear: int


def label_scales(frequencies: np.ndarray, typical: Any) -> np.ndarray:
    """Evens out the labels' noise, without letting the rarest take over the eigenvectors."""
    return (frequencies + typical) ** -0.5


def find_memberships(
    project: Callable[[np.ndarray], list[np.ndarray]],
    across: Callable[[np.ndarray], np.ndarray],
    widths: np.ndarray,
    counts: np.ndarray,
    rank: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Memberships:
    """Decompose the moments of three centred views Y₁, Y₂, Y₃, known by their products.

    Args:
        project: Takes a basis with the rows of all views, (Σ widths, m), to the three Yᵥ Bᵥ.
        across: Multiplies a basis by YᵀY without its diagonal blocks, with each sample counted
            `counts` times. That matrix has one positive eigenvalue fewer than there are classes.
    """
    shares, size = counts / counts.sum(), int(widths.sum())
    if (n_axes := min(rank - 1, int(widths.min()))) == 0:
        return _one_class(len(counts))
    operator = LinearOperator((size, size), across, matmat=across, dtype=float)
    with open_cpu(n_jobs):
        views = project(top_eigenpairs(operator, n_axes, rng, _PASSES).vectors)
        views, correlations = _canonical([whitened(view, shares) for view in views], shares)
        noise = 2 * np.sqrt(np.median(widths) / counts.sum())
        n_clear = 1 + int((correlations > noise).sum())
        if (n_axes := int((correlations > _SOUGHT * noise).sum())) == 0:
            return _one_class(len(counts))
        return decompose_views([view[:, :n_axes] for view in views], counts, n_clear, rng, n_jobs)


def decompose_views(
    views: list[np.ndarray],
    counts: np.ndarray,
    n_clear: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Memberships:
    """One class more than the widest of three centred, whitened views has axes.

    One view may be narrower than the others, as long as it tells each two classes apart.
    """
    views = [np.column_stack([np.ones(len(view)), view]) for view in views]
    triple = cross_moment(views, weights=counts, n_jobs=n_jobs).to_dense()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # noise may have no best fit
        found = cp(
            triple, max(triple.shape), max_iter=_SWEEPS, tol=_TOL, random_state=rng, n_jobs=1
        )
    return _memberships(views, list(found.factors), counts / counts.sum(), n_clear)


def _one_class(n_rows: int) -> Memberships:
    return Memberships(np.ones(1), [np.ones((n_rows, 1))] * 3, 1)


def whitened(view: np.ndarray, shares: np.ndarray) -> np.ndarray:
    values, axes = np.linalg.eigh(view.T * shares @ view)
    kept = values > _ROUNDING
    return view @ (axes[:, kept] / np.sqrt(values[kept]))


def _canonical(views: list[np.ndarray], shares: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Each view on the axes that the others predict best, and the least such correlations."""
    turned, strengths = [], []
    for v, view in enumerate(views):
        cross = view.T * shares @ np.hstack([views[v - 1], views[v - 2]])
        axes, values, _ = np.linalg.svd(cross / np.sqrt(2), full_matrices=False)
        turned.append(view @ axes)
        strengths.append(values)
    n_axes = min(map(len, strengths))
    return turned, np.min([values[:n_axes] for values in strengths], axis=0)


def _memberships(
    views: list[np.ndarray], means: list[np.ndarray], shares: np.ndarray, n_clear: int
) -> Memberships:
    """The least noisy linear functions of two views that are unbiased for the class."""
    kept = np.all([abs(mean[0]) > _ROUNDING for mean in means], axis=0)
    if not kept.any():
        return _one_class(len(shares))
    means = [mean[:, kept] / mean[0, kept] for mean in means]
    signed = []
    for v in range(3):
        others = np.hstack([views[v - 1], views[v - 2][:, 1:]])
        centres = np.vstack([means[v - 1], means[v - 2][1:]])
        solved = np.linalg.pinv(others.T * shares @ others, _ROUNDING, True) @ centres
        signed.append(others @ (solved @ np.linalg.pinv(centres.T @ solved, _ROUNDING, True)))
    masses = np.array([shares @ each for each in signed])
    if not (kept := masses.min(axis=0) > _ROUNDING).any():
        return _one_class(len(shares))
    weights = masses.mean(axis=0)[kept]
    return Memberships(weights / weights.sum(), [each[:, kept] for each in signed], n_clear)
