"""Refine proposed filters, and offer new ones from what they leave until none is taken."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from latent_tensor.models.convolution.coding import Events, residual
from latent_tensor.models.convolution.refine import CODING, Learnt, noise_levels
from latent_tensor.models.convolution.signals import Signals

_MAX_OFFERS, _WORTH = 3, 0.02  # a gain in cost that earns another offer
# A missing filter is imitated by many events of the others, mostly under so many noise levels.
_SMALL, _LEAST_SMALL, _BELOW = 8, 10, 4


def refine_with_offers(
    signals: Signals,
    n_filters: int,
    propose: Callable[[Signals, int], np.ndarray],
    alternate: Callable[..., Learnt],
) -> Learnt:
    """Cumulants weigh amplitudes to the fourth power, so weak filters show only in a residual."""
    found = alternate(signals, propose(signals, n_filters), n_filters=n_filters)
    by_chance = _LEAST_SMALL + 3 * signals.n_steps / CODING
    for offer in range(_MAX_OFFERS):
        levels = abs(found.events.amplitudes) / found.noise
        if (levels[levels <= _SMALL] > noise_levels(n_filters, CODING)).sum() < by_chance:
            break
        # Far above the noise the imitations are large too, so the first offer looks below the top.
        top = found.events.usual_amplitude / found.noise / _BELOW
        from_top = offer == 0 and top > _BELOW * _SMALL
        large = levels > (top if from_top else _SMALL)
        events = Events(found.events.cells[large], found.events.amplitudes[large])
        left = residual(signals.copy(), found.filters, events)
        filters = np.concatenate([found.filters, propose(left, -(-n_filters // 4))])
        tried = alternate(signals, filters, n_filters=n_filters)
        gain, n_rounds = found.cost - tried.cost, found.n_rounds + tried.n_rounds
        found = replace(tried if gain > 0 else found, n_rounds=n_rounds)
        if gain < _WORTH and not from_top:
            break
    return found
