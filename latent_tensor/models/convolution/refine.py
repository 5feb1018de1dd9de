"""Alternate sparse coding and least squares, under a threshold that follows the noise down."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from latent_tensor.kernels.pursuit import sum_events
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.convolution.circulant import ShiftSystem, best_starts, crop, norms, unit
from latent_tensor.models.convolution.coding import Events, improve, residual
from latent_tensor.models.convolution.signals import Signals

_MAX_ROUNDS, _TOLERANCE = 60, 2e-3
# A threshold of √(2 ln(filters × rarity)) noise levels lets Gaussian noise through in fewer than
# one step in `rarity`. Learning needs the lower one, or crowded events would pass for noise.
LEARNING, CODING = 20, 5000
_LEAST_NOISE = 2e-3  # of the signals' own response, for data without any


@dataclass(frozen=True)
class Learnt:
    """Unit filters, their events, and the noise level in what those leave."""

    filters: np.ndarray
    events: Events
    noise: float
    n_rounds: int
    converged: bool


def noise_levels(n_filters: int, rarity: int) -> float:
    return math.sqrt(2 * math.log(n_filters * rarity))


def alternate(
    signals: Signals,
    filters: np.ndarray,
    workers: Workers,
    *,
    learn: bool = True,
    noise: float | None = None,
    max_rounds: int = _MAX_ROUNDS,
    tick: Callable[[], object] = lambda: None,
) -> Learnt:
    """Refine unit filters; or, unless `learn`, only find their noise level."""
    signals, events = replace(signals, values=signals.values.copy()), Events.none()
    left = residual(signals, filters, events)
    if noise is None:
        noise = improve(left, filters, events, math.inf, workers)[1]
    least = _LEAST_NOISE * float(np.linalg.norm(signals.values)) / (signals.values.size**0.5)
    levels, error, count = noise_levels(len(filters), LEARNING), math.inf, 0
    for n_rounds in range(1, max_rounds + 1):
        threshold = levels * noise
        events, found = improve(left, filters, events, threshold, workers)
        left = residual(signals, filters, events)
        if learn:
            filters, events = update(left, filters, events)
            left = residual(signals, filters, events)
        before, error = error, float(np.square(left.values).sum(dtype=float))
        gain = before - error + threshold**2 * (count - len(events.cells))
        found, count = (
            max(found, least, (error / left.n_steps / left.values.shape[1]) ** 0.5),
            len(events.cells),
        )
        converged = gain <= _TOLERANCE * error and found >= 0.98 * noise
        noise = found
        tick()
        if converged:
            break
    return Learnt(filters, events, noise, n_rounds, converged)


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
