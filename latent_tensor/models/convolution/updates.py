"""Changes to the filters while their events stay: least squares, and dropping spare ones."""

import numpy as np

from latent_tensor.kernels.pursuit import sum_events
from latent_tensor.models.convolution.circulant import (
    ShiftSystem,
    best_starts,
    crop,
    likenesses,
    norms,
    unit,
)
from latent_tensor.models.convolution.coding import Events
from latent_tensor.models.convolution.signals import Signals

_TWINS = 0.9  # the cosine from which one filter inherits the events of another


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
