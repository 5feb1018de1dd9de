"""The directions in which the data vary by more than their rounding, and their whitening."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from latent_tensor.linalg import Whitening, whiten
from latent_tensor.models.ica.rounding import rounding_errors
from latent_tensor.moments import cumulant
from latent_tensor.moments.averages import SampleMoment
from latent_tensor.moments.forming import form_pairs

# A step solves with a matrix of this size. A larger second moment stays implicit.
MAX_COMPONENTS = 2048
# Of the largest variance, for a principal axis to be accurate: from products of each type.
_LEAST_SHARE = {float: 1e-9, np.float32: 1e-4}
_WIDE = 128  # columns from which products in float32 save much
_SMALLEST = 1e-12  # spread whose square float32 holds, with room for lesser axes
_PASSES = 12  # of the search for principal axes


@dataclass(frozen=True)
class Subspace:
    """The columns' means and variances, and the whitening of their covariance.

    `noise_variance` is the mean variance of the directions left out, or 0 if that is rounding.
    """

    mean: np.ndarray
    variances: np.ndarray
    whitening: Whitening
    noise_variance: float

    def arrange(self, unmixing: np.ndarray) -> np.ndarray:
        """The rows in an order and with signs that no column's unit changes.

        Sources that make up more of the standardised columns come first, and each one's greatest
        loading on those is positive.
        """
        loadings = np.linalg.solve(unmixing.T, self.whitening.inverse.T)
        loadings /= np.sqrt(np.where(self.variances > 0, self.variances, np.inf))
        greatest = loadings[np.arange(len(loadings)), abs(loadings).argmax(axis=1)]
        return (unmixing * np.copysign(1, greatest)[:, None])[
            np.argsort(-(loadings**2).sum(axis=1))
        ]


def find_subspace(
    data: np.ndarray, most: int | None, rng: np.random.Generator, n_jobs: int | None
) -> Subspace:
    """Whiten the `most` leading principal axes, or all directions that stand above the rounding.

    The rank is counted with each column in units of its own rounding error.
    """
    n_samples, width = data.shape
    possible = min(width, n_samples - 1)
    wanted = min(possible, most or possible)
    if wanted > MAX_COMPONENTS:
        raise ValueError(
            f"ICA finds at most {MAX_COMPONENTS:,} sources, and these data may have {wanted:,}. "
            "Choose a smaller n_components."
        )
    moment = cumulant(data, 2, n_jobs=n_jobs)
    assert isinstance(moment, SampleMoment)
    mean = moment.means[0]
    is_wide = data.dtype == np.float32 and _WIDE <= width <= min(n_samples, MAX_COMPONENTS)
    is_quick = (
        wanted < possible and is_wide and data[:_WIDE].std(axis=0, dtype=float).max() > _SMALLEST
    )
    for dtype in [np.float32, float] if is_quick else [float]:
        try:
            variances, whiten_scaled = _second_moment(data, moment, rng, dtype)
        except ValueError:
            if dtype is float:
                raise
            continue  # float32 overflowed
        noise = rounding_errors(data, mean, variances)
        varying = variances > noise**2
        if not varying.any():
            raise ValueError("Every column is constant, so there are no sources to find.")
        if wanted < possible and (leading := whiten_scaled(wanted, None)).rank == wanted:
            is_accurate = leading.spectrum[wanted - 1] > _LEAST_SHARE[dtype] * leading.spectrum[0]
            if is_accurate and (noise**2 @ leading.matrix**2).max() < 1:
                return Subspace(mean, variances, leading, _left_out(leading, variances, noise))
    scale = 1 / np.where(varying, noise, np.maximum(noise, noise[varying].max()))
    found = whiten_scaled(wanted, scale)
    # Few samples spread the eigenvalues of rounding, up to the Marchenko–Pastur edge.
    edge = max(1, (1 + (width / n_samples) ** 0.5) ** 2 / 3)
    rank = max(1, (found.spectrum[: found.rank] > edge).sum())
    matrix, inverse = found.matrix[:, :rank] * (variances > 0)[:, None], found.inverse[:, :rank]
    found = Whitening(matrix, inverse, found.spectrum)
    is_whole = rank < wanted or rank == possible
    return Subspace(mean, variances, found, 0.0 if is_whole else _left_out(found, variances, noise))


def _left_out(whitening: Whitening, variances: np.ndarray, noise: np.ndarray) -> float:
    left = variances - (whitening.inverse**2).sum(axis=1)
    is_real = left.sum() > (noise**2).sum()
    return float(left.sum() / (len(left) - whitening.rank)) if is_real else 0.0


def _second_moment(
    data: np.ndarray, moment: SampleMoment, rng: np.random.Generator, dtype: type
) -> tuple[np.ndarray, Callable[[int, np.ndarray | None], Whitening]]:
    """The variances, and `whiten` for a rank and a scale, by the cheapest way."""
    (n_samples, width), mean = data.shape, moment.means[0]
    if width <= min(n_samples, MAX_COMPONENTS):
        matrix = form_pairs(moment.samples, mean, dtype)
        return matrix.diagonal(), lambda rank, scale: whiten(matrix, rank, rng, scale, _PASSES)
    variances = moment.samples.average(
        lambda chunk: np.square(chunk.views[0] - mean).sum(axis=0), width, width
    )
    if n_samples > MAX_COMPONENTS + 1:
        return variances, lambda rank, scale: whiten(moment, rank, rng, scale)

    def by_samples(rank: int, scale: np.ndarray | None) -> Whitening:
        """The samples' own Gram matrix has the covariance's eigenvalues."""
        scale = np.ones(width) if scale is None else scale
        rows = data - mean
        rows *= scale / n_samples**0.5
        dual = whiten(rows @ rows.T, rank, rng)
        axes, roots = rows.T @ dual.matrix, np.sqrt(dual.spectrum[: dual.rank])
        return Whitening(
            axes * scale[:, None] / roots, axes / scale[:, None] * roots, dual.spectrum
        )

    return variances, by_samples
