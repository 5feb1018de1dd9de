"""Alternate sparse coding and least squares, under a threshold that follows the noise down."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from latent_tensor.kernels.threads import Workers
from latent_tensor.models.convolution.coding import Events, Pursuit, encode, knot_spacing, residual
from latent_tensor.models.convolution.signals import Signals
from latent_tensor.models.convolution.updates import prune, update

MAX_ROUNDS = 100
_TOLERANCE = 0.04  # of each filter's share of the error, and at most that of one in four
# Spare filters go once a round leaves this share of the noise: weak ones have events only then.
_SLOWED = 0.7
# A threshold of √(2 ln(filters × rarity)) noise levels lets Gaussian noise through in fewer than
# one step in `rarity`. Learning needs the lower one, or crowded events would pass for noise.
LEARNING, CODING = 20, 5000
# For data without noise: a share of their standard deviation, and float32's rounding of their peak.
_LEAST_NOISE, _ROUNDING = 5e-3, 1e-6


@dataclass(frozen=True)
class Learnt:
    """Unit filters, their events, and the noise level and mean baseline that those leave.

    Attributes:
        cost: The log of the error, with a price for each event. It compares fits of one signal.
    """

    filters: np.ndarray
    events: Events
    noise: float
    offset: np.ndarray
    cost: float
    n_rounds: int
    converged: bool


def noise_levels(n_filters: int, rarity: int) -> float:
    return math.sqrt(2 * math.log(n_filters * rarity))


def alternate(
    signals: Signals,
    filters: np.ndarray,
    workers: Workers,
    *,
    n_filters: int | None = None,
    threshold: float | None = None,
    known: Learnt | None = None,
    learn: bool = True,
    tick: Callable[[], object] = lambda: None,
) -> Learnt:
    """Refine unit filters; or, unless `learn`, only find their events and noise level.

    Args:
        n_filters: How many to keep, if not all.
        threshold: Where to end, in place of the one that the noise level gives.
        known: A fit of the filters to a sample, whose noise level is then the first.
    """
    n_filters, size = n_filters or len(filters), signals.n_steps * signals.n_channels
    total, levels = signals.values.sum(axis=0, dtype=float), noise_levels(n_filters, LEARNING)
    rounding = _ROUNDING * float(abs(signals.values).max())
    if known:
        cut, top = threshold or levels * known.noise, known.events.usual_amplitude
        events, signals = encode(signals, filters, 2 * cut, workers, top)
    else:
        cut, events, signals = math.inf, Events.none(), signals.copy()
    left = residual(signals, filters, events)
    least, error = max(_LEAST_NOISE * math.sqrt(_energy(signals) / size), rounding), _energy(left)
    noise = known.noise if known else Pursuit(left, filters, workers).improve(left, events, cut)[1]
    noise = max(noise, least)
    n_rounds, slowed, converged = 0, False, False
    while len(filters) > n_filters or (n_rounds < MAX_ROUNDS and not converged):
        cut = levels * noise if threshold is None else max(threshold, min(levels * noise, cut / 2))
        before, count, earlier = error, len(events.cells), noise
        events, noise = Pursuit(left, filters, workers).improve(left, events, cut)
        n_rounds, surplus = n_rounds + 1, len(filters) - n_filters
        if learn:
            filters, events = update(residual(signals, filters, events), filters, events)
        if surplus and slowed:
            filters, events = prune(filters, events, -(-surplus // 2), cut)
        if signals.lengths.min() < knot_spacing(signals.filter_length):  # these share one level
            signals.values[signals.rows] -= left.values.sum(axis=0, dtype=float) / signals.n_steps
        left = residual(signals, filters, events)
        error = _energy(left)
        # Smooth filters can empty their own band, so the noise elsewhere bounds the level too.
        noise = max(noise, (error / size) ** 0.5, least)
        gain = before - error + cut**2 * (count - len(events.cells))
        slowed = slowed or noise >= _SLOWED * earlier
        settled = noise >= 0.98 * earlier if threshold is None else cut == threshold
        enough = _TOLERANCE * max(error, size * least**2) / max(n_filters, 4)
        converged = settled and not surplus and gain <= enough
        tick()
    offset = (total - signals.values.sum(axis=0, dtype=float)) / signals.n_steps
    error = max(error, size * least**2)
    if threshold is None:
        cost = math.log(error) + levels**2 * len(events.cells) / size
    else:
        cost = math.log(error + threshold**2 * len(events.cells))
    return Learnt(filters, events, float(noise), offset, cost, n_rounds, bool(converged))


def _energy(signals: Signals) -> float:
    return float(np.square(signals.values).sum())
