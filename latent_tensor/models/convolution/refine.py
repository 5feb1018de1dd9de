"""Alternate sparse coding and least squares, under a threshold that follows the noise down."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from latent_tensor.kernels.pursuit import sum_events
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.convolution.circulant import (
    ShiftSystem,
    best_starts,
    crop,
    likenesses,
    norms,
    unit,
)
from latent_tensor.models.convolution.coding import Events, improve, knot_spacing, residual
from latent_tensor.models.convolution.signals import Signals

MAX_ROUNDS, _TOLERANCE = 100, 1e-2
_ROUNDS_WITH_SPARES, _TWINS = 3, 0.9
# A threshold of √(2 ln(filters × rarity)) noise levels lets Gaussian noise through in fewer than
# one step in `rarity`. Learning needs the lower one, or crowded events would pass for noise.
LEARNING, CODING = 20, 5000
# For data without noise: a share of their standard deviation, and float32's rounding of their peak.
_LEAST_NOISE, _ROUNDING = 5e-3, 1e-6


@dataclass(frozen=True)
class Learnt:
    """Unit filters, their events, and the noise level and mean baseline that those leave.

    Attributes:
        cost: The logarithm of the error, with a price for each event. It compares two fits of the same signals.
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
    noise: float | None = None,
    learn: bool = True,
    max_rounds: int = MAX_ROUNDS,
    tick: Callable[[], object] = lambda: None,
) -> Learnt:
    """Refine unit filters; or, unless `learn`, only find their events and noise level.

    Args:
        n_filters: How many to keep, if not all.
        threshold: Where to end, in place of the one that the noise level gives.
        noise: The level to start from, if one is known.
    """
    n_filters, size = n_filters or len(filters), signals.n_steps * signals.values.shape[1]
    total, events = signals.values.sum(axis=0, dtype=float), Events.none()
    signals = signals.copy()
    left = residual(signals, filters, events)
    least = max(_LEAST_NOISE * (_energy(left) / size) ** 0.5, _ROUNDING * abs(signals.values).max())
    noise = noise or max(improve(left, filters, events, math.inf, workers)[1], least)
    levels, cut, error = noise_levels(n_filters, LEARNING), math.inf, math.inf
    n_rounds, converged = 0, False
    while n_rounds < max_rounds and not converged:
        cut = levels * noise if threshold is None else max(threshold, min(levels * noise, cut / 2))
        before, count, earlier = error, len(events.cells), noise
        events, noise = improve(left, filters, events, cut, workers)
        n_rounds, surplus = n_rounds + 1, len(filters) - n_filters
        if learn:
            filters, events = update(residual(signals, filters, events), filters, events)
        if surplus and n_rounds >= _ROUNDS_WITH_SPARES:
            filters, events = prune(filters, events, -(-surplus // 2), cut)
        if signals.lengths.min() < knot_spacing(signals.filter_length):  # these share one level
            signals.values[signals.rows] -= left.values.sum(axis=0, dtype=float) / signals.n_steps
        left = residual(signals, filters, events)
        error = _energy(left)
        # Smooth filters can empty their own band, so the noise elsewhere bounds the level too.
        noise = max(noise, (error / size) ** 0.5, least)
        gain = before - error + cut**2 * (count - len(events.cells))
        settled = noise >= 0.98 * earlier if threshold is None else cut == threshold
        converged = settled and not surplus and gain <= _TOLERANCE * max(error, size * least**2)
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


def prune(
    filters: np.ndarray, events: Events, count: int, threshold: float
) -> tuple[np.ndarray, Events]:
    """Drop the filters whose events the others would take over most cheaply.

    An event costs the logarithm of the energy that its best other filter would leave, which is
    about how many more events that would take. So a filter for a few large outliers goes first.
    """
    positions, kinds = np.divmod(events.cells, len(filters))
    squares = (events.amplitudes.astype(float) / threshold) ** 2
    likeness, kept, heirs = likenesses(filters), np.ones(len(filters), bool), kinds.copy()
    for _ in range(count):
        lost = np.minimum(squares * (1 - likeness.max(axis=1) ** 2)[heirs], squares - 1)
        costs = np.bincount(heirs, np.log1p(lost.clip(0)), len(filters))
        worst = np.where(kept, costs, np.inf).argmin()
        if likeness[worst].max() > _TWINS:
            heirs[heirs == worst] = likeness[worst].argmax()
        kept[worst], likeness[:, worst] = False, 0
    cells = positions * kept.sum() + (kept.cumsum() - 1)[kinds]
    return filters[kept], Events(cells[kept[kinds]], events.amplitudes[kept[kinds]])


def update(left: Signals, filters: np.ndarray, events: Events) -> tuple[np.ndarray, Events]:
    """The least-squares filters for events with this residual, each recentred with its events."""
    n_filters, length, n_channels = filters.shape
    margin = (length + 1) // 4
    windows = np.zeros((n_filters, length + 2 * margin, n_channels))
    pairs = np.zeros((length, n_filters, n_filters))
    sum_events(
        events.cells, events.amplitudes, left.values, margin, windows.reshape(n_filters, -1), pairs
    )
    positions, kinds = np.divmod(events.cells, n_filters)
    energies = np.bincount(kinds, events.amplitudes.astype(float) ** 2, n_filters)
    pairs[0] += pairs[0].T + np.diag(energies)
    system = ShiftSystem(np.concatenate([pairs[:0:-1].transpose(0, 2, 1), pairs]))
    inner = slice(margin, margin + length)
    wider = windows / np.where(energies > 0, energies, 1)[:, None, None]
    wider[:, inner] = filters + system.solve(windows[:, inner])
    starts = best_starts(wider, length)
    filters = crop(wider, starts, length)
    amplitudes = events.amplitudes * norms(filters).astype(np.float32)[kinds]
    if (starts == margin).all():
        return unit(filters), Events(events.cells, amplitudes)
    signal, times, _ = events.places(left, n_filters)
    shifts = (starts - margin)[kinds]
    kept = np.flatnonzero((times + shifts >= 0) & (times + shifts < left.lengths[signal]))
    cells = ((positions + shifts) * n_filters + kinds)[kept]
    order = np.argsort(cells, kind="stable")
    return unit(filters), Events(cells[order], amplitudes[kept[order]])
