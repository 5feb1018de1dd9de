"""Refine proposed filters, and offer new ones from what they leave until none is taken."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from latent_tensor.models.convolution.coding import Events, knot_spacing, residual
from latent_tensor.models.convolution.refine import CODING, Learnt, noise_levels
from latent_tensor.models.convolution.signals import Signals

Propose = Callable[[Signals, int], np.ndarray]
Alternate = Callable[..., Learnt]

_MAX_OFFERS, _WORTH = 3, 0.02  # a gain in cost that earns another offer
# A missing filter is imitated by many events of the others, mostly under so many noise levels.
_SMALL, _LEAST_SMALL, _BELOW = 8, 10, 4
_MISFIT, _LEAST_STRETCH = 8, 32  # deviations of a stretch's energy, and its steps
_FEW_MISFITS, _SEEN = 3, 100  # fewer are no pattern; and with more, a sample has shown them


def refine_with_offers(
    signals: Signals, n_filters: int, propose: Propose, alternate: Alternate
) -> Learnt:
    """Cumulants weigh amplitudes to the fourth power, so weak filters show only in a residual."""
    found = alternate(signals, propose(signals, n_filters), n_filters=n_filters)
    return _exchange(signals, found, propose, alternate)


def refine_whole(
    signals: Signals,
    sample: Signals,
    known: Learnt,
    threshold: float | None,
    propose: Propose,
    alternate: Alternate,
) -> Learnt:
    """Carry a fit over from a sample, and learn again where rare patterns were left out of it."""
    found = alternate(signals, known.filters, known=known)
    found = replace(found, n_rounds=known.n_rounds + found.n_rounds)
    rows = _misfits(_without_large(signals, found, _SMALL))
    if not _FEW_MISFITS <= len(rows) < _SEEN * signals.n_steps / sample.n_steps:
        return found
    # Under the lower threshold, a rare pattern's events would be lost among those of the noise.
    n_filters = len(found.filters)
    strict = partial(
        alternate, threshold=threshold or noise_levels(n_filters, CODING) * found.noise
    )
    radius = knot_spacing(signals.filter_length)
    odd = signals.around(rows[: sample.n_steps // radius], radius)
    richer = sample.joined(odd)
    filters = np.concatenate([found.filters, propose(odd, n_filters)])
    tried = _exchange(richer, strict(richer, filters, n_filters=n_filters), propose, strict)
    if tried.cost > strict(richer, found.filters, known=found, learn=False).cost - _WORTH / 4:
        return found
    whole = strict(signals, tried.filters, known=tried)
    if whole.cost >= strict(signals, found.filters, known=found, learn=False).cost:
        return found
    n_rounds = found.n_rounds + tried.n_rounds + whole.n_rounds
    return replace(whole, noise=found.noise, n_rounds=n_rounds)


def _exchange(signals: Signals, found: Learnt, propose: Propose, alternate: Alternate) -> Learnt:
    n_filters, by_chance = len(found.filters), _LEAST_SMALL + 3 * signals.n_steps / CODING
    for offer in range(_MAX_OFFERS):
        levels = abs(found.events.amplitudes) / found.noise
        if (levels[levels <= _SMALL] > noise_levels(n_filters, CODING)).sum() < by_chance:
            break
        # Far above the noise the imitations are large too, so the first offer looks below the top.
        top = found.events.usual_amplitude / found.noise / _BELOW
        from_top = offer == 0 and top > _BELOW * _SMALL
        left = _without_large(signals, found, top if from_top else _SMALL)
        filters = np.concatenate([found.filters, propose(left, -(-n_filters // 4))])
        tried = alternate(signals, filters, n_filters=n_filters)
        gain, n_rounds = found.cost - tried.cost, found.n_rounds + tried.n_rounds
        found = replace(tried if gain > 0 else found, n_rounds=n_rounds)
        if gain < _WORTH and not from_top:
            break
    return found


def _without_large(signals: Signals, found: Learnt, levels: float) -> Signals:
    """Less the events of over so many noise levels."""
    large = abs(found.events.amplitudes) > levels * found.noise
    events = Events(found.events.cells[large], found.events.amplitudes[large])
    return residual(signals.copy(), found.filters, events)


def _misfits(left: Signals) -> np.ndarray:
    """The middle rows of the stretches with more energy than noise would give, the worst first."""
    size = max(left.filter_length, _LEAST_STRETCH)
    stretches = left.values[: len(left.values) // size * size].reshape(-1, size * left.n_channels)
    energies = np.einsum("st,st->s", stretches, stretches)
    usual, high = np.quantile(energies, [0.5, 0.84])
    found = np.flatnonzero(energies > usual + _MISFIT * (high - usual))
    return found[np.argsort(-energies[found], kind="stable")] * size + size // 2
