"""The directions in which the data vary by more than their rounding, and their whitening."""

from dataclasses import dataclass

import numpy as np

from latent_tensor.linalg import Whitening, whiten
from latent_tensor.moments import cumulant

# Steps of a matrix this wide are quick. A wider covariance stays implicit.
MAX_COMPONENTS = 2048
# A column's noise is at least this many gaps between floats; rounding once makes 0.29.
_GAPS = 0.75
# It is also at least this share of the column's spread, which allows for earlier arithmetic.
_SINGLE_FLOOR, _DOUBLE_FLOOR = 1e-5, 1e-6
_LEAST_SHARE = 1e-9  # of the largest variance, for a principal axis to be accurate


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
    mean, is_formed = moment.means[0], width <= min(2 * n_samples, MAX_COMPONENTS)
    covariance = moment.to_dense() if is_formed else moment
    variances = _variances(data, mean) if covariance is moment else np.diagonal(covariance)
    noise = _rounding(data, mean, variances)
    varying = variances > noise**2
    if not varying.any():
        raise ValueError("Every column is constant, so there are no sources to find.")
    if wanted < possible:
        leading = whiten(covariance, wanted, rng)
        is_accurate = leading.spectrum[leading.rank - 1] > _LEAST_SHARE * leading.spectrum[0]
        if leading.rank == wanted and is_accurate and (noise**2 @ leading.matrix**2).max() < 1:
            return Subspace(mean, variances, leading, _left_out(leading, variances, noise))
    scale = 1 / np.where(varying, noise, np.maximum(noise, noise[varying].max()))
    # A block as wide as the rank holds the whole range at once.
    found = whiten(covariance, wanted, rng, scale, 3 if wanted == possible else 20)
    # Few samples spread the eigenvalues of noise, up to the Marchenko–Pastur edge.
    edge = max(1, (_GAPS**-2 / 6) * (1 + (width / n_samples) ** 0.5) ** 2)
    rank = max(1, (found.spectrum[: found.rank] > edge).sum())
    matrix, inverse = found.matrix[:, :rank] * (variances > 0)[:, None], found.inverse[:, :rank]
    found = Whitening(matrix, inverse, found.spectrum)
    is_whole = rank < wanted or rank == possible
    return Subspace(mean, variances, found, 0.0 if is_whole else _left_out(found, variances, noise))


def _left_out(whitening: Whitening, variances: np.ndarray, noise: np.ndarray) -> float:
    left = variances - (whitening.inverse**2).sum(axis=1)
    is_real = left.sum() > (noise**2).sum()
    return float(left.sum() / (len(left) - whitening.rank)) if is_real else 0.0


def _variances(data: np.ndarray, mean: np.ndarray) -> np.ndarray:
    blocks = np.array_split(data, min(len(data), 1 + data.size // 2**18))
    return sum(np.square(rows - mean).sum(axis=0) for rows in blocks) / np.float64(len(data))


def _rounding(data: np.ndarray, mean: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """A generous standard deviation of each column's rounding error."""
    spread, rows = np.sqrt(variances), data[:: 1 + len(data) // 32]
    with np.errstate(over="ignore"):
        is_single = (rows.astype(np.float32) == rows).all()  # even if widened since
    digits, floor = (24, _SINGLE_FLOOR) if is_single else (53, _DOUBLE_FLOOR)
    gaps = np.spacing(np.hypot(mean, spread)) * 2.0 ** (53 - digits)
    return np.hypot(_GAPS * gaps, floor * spread)
