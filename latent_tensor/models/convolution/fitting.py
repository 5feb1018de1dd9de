"""From checked signals to filters: the moment start, the refinement, and the notes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from latent_tensor.kernels.threads import Workers
from latent_tensor.models.convolution.circulant import likenesses
from latent_tensor.models.convolution.coding import Events, residual
from latent_tensor.models.convolution.reading import Batch
from latent_tensor.models.convolution.refine import MAX_ROUNDS, Learnt, alternate
from latent_tensor.models.convolution.signals import Signals
from latent_tensor.models.convolution.start import moment_filters

_MAX_CHANNELS, _MAX_PAIRS, _MAX_NUMBERS = 4096, 2**21, 2**22
_SAMPLE_STEPS, _STEPS_PER_TAP = 2**16, 256  # most rounds run on a sample of the greater size
# Events alone put at most about a sixth of their energy into the broken line of the drift.
_DRIFTING = 0.25
_FEW_EVENTS, _SKEWED, _SAME = 10, 0.5, 0.999


def check_sizes(batch: Batch, n_filters: int, length: int) -> None:
    longest, n_channels = batch.lengths.max(), batch.steps.shape[1]
    if length > longest:
        raise ValueError(
            f"filter_length is {length:,}, and the longest signal has {longest:,} samples. A signal's "
            "shape is (steps, channels); pass several as a list of arrays."
        )
    for what, size, most in (
        ("The number of channels", n_channels, _MAX_CHANNELS),
        ("n_filters² × filter_length", n_filters**2 * length, _MAX_PAIRS),
        ("n_filters × filter_length × channels", n_filters * length * n_channels, _MAX_NUMBERS),
    ):
        if size > most:
            raise ValueError(f"{what} is {size:,}, past the limit of {most:,}.")


def standardise(batch: Batch, length: int) -> tuple[Signals, np.ndarray, float]:
    """Signals about zero with a peak of 1, and the channels' means and the scale taken out."""
    if (batch.steps == batch.steps[0]).all():
        raise ValueError(
            "The signals are constant, as one sample is, so there is nothing to learn."
        )
    mean = np.einsum("tc->c", batch.steps, dtype=float) / len(batch.steps)
    steps = batch.steps - mean
    steps /= (scale := float(max(steps.max(), -steps.min())))
    return Signals.pack(steps, batch.lengths, length), mean, scale


def fit_filters(
    signals: Signals,
    n_filters: int,
    threshold: float | None,
    refine: bool,
    rng: np.random.Generator,
    workers: Workers,
    tick: Callable[[], object],
) -> Learnt:
    sample = signals.sample(max(_SAMPLE_STEPS, _STEPS_PER_TAP * n_filters * signals.filter_length))
    source = _steady(sample if refine else signals)
    filters = moment_filters(source, n_filters, rng, workers, rough=refine)
    rounds = partial(alternate, workers=workers, threshold=threshold, learn=refine, tick=tick)
    found = rounds(sample, filters, n_filters=n_filters)
    if sample is not signals:
        whole = rounds(signals, found.filters, noise=found.noise)
        found = replace(whole, n_rounds=found.n_rounds + whole.n_rounds)
    return _in_order(found if refine else replace(found, n_rounds=0, converged=True))


def _steady(signals: Signals) -> Signals:
    """Less their drift, where they have one: else that would take a little of each filter away."""
    copy = replace(signals, values=signals.values.copy())
    steady = residual(copy, np.zeros((1, 1, signals.values.shape[1])), Events.none())
    whole, drift = (np.square(x).sum() for x in (signals.values, signals.values - steady.values))
    return steady if drift > _DRIFTING * whole else signals


def _in_order(found: Learnt) -> Learnt:
    """By falling energy, with positive third moments. The events' cells are then not sorted."""
    n_filters, amplitudes = len(found.filters), found.events.amplitudes.astype(float)
    positions, kinds = np.divmod(found.events.cells, n_filters)
    order = np.argsort(-np.bincount(kinds, amplitudes**2, n_filters), kind="stable")
    signs = np.copysign(1, np.bincount(kinds, amplitudes**3, n_filters))
    events = Events(positions * n_filters + order.argsort()[kinds], amplitudes * signs[kinds])
    return replace(found, filters=(found.filters * signs[:, None, None])[order], events=events)


def notes_on(found: Learnt, batch: Batch, threshold: float) -> Iterator[str]:
    n_filters, n_channels = len(found.filters), batch.steps.shape[1]
    if batch.single and n_channels > len(batch.steps):
        yield (
            f"The data were read as one signal of {len(batch.steps):,} steps and {n_channels:,} "
            "channels. If each row is a signal, pass list(X)."
        )
    strong = abs(found.events.amplitudes) > threshold
    kinds, cubes = found.events.cells[strong] % n_filters, found.events.amplitudes[strong] ** 3
    counts, third, most = (np.bincount(kinds, x, n_filters) for x in (None, cubes, abs(cubes)))
    if (rare := np.flatnonzero(counts < _FEW_EVENTS)).size:
        yield (
            f"{len(rare)} of {n_filters} filters have under {_FEW_EVENTS} events above the "
            "threshold, and are poorly known. The signals are too short, hold fewer patterns, or "
            "are not sparse: use more data, fewer filters or a lower threshold."
        )
    elif (third < _SKEWED * most).all():
        yield (
            "The activations are symmetric in sign, so they have no third cumulant. The filters "
            "rest on the fourth, and their signs are arbitrary."
        )
    if (likeness := likenesses(found.filters)).max() > _SAME:
        one, other = sorted(divmod(int(likeness.argmax()), n_filters))
        yield f"Filters {one} and {other} are the same up to a shift. Fewer filters would do."
    if not found.converged:
        yield f"The refinement was still improving after {MAX_ROUNDS} rounds."
