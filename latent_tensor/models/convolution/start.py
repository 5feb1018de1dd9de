"""Filters from cumulants with circulant structure (Huang and Anandkumar 2015).

With independent activations, the windows' cumulant of order p is Σₗ λₗ Σₛ (fₗ shifted by s)^⊗p.
Two such terms have the inner product Σₛ overlap(s)^p, so least squares needs the data only through
T(I, f, …, f). Orders 3 and 4 are fitted together, as symmetric activations have no third cumulant.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from latent_tensor.kernels.threads import Workers
from latent_tensor.models.convolution.circulant import (
    ShiftSystem,
    best_starts,
    crop,
    likenesses,
    overlaps,
    unit,
)
from latent_tensor.models.convolution.cumulants import WindowCumulants, whitened
from latent_tensor.models.convolution.signals import Signals

_ROUGH_STEPS, _FIRST_STEPS, _MAX_STEPS = 1, 8, 60
_LEAST_STEP, _RIDGE = 0.2, 1e-6


@dataclass(frozen=True)
class Fit:
    """Unit filters with their best weights λ, (2, filters), for the two cumulants."""

    filters: np.ndarray
    images: np.ndarray
    powers: np.ndarray
    grams: np.ndarray
    weights: np.ndarray
    explained: float

    @classmethod
    def at(cls, filters: np.ndarray, images: np.ndarray) -> Self:
        table = overlaps(filters, filters)
        squares = table * table
        powers = np.array([squares, squares * table])
        grams = (powers * table).sum(axis=1) + _RIDGE * np.eye(len(filters))
        values = (images * filters).sum(axis=(2, 3))
        weights = np.linalg.solve(grams, values[:, :, None])[:, :, 0]
        return cls(filters, images, powers, grams, weights, float((weights * values).sum()))

    def direction(self) -> np.ndarray:
        """The change that alternating least squares makes to one mode's filters."""
        system = ShiftSystem(np.einsum("pslm,pl,pm->slm", self.powers, self.weights, self.weights))
        sides = np.einsum("pltc,pl->ltc", self.images, self.weights)
        return system.solve(sides - system @ self.filters)

    def without_weakest(self) -> Self:
        losses = self.weights**2 / np.linalg.inv(self.grams).diagonal(axis1=1, axis2=2)
        kept = np.arange(len(self.filters)) != losses.sum(axis=0).argmin()
        return self.at(self.filters[kept], self.images[:, kept])


def with_spares(n_filters: int) -> int:
    """How many filters a fit begins with. Spare ones take up outliers and free stuck ones."""
    return n_filters + n_filters // 2 + 2


def moment_filters(
    signals: Signals,
    n_filters: int,
    rng: np.random.Generator,
    workers: Workers,
    tol: float = 1e-5,
    *,
    rough: bool = False,
) -> np.ndarray:
    """Unit filters (n_filters, filter_length, channels) of signals that are not constant.

    Args:
        rough: Stop after the first steps and keep the spare filters, for `alternate` to choose.
    """
    length = signals.filter_length
    margin = (length + 1) // 4  # on each side, so that a filter can be seen to leave its window
    values, colour = whitened(signals, min(margin, length // 4))
    cumulants = WindowCumulants(values, signals, length + 2 * margin, workers)
    filters = loud_windows(cumulants, with_spares(n_filters), length, rng)
    images = cumulants.along(filters)
    # Each order counts by the inverse of its noise, which grows with the responses' kurtosis.
    kurtosis = (images[1] * filters).sum(axis=(1, 2)).mean()
    balance = np.array([1, 0.5 * (1 + abs(kurtosis)) ** -0.5])[:, None, None, None]

    def moved(fit: Fit, step: float) -> np.ndarray:
        filters = fit.filters + step * fit.direction()
        shifts = best_starts(filters, length) - margin
        return unit(crop(filters, shifts * (2 * abs(shifts) > margin), cumulants.width))

    def descend(fit: Fit, n_steps: int) -> Fit:
        step = 1.0
        for _ in range(n_steps):
            filters = moved(fit, step)
            tried = Fit.at(filters, balance * cumulants.along(filters))
            gain = tried.explained - fit.explained
            if gain < 0 and step > _LEAST_STEP:
                step /= 2
                continue
            fit, step = tried, min(1.0, 1.3 * step)
            if gain <= tol * fit.explained:
                break
        return fit

    fit = descend(Fit.at(filters, balance * images), _ROUGH_STEPS if rough else _FIRST_STEPS)
    if not rough:
        while len(fit.filters) > n_filters:
            fit = fit.without_weakest()
        fit = descend(fit, _MAX_STEPS)
    filters = colour.undo(moved(fit, 1) if rough else fit.filters)
    return unit(crop(filters, best_starts(filters, length), length))


def loud_windows(
    cumulants: WindowCumulants, count: int, length: int, rng: np.random.Generator
) -> np.ndarray:
    """Starts for the decomposition: windows with much energy at their centres, and unlike."""
    values, width = cumulants.values, cumulants.width
    totals = np.cumsum((values.astype(float) ** 2).sum(axis=1))
    centres = cumulants.positions + width // 2
    energies = totals[centres + length // 4] - totals[(centres - length // 4 - 1).clip(0)]
    loudest = np.quantile(energies, max(1 - count * length / len(energies), 0.5))
    chances = np.minimum(energies, loudest or np.inf).clip(1e-12) ** 2  # an artefact draws few
    n_drawn = count + min(5 * count, 100)
    drawn = rng.choice(cumulants.positions, n_drawn, p=chances / chances.sum())
    windows = values[drawn[:, None] + np.arange(width)] * np.hanning(width + 2)[1:-1, None] ** 0.5
    windows = unit(windows + 1e-3 * rng.standard_normal(windows.shape))
    # Each start is the window that most adds to how well all are matched.
    likeness = likenesses(windows) ** 4
    matched = np.zeros(len(windows))
    chosen: list[int] = []
    for _ in range(count):
        gains = np.maximum(likeness - matched, 0).sum(axis=1)
        gains[chosen] = -1
        chosen.append(best := gains.argmax())
        matched = np.maximum(matched, likeness[best])
        matched[best] = 1
    return windows[chosen]
