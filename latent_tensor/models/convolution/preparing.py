"""Checks and scaling of the signals that a fit learns from."""

from dataclasses import dataclass

import numpy as np

from latent_tensor.models.convolution.reading import Batch
from latent_tensor.models.convolution.signals import Signals

_MAX_CHANNELS, _MAX_PAIRS, _MAX_NUMBERS = 4096, 2**21, 2**22
FEW_EVENTS = 10  # fewer do not make a pattern
_STRETCH, _ARTEFACT, _STANDS_OUT = 64, 5, 2


@dataclass(frozen=True)
class Prepared:
    """Signals about zero with a peak near 1, what was taken out, and how many values were cut."""

    signals: Signals
    mean: np.ndarray
    scale: float
    n_clipped: int


def check_sizes(batch: Batch, n_filters: int, length: int) -> None:
    longest, n_channels = batch.lengths.max(), batch.steps.shape[1]
    if length > longest:
        raise ValueError(
            f"filter_length is {length:,}, and the longest signal has {longest:,} samples. "
            "A signal's shape is (steps, channels); pass several as a list of arrays."
        )
    check_limits(n_filters, length, n_channels)


def check_limits(n_filters: int, length: int, n_channels: int) -> None:
    for what, size, most in (
        ("The number of channels", n_channels, _MAX_CHANNELS),
        ("n_filters² × filter_length", n_filters**2 * length, _MAX_PAIRS),
        ("n_filters × filter_length × channels", n_filters * length * n_channels, _MAX_NUMBERS),
    ):
        if size > most:
            raise ValueError(f"{what} is {size:,}, past the limit of {most:,}.")


def prepare(batch: Batch, length: int) -> Prepared:
    if (batch.steps == batch.steps[0]).all():
        raise ValueError("The signals are constant, as one sample is: there is nothing to learn.")
    middle = np.median(batch.steps[:: 1 + len(batch.steps) // 512], axis=0).astype(float)
    steps = batch.steps - middle
    stretch = max(_STRETCH, length) * steps.shape[1]
    peaks = np.maximum.reduceat(abs(steps).ravel(), np.arange(0, steps.size, stretch))
    scale, n_clipped = float(peaks.max()), 0
    # A few values far above a crowd of events would otherwise take every filter.
    usual = float(np.sort(peaks)[-FEW_EVENTS:][0])
    if scale > _ARTEFACT * usual and usual > _STANDS_OUT * np.quantile(peaks, 0.25):
        wild = abs(steps) > _ARTEFACT * usual
        steps[wild], n_clipped = np.copysign(usual, steps[wild]), int(wild.sum())
        scale = _ARTEFACT * usual
    steps -= (mean := np.einsum("tc->c", steps) / len(steps))
    steps /= scale
    return Prepared(Signals.pack(steps, batch.lengths, length), middle + mean, scale, n_clipped)
