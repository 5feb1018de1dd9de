"""A whole fit: whiten, decompose, refine; and again without outliers, where they spoil it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.ica.likelihood import Separation, maximise
from latent_tensor.models.ica.outliers import find_far, is_spoilt
from latent_tensor.models.ica.start import FINAL, START, by_moments
from latent_tensor.models.ica.subspace import Subspace, find_subspace
from latent_tensor.models.panels import Panels

# Power steps leave noise behind once there are a few samples for each pair of sources.
_LEAST_SAMPLES, _SAMPLES_PER_PAIR, _LONGEST_STRETCH = 4096, 10, 16
# With so many sources, and so many times the subsample, a climb on that first saves time.
_REHEARSED = 8
_MAX_ROUNDS = 5  # of leaving out far samples, as the farthest hide the rest
_MOST_LEFT_OUT = 0.15


@dataclass(frozen=True)
class Fit:
    """The sources of `n_samples` samples, and `some` of those, whitened."""

    space: Subspace
    found: Separation
    some: Panels
    n_samples: int


def fit_sources(
    data: np.ndarray,
    most: int | None,
    refine: bool,
    rng: np.random.Generator,
    device: Cpu,
    on_pass: Callable[[], object],
) -> Fit:
    """At most `most` sources of the rows of `data`."""
    space, panels = whitened(data, most, rng, device)
    if not refine:
        found = by_moments(panels, FINAL, rng, on_pass)
        return Fit(space, found, subsample(panels, rng), len(data))
    fit, kept = _refined(space, panels, rng, on_pass), data
    with suppress(ValueError):  # all but the far samples may be the same
        for _ in range(_MAX_ROUNDS):
            far = find_far(panels)
            if not len(far) or len(kept) - len(far) < (1 - _MOST_LEFT_OUT) * len(data):
                break
            kept = np.delete(kept, far, axis=0)
            space, panels = whitened(kept, most, rng, device)
    # Far samples may be a source's own rare peaks. Those stay, as they do the others no harm.
    if space is fit.space or panels.size < fit.some.size:
        return fit
    unmixing = fit.found.unmixing @ fit.space.whitening.matrix.T @ space.whitening.inverse
    if panels.size > fit.some.size or is_spoilt(unmixing, subsample(panels, rng), on_pass):
        return _refined(space, panels, rng, on_pass)
    return fit


def _refined(
    space: Subspace, panels: Panels, rng: np.random.Generator, on_pass: Callable[[], object]
) -> Fit:
    some = subsample(panels, rng)
    start = by_moments(some, START, rng, on_pass)
    if some.size >= _REHEARSED and panels.n_samples >= _REHEARSED * some.n_samples:
        start = maximise(some, some, start.unmixing, on_pass)
    return Fit(space, maximise(panels, some, start.unmixing, on_pass), some, panels.n_samples)


def whitened(
    data: np.ndarray, most: int | None, rng: np.random.Generator, device: Cpu
) -> tuple[Subspace, Panels]:
    """The space of at most `most` sources, and the samples in it."""
    space = find_subspace(data, most, rng, device.workers.n_threads)
    return space, Panels.of(data, space.mean, space.whitening.matrix, device)


def subsample(panels: Panels, rng: np.random.Generator) -> Panels:
    """Enough samples for the start and the scores, one from each stretch."""
    n_samples = panels.n_samples
    count = max(_LEAST_SAMPLES, _SAMPLES_PER_PAIR * panels.size**2, n_samples // _LONGEST_STRETCH)
    if 2 * count > n_samples:
        return panels
    firsts = np.arange(count) * n_samples // count
    return panels.take(firsts + rng.integers(n_samples // count, size=count))
