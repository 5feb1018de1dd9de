"""What a reader should know about a fit."""

from collections.abc import Iterator

import numpy as np

from latent_tensor.models.convolution.circulant import likenesses
from latent_tensor.models.convolution.preparing import FEW_EVENTS
from latent_tensor.models.convolution.reading import Batch
from latent_tensor.models.convolution.refine import MAX_ROUNDS, Learnt

_SKEWED, _SAME = 0.5, 0.999  # of Σa³ to Σ|a|³; and a cosine


def notes_on(found: Learnt, batch: Batch, thresholds: np.ndarray, n_clipped: int) -> Iterator[str]:
    n_filters, n_channels = len(found.filters), batch.steps.shape[1]
    if batch.single and n_channels > len(batch.steps):
        yield (
            f"The data were read as one signal of {len(batch.steps):,} steps and {n_channels:,} "
            "channels. If each row is a signal, pass list(X)."
        )
    if n_clipped:
        yield f"{n_clipped:,} values lie far outside all others, and were clipped for learning."
    strong = abs(found.events.amplitudes) > thresholds[found.events.cells % n_filters]
    kinds, cubes = found.events.cells[strong] % n_filters, found.events.amplitudes[strong] ** 3
    counts, third, most = (np.bincount(kinds, x, n_filters) for x in (None, cubes, abs(cubes)))
    if (rare := np.flatnonzero(counts < FEW_EVENTS)).size:
        yield (
            f"{len(rare)} of {n_filters} filters have under {FEW_EVENTS} events above the "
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
