"""Independent component analysis by the fourth cumulant and the likelihood."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import config_context
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.models.base import MomentModel
from latent_tensor.models.ica.densities import fit_quantiles, log_densities
from latent_tensor.models.ica.fitting import Fit, fit_sources
from latent_tensor.models.ica.start import count_gaussian
from latent_tensor.models.progress import progress_bar

# With fewer samples for each source, the others make up over a tenth of its variance.
_SAMPLES_PER_SOURCE = 15


class ICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MomentModel):
    """Write samples as x = mean + A s, with independent sources s of unit variance.

    Args:
        n_components: The number of sources, sought among as many leading principal components.
            None is the rank of the data.
        refine: Whether the likelihood, with a score function fitted to each source, finishes what
            the fourth cumulant finds.
        n_jobs: Threads. The result is the same for any number.
        random_state: The seed of the start.
        progress: A progress bar: on a terminal (None), always or never.

    Attributes:
        components_: (sources, features). s = components_ @ (x − mean_).
        mixing_: A, (features, sources).
        noise_variance_: The mean variance of the directions left out, or 0 where none varies.
    """

    _SAVED: ClassVar = {
        "components_": "kd",
        "mixing_": "dk",
        "mean_": "d",
        "noise_variance_": None,
        "levels_": "q",
        "quantiles_": "kq",
        "n_iter_": None,
        "converged_": None,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        refine: bool = True,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        progress: bool | None = None,
    ) -> None:
        self.n_components, self.refine = n_components, refine
        self.n_jobs, self.random_state, self.progress = n_jobs, random_state, progress

    def fit(self, X: Any, y: None = None) -> Self:
        """Find the sources of X, (samples, features)."""
        most = None if self.n_components is None else as_count(self.n_components, "n_components")
        refine, rng = self._flag("refine"), as_generator(self.random_state)
        with (
            self._all_or_nothing(),
            open_cpu(self.n_jobs) as device,
            progress_bar("ICA", self.progress) as bar,
        ):
            with config_context(assume_finite=True):  # the covariance's own pass checks that
                data = self._read(X, fitting=True, least=2)
            fit = fit_sources(data, most, refine, rng, device, bar.update)
            space, found = fit.space, fit.found
            unmixing = space.arrange(found.unmixing)
            self.components_ = unmixing @ space.whitening.matrix.T
            self.mixing_ = space.whitening.undo(np.linalg.inv(unmixing))
            self.levels_, self.quantiles_ = fit_quantiles(fit.some.sources(unmixing))
        self.mean_, self.noise_variance_ = space.mean, space.noise_variance
        self.n_iter_, self.converged_ = found.n_iter, found.converged
        return self._tell(_notes(fit, most, len(data), refine))

    @property
    def n_components_(self) -> int:
        """The number of sources found."""
        return len(self.components_)

    _n_features_out = n_components_

    def transform(self, X: Any) -> np.ndarray:
        """The sources, (samples, sources), in float32 for such data and else in float64."""
        data = self._read(X)
        near = self.mean_.astype(data.dtype)  # the shift restores what this rounds off
        shift = self.components_ @ (near - self.mean_)
        return self._affine(data, near, self.components_, shift)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The samples that sources give. Set a source's column to zero to remove it from them."""
        check_is_fitted(self)
        sources = check_array(X, dtype=[np.float64, np.float32], input_name="X")
        if sources.shape[1] != self.n_components_:
            raise ValueError(
                f"X needs a column for each of the {self.n_components_} sources, "
                f"not {sources.shape[1]}."
            )
        return self._affine(sources, None, self.mixing_, self.mean_)

    def _affine(
        self, data: np.ndarray, centre: np.ndarray | None, matrix: np.ndarray, shift: np.ndarray
    ) -> np.ndarray:
        """matrix @ (x − centre) + shift for each row x, in the type of the data."""
        out = np.empty((len(data), len(matrix)), data.dtype)
        right, shift = matrix.T.astype(data.dtype), shift.astype(data.dtype)

        def apply(rows: slice) -> None:
            np.matmul(data[rows] if centre is None else data[rows] - centre, right, out=out[rows])
            if shift.any():
                out[rows] += shift

        with open_cpu(self.n_jobs) as device:
            device.map_rows(apply, data.shape)
        return out

    def score_samples(self, X: Any) -> np.ndarray:
        """Each sample's log density. What the sources leave is spherical Gaussian noise.

        Where they left nothing in `fit`, it is the density within their span.
        """
        data, noise = self._read(X), self.noise_variance_

        def score(rows: slice) -> np.ndarray:
            centred = data[rows] - self.mean_
            sources = centred @ self.components_.T
            scores = log_densities(sources, self.levels_, self.quantiles_)
            if noise:
                scores -= np.square(centred - sources @ self.mixing_.T).sum(axis=1) / (2 * noise)
            return scores

        with open_cpu(self.n_jobs) as device:
            scores = np.concatenate(device.map_rows(score, data.shape))
            if not noise:
                return scores - _log_volume(self.mixing_)
            n_left = self.n_features_in_ - self.n_components_
            return scores + _log_volume(self.components_.T) - n_left * np.log(2 * np.pi * noise) / 2

    def score(self, X: Any, y: None = None) -> float:
        """The mean log density of the samples."""
        return float(self.score_samples(X).mean())

    def _check_loaded(self) -> None:
        rising = (np.diff(np.vstack([self.levels_, self.quantiles_])) > 0).all()
        if len(self.levels_) < 2 or not rising or not self.noise_variance_ >= 0:
            raise ValueError("its densities are not valid")
        if not 1 <= self.n_components_ <= self.n_features_in_:
            raise ValueError("it has no source, or more sources than features")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _log_volume(columns: np.ndarray) -> float:
    """log √det(AᵀA). Long rows go first, so that QR keeps the digits of short ones."""
    ordered = columns[np.argsort(-abs(columns).max(axis=1))]
    return float(np.log(abs(np.diagonal(np.linalg.qr(ordered, mode="r")))).sum())


def _notes(fit: Fit, most: int | None, n_samples: int, refined: bool) -> Iterator[str]:
    found, size = fit.found, len(fit.found.unmixing)
    if fit.n_samples < n_samples:
        yield (
            f"The fit left out {n_samples - fit.n_samples:,} of the {n_samples:,} samples as gross "
            "outliers, which spoilt the sources of the others. score_samples is lowest for them."
        )
    if most is not None and size < most:
        yield (
            f"The data have rank {size}, so there are {size} sources and not n_components={most}. "
            "Columns that are constant or follow from the others add none."
        )
    if size > 1 and n_samples < _SAMPLES_PER_SOURCE * size:
        yield (
            f"{n_samples:,} samples are too few to separate {size} sources, which need at least "
            f"{_SAMPLES_PER_SOURCE * size:,}. Choose a smaller n_components, or add samples."
        )
    elif (count := count_gaussian(found.evidence)) > 1:
        yield (
            f"{count} of the {size} sources cannot be told from Gaussian"
            f"{'' if refined else ' by their moments'}, so they may be mixtures of one "
            f"another. Try fewer components or more samples{'' if refined else ', or refine=True'}."
        )
    elif not found.converged:
        yield (
            f"The sources were still changing after {found.n_iter:,} passes. They may depend on "
            f"one another. Try fewer components{'' if refined else ', or refine=True'}."
        )
