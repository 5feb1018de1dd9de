"""From checked signals to filters: the moment start, and the refinement."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from latent_tensor.kernels.threads import Workers
from latent_tensor.models.convolution.coding import Events, residual
from latent_tensor.models.convolution.exchange import refine_with_offers
from latent_tensor.models.convolution.refine import Learnt, alternate
from latent_tensor.models.convolution.signals import Signals
from latent_tensor.models.convolution.start import moment_filters

_SAMPLE_STEPS, _STEPS_PER_TAP = 2**16, 256  # most rounds run on a sample of the greater size
# Events alone put at most about a sixth of their energy into the broken line of the drift.
_DRIFTING = 0.25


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
    rounds = partial(alternate, workers=workers, threshold=threshold, learn=refine, tick=tick)

    def propose(source: Signals, count: int) -> np.ndarray:
        return moment_filters(_steady(source), count, rng, workers, rough=refine)

    if refine:
        found = refine_with_offers(sample, n_filters, propose, rounds)
    else:
        found = rounds(sample, propose(signals, n_filters))
    if sample is not signals:
        whole = rounds(signals, found.filters, known=found)
        found = replace(whole, n_rounds=found.n_rounds + whole.n_rounds)
    return _in_order(found if refine else replace(found, n_rounds=0, converged=True))


def _steady(signals: Signals) -> Signals:
    """Less their drift, where they have one: else that would take a little of each filter away."""
    steady = residual(signals.copy(), np.zeros((1, 1, signals.values.shape[1])), Events.none())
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
