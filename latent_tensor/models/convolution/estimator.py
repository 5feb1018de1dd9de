"""The convolutional dictionary's estimator."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.models.base import MomentModel
from latent_tensor.models.convolution.circulant import norms, unit
from latent_tensor.models.convolution.coding import Events, encode, residual
from latent_tensor.models.convolution.colour import MOST_LAGS, Colour
from latent_tensor.models.convolution.fitting import fit_filters
from latent_tensor.models.convolution.notes import notes_on
from latent_tensor.models.convolution.preparing import check_limits, check_sizes, prepare
from latent_tensor.models.convolution.reading import (
    Batch,
    as_activations,
    read_batch,
    split_batch,
    synthesise,
)
from latent_tensor.models.convolution.refine import CODING, noise_levels
from latent_tensor.models.convolution.signals import Signals
from latent_tensor.models.progress import progress_bar

_MOST_THRESHOLDS = 1e9  # beyond it, float32 cannot tell an event from rounding


class ConvolutionalCoding(
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    MomentModel,
    auto_wrap_output_keys=None,  # type: ignore[call-arg]  # no frame holds a list of sparse arrays
):
    """Signals as a baseline, plus a few filters placed at sparse times, plus noise.

    One signal is (steps,) or (steps, channels). Several are a list of such arrays, of any
    lengths, or one (signals, steps, channels) array.

    Args:
        filter_length: In steps. It should span the longest pattern.
        threshold: The least amplitude of an event, in the signals' units. By default it follows
            from the noise, which may then be coloured.
        refine: False gives the pure moment estimator.

    Attributes:
        components_: (filters, filter_length, channels), of unit norm, by falling energy. Each has
            the sign that makes its amplitudes' third moment positive.
        offset_: (channels,), the mean baseline.
        noise_taps_, noise_mixing_: The filter in time, and the mixing of the channels, that make
            the noise white. They are [1] and the identity where it is white already.
        noise_: The standard deviation of an amplitude where nothing happens. In coloured noise
            this and `threshold_` are those of the filter that stands out best.
        threshold_: The least amplitude of an event.
        amplitude_: The usual amplitude, among the events that hold the energy.
    """

    _SAVED: ClassVar = {
        "components_": "kld",
        "offset_": "d",
        "noise_taps_": "t",
        "noise_mixing_": "dd",
        **dict.fromkeys(["noise_", "threshold_", "amplitude_", "n_iter_", "converged_"]),
    }

    def __init__(
        self,
        n_filters: int = 4,
        filter_length: int = 32,
        *,
        threshold: float | None = None,
        refine: bool = True,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        progress: bool | None = None,
    ) -> None:
        self.n_filters = n_filters
        self.filter_length = filter_length
        self.threshold = threshold
        self.refine = refine
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: None = None) -> Self:
        """Learn the filters of one signal or several."""
        n_filters = as_count(self.n_filters, "n_filters")
        length = as_count(self.filter_length, "filter_length")
        if self.threshold is not None and not as_tolerance(self.threshold, "threshold"):
            raise ValueError("threshold must be above 0, or None to follow the noise.")
        refine, rng = self._flag("refine"), as_generator(self.random_state)
        with self._all_or_nothing():
            batch = read_batch(X, partial(self._read, fitting=True))
            check_sizes(batch, n_filters, length)
            data = prepare(batch, length)
            signals, scale = data.signals, data.scale
            cut = None if self.threshold is None else float(self.threshold) / scale
            with open_cpu(self.n_jobs) as cpu, progress_bar("Filters", self.progress) as bar:
                found, colour = fit_filters(
                    signals, n_filters, cut, refine, rng, cpu.workers, bar.update
                )
        cut = cut or noise_levels(n_filters, CODING) * found.noise
        self.components_, self.offset_ = found.filters, data.mean + scale * found.offset
        self.noise_taps_, self.noise_mixing_ = colour.taps, colour.mixing
        self.noise_, self.threshold_ = scale * found.noise, scale * cut
        self.amplitude_ = scale * found.events.usual_amplitude
        self.n_iter_, self.converged_ = found.n_rounds, found.converged
        thresholds = (
            np.full(n_filters, cut) if colour.is_white else cut / colour.gains(found.filters)
        )
        return self._tell(notes_on(found, batch, thresholds, data.n_clipped))

    def transform(self, X: Any) -> Any:
        """Sparse (steps, filters) activations, or a list of them for several signals.

        An event lies at the step under its filter's centre, `filter_length // 2`.
        """
        batch, events, signals = self._encode(X)
        matrices = as_activations(events, signals, len(self.components_), self.threshold_)
        return matrices[0] if batch.single else matrices

    def events(self, X: Any) -> pd.DataFrame:
        """The activations as a table of signal, time, filter and amplitude, in that order."""
        _, events, signals = self._encode(X)
        places = events.places(signals, len(self.components_))
        columns = *places, events.amplitudes.astype(float) * self.threshold_
        return pd.DataFrame(
            dict(zip(("signal", "time", "filter", "amplitude"), columns, strict=True))
        )

    def inverse_transform(self, X: Any) -> Any:
        """The (steps, channels) signal that activations give on the level `offset_`, or a list."""
        check_is_fitted(self)
        activations, single = split_batch(X)
        signals = [each + self.offset_ for each in synthesise(activations, self.components_)]
        return signals[0] if single else signals

    def drift(self, X: Any) -> Any:
        """The baseline less `offset_`. With the inverse transform it adds up to X, less noise."""
        batch, events, signals = self._encode(X)
        residual(signals, self.components_, events)
        steady = signals.values[signals.rows].astype(float) * self.threshold_
        drift = batch.steps - self.offset_ - steady
        return drift if batch.single else np.split(drift, batch.lengths.cumsum()[:-1])

    def _encode(self, X: Any) -> tuple[Batch, Events, Signals]:
        """In units of the threshold."""
        batch = read_batch(X, self._read)
        steps = (batch.steps - self.offset_) / self.threshold_
        if max(steps.max(), -steps.min()) > _MOST_THRESHOLDS:
            raise ValueError(
                f"The signals stray over {_MOST_THRESHOLDS:.0e} thresholds from offset_. They need "
                "the units of those that the model was fitted to."
            )
        signals = Signals.pack(steps, batch.lengths, self.components_.shape[1])
        amplitude = self.amplitude_ / self.threshold_
        colour, filters = Colour(self.noise_taps_, self.noise_mixing_), self.components_
        with open_cpu(self.n_jobs) as cpu:
            if colour.is_white:
                return batch, *encode(signals, filters, 1.0, cpu.workers, amplitude)
            white, longer = colour.of_signals(signals), colour.of_filters(filters)
            events, _ = encode(white, unit(longer), 1.0, cpu.workers, amplitude)
        return batch, events.unwhitened(signals, colour.n_lags, norms(longer)), signals

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _check_loaded(self) -> None:
        filters, colour = self.components_, Colour(self.noise_taps_, self.noise_mixing_)
        if not (filters.size and 0 < self.threshold_ < np.inf and 0 <= self.amplitude_ < np.inf):
            raise ValueError("it has no filters or no threshold")
        check_limits(*filters.shape)
        if colour.n_lags not in range(0, MOST_LAGS + 1, 2):
            raise ValueError("its noise has a wrong number of taps")
        gains = colour.gains(filters)
        if not (np.allclose(norms(filters), 1) and gains.min() > 0 and np.isclose(gains.max(), 1)):
            raise ValueError("its filters are not of unit norm")
