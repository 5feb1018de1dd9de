"""Refine topics by collapsed variational sweeps that keep no state for tokens.

Word-topic counts are fixed within a pass, so a pass is a sum over shards in any order. Counts of
both words and documents are extrapolated between passes (Nesterov), which saves most of them.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from latent_tensor.kernels.device import EXTRAPOLATION_FLOOR, Array, Device, Shard, Sweep
from latent_tensor.models.topics.prior import PriorLearner
from latent_tensor.models.topics.regularisation import Regularisation
from latent_tensor.models.topics.seeding import Steering
from latent_tensor.models.topics.start import Estimate
from latent_tensor.moments import WeightedDocuments

_START_PRIOR, _START_STEPS = 0.1, 2
_MOMENTUM = 0.92
# Pass t is the last if it moves less than t times this share of a topic's tokens, on average.
_TOLERANCE, _MAX_PASSES = 2e-4, 100
_LEARNT_LIMIT = 3  # the learnt prior may total this many times the limit of the working one
# Words of this frequency or rank are pulled apart in full; the pull falls with its square below.
_COMMON, _COMMON_RANK, _PULL_SATURATION = 0.004, 10, 5.0


@dataclass(frozen=True)
class Refined:
    """Expected (words, topics) counts, the learnt prior, and the number of passes taken."""

    counts: Array
    prior: np.ndarray
    n_passes: int


def refine_topics(
    documents: WeightedDocuments,
    start: Estimate,
    doubt: float = 1.0,
    steering: Steering | None = None,
) -> Refined:
    """Sweep from `start` until the topics settle."""
    device, (_, n_topics) = documents.device, start.topics.shape
    xp, totals, n_tokens = device.xp, documents.word_totals, documents.n_tokens
    settings = Regularisation.choose(documents, n_topics, doubt)
    frequencies = totals / np.float32(n_tokens)
    threshold = min(_COMMON, float(xp.sort(frequencies[frequencies > 0])[-_COMMON_RANK:][0]))
    common = xp.flatnonzero(frequencies > threshold / 8)
    pulls = settings.pull * xp.minimum(frequencies[common, None] / threshold, 1) ** 2
    learner, present = PriorLearner(documents, n_topics), device.pad(np.ones(n_topics))

    def visit(shard: Shard, sweep: Sweep, prior: Array, numerators: Array) -> Array:
        if steering:
            steering.draw(shard)
        counts = shard.sweep(sweep, documents.weights[shard.rows])
        numerators += learner.numerators(shard, prior)
        return counts

    prior = _START_PRIOR * (n_topics * device.to_host(start.shares)) ** settings.trust
    counts = earlier = _first_counts(documents, start.topics, settings.blend * frequencies, prior)
    n_passes, momentum = 0, 0.0
    while True:
        table, sums, moved = _extrapolate(device, counts, earlier, momentum, settings.smoothing)
        change = float((moved / sums)[:n_topics].mean())
        if change < _TOLERANCE * n_passes or n_passes == _MAX_PASSES:
            return Refined(counts[:, :n_topics], prior, n_passes)
        before = table[common]
        table[common] = after = _pull_apart(before, present / sums, pulls, n_topics)
        sums += (after - before).sum(axis=0)
        if steering:
            sums += steering.hold(table)

        learnt, numerators = device.pad(prior), xp.zeros(len(present))
        working = device.pad(settings.working_prior(prior, device.to_host(sums)[:n_topics]))
        sweep = Sweep(
            table,
            present / sums,
            working,
            settings.discount,
            momentum,
            settings.word_discount,
            settings.smoothing,
        )
        earlier = counts
        counts = documents.add_up(partial(visit, sweep=sweep, prior=learnt, numerators=numerators))
        prior = learner.update(prior, numerators)
        prior *= min(1, _LEARNT_LIMIT * settings.max_concentration / prior.sum())
        n_passes += 1
        momentum = _MOMENTUM * n_passes / (n_passes + 2)


def _first_counts(
    documents: WeightedDocuments, topics: Array, blur: Array, prior: np.ndarray
) -> Array:
    """Fold the documents into the start, blurred so that it rules no word out."""
    pad = documents.device.pad
    table, present = pad(topics + blur[:, None]), pad(np.ones(len(prior)))
    sweep = Sweep(table, present, pad(prior), discount=0, n_steps=_START_STEPS)

    def fold_in(shard: Shard) -> Array:
        shard.reset(len(present))
        return shard.sweep(sweep, documents.weights[shard.rows])

    return documents.add_up(fold_in)


def _extrapolate(
    device: Device, counts: Array, earlier: Array, momentum: float, smoothing: float
) -> tuple[Array, Array, Array]:
    """The next pass's table, its column sums, and the tokens that each topic last exchanged."""
    xp, table = device.xp, device.empty(counts.shape, np.float32)

    def fill(words: slice) -> Array:
        step, ones = counts[words] - earlier[words], xp.ones(words.stop - words.start, np.float32)
        moved = ones @ abs(step)
        step *= momentum
        step += counts[words]
        xp.maximum(step, EXTRAPOLATION_FLOOR * counts[words], out=step)
        xp.add(step, smoothing, out=table[words])
        return xp.stack([ones @ table[words], moved])

    sums, moved = device.sum_rows(fill, counts.shape)
    return table, sums, moved / 2


def _pull_apart(rows: Array, inverse_totals: Array, pulls: Array, n_topics: int) -> Array:
    """Shift each word's counts towards the topics where it is more probable than in the others."""
    lift = rows * inverse_totals
    lift *= n_topics / lift.sum(axis=1, keepdims=True)
    pulled = rows * (1 + pulls * lift / (lift + _PULL_SATURATION))
    return pulled * (rows.sum(axis=1, keepdims=True) / pulled.sum(axis=1, keepdims=True))
