"""From checked signals to filters: the moment start, and the refinement."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from latent_tensor.kernels.threads import Workers
from latent_tensor.models.convolution.circulant import unit
from latent_tensor.models.convolution.coding import Events, residual
from latent_tensor.models.convolution.colour import Colour, background_colour
from latent_tensor.models.convolution.exchange import refine_whole, refine_with_offers
from latent_tensor.models.convolution.refine import Learnt, alternate
from latent_tensor.models.convolution.signals import Signals
from latent_tensor.models.convolution.start import moment_filters

_SAMPLE_STEPS, _STEPS_PER_TAP = 2**16, 256  # most rounds run on a sample of the greater size
# Events alone put at most about a sixth of their energy into the broken line of the drift.
_DRIFTING = 0.25
_WORTH = 0.03  # the gain in cost that a colour must bring: more than its zeroed ends can
_FAINT = 0.015  # of the usual amplitude: a background below it cannot bias the filters


def fit_filters(
    signals: Signals,
    n_filters: int,
    threshold: float | None,
    refine: bool,
    rng: np.random.Generator,
    workers: Workers,
    tick: Callable[[], object],
) -> tuple[Learnt, Colour]:
    """The fit, and the colour under which its noise is white. That has a gain of at most 1."""
    sample = signals.sample(max(_SAMPLE_STEPS, _STEPS_PER_TAP * n_filters * signals.filter_length))
    rounds = partial(alternate, workers=workers, threshold=threshold, learn=refine, tick=tick)
    white = Colour.white(signals.n_channels)

    def propose(source: Signals, count: int) -> np.ndarray:
        return moment_filters(_steady(source), count, rng, workers, rough=refine)

    def shortened(found: Learnt, source: Signals, colour: Colour) -> Learnt:
        """A fit to whitened signals, with the filters that those of the asked length can give."""
        filters = colour.undo_shifted(found.filters)
        tried = rounds(source, unit(colour.of_filters(filters)), known=found, learn=False)
        return replace(tried, filters=filters, n_rounds=found.n_rounds, converged=found.converged)

    if not refine:
        found = rounds(sample, propose(signals, n_filters))
        if sample is not signals:
            found = rounds(signals, found.filters, known=found)
        return _in_order(replace(found, n_rounds=0, converged=True)), white

    found = refine_with_offers(sample, n_filters, propose, rounds)
    # A given threshold is an amplitude for every filter alike, which fixes the measure of error.
    faint = _FAINT * found.events.usual_amplitude
    if threshold is None and (colour := background_colour(sample, faint)):
        part = colour.of_signals(sample)
        longer = refine_with_offers(part, n_filters, propose, rounds)
        if (rival := shortened(longer, part, colour)).cost < found.cost - _WORTH:
            if sample is not signals:
                whole = colour.of_signals(signals)
                rival = shortened(
                    refine_whole(whole, part, longer, None, propose, rounds), whole, colour
                )
            return _in_own_units(rival, signals, colour)
    if sample is not signals:
        found = refine_whole(signals, sample, found, threshold, propose, rounds)
    return _in_order(found), white


def _in_own_units(found: Learnt, signals: Signals, colour: Colour) -> tuple[Learnt, Colour]:
    """Of a fit whose events and noise level are those of whitened signals."""
    gains = colour.gains(found.filters)
    events = found.events.unwhitened(signals, colour.n_lags, gains)
    left = events.add_to(signals.values.copy(), -found.filters)[signals.rows]
    offset, top = left.mean(axis=0, dtype=float), float(gains.max())
    found = replace(found, events=events, noise=found.noise / top, offset=offset)
    return _in_order(found), replace(colour, mixing=colour.mixing / top)


def _steady(signals: Signals) -> Signals:
    """Less their drift, where they have one: else that would take a little of each filter away."""
    steady = residual(signals.copy(), np.zeros((1, 1, signals.n_channels)), Events.none())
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
