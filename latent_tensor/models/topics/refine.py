"""Refine topics by collapsed variational sweeps that keep no state for tokens.

Word-topic counts are fixed within a pass, so a pass is a sum over shards in any order. Counts of
both words and documents are extrapolated between passes (Nesterov), which saves most of them.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from latent_tensor.kernels.device import EXTRAPOLATION_FLOOR, Array, Device, Shard, Sweep
from latent_tensor.models.topics.prior import PriorLearner
from latent_tensor.models.topics.start import Estimate
from latent_tensor.moments import WeightedDocuments

# The constants were chosen together on six corpora and on planted ones; docs/topics.md has the
# reasons. This one is the pseudo-count of every word in every topic of the result.
SMOOTHING = 0.04
_START_PRIOR, _START_STEPS, _START_BLEND = 0.1, 2, 0.1
_MOMENTUM = 0.92
# Pass t is the last if it moves less than t times this share of the tokens between topics.
_TOLERANCE = 2e-4
# Word-topic cells for each token at which data count as fully scarce.
_SCARCE = 0.25
# Words from this frequency up are pulled apart in full; the pull falls with its square below.
_COMMON, _PULL_SATURATION = 0.004, 5.0


@dataclass(frozen=True)
class Regularisation:
    """What the sweeps add to plain collapsed inference. It fades as data become plentiful.

    Attributes:
        smoothing: The pseudo-count during sweeps. More than the result's keeps rare words mobile.
        discount: How many times a token is taken out of its document's counts. Above 1, it also
            takes out the token's pull on its neighbours.
        max_concentration: A limit on α₀ in sweeps. Expected counts are smoother than real ones, so
            the learnt prior runs high, and a high one lets topics over-sharpen.
        pull: How hard common words are drawn to the topics that favour them. In long documents
            the likelihood hardly cares where such words go, and readers do.
    """

    smoothing: float
    discount: float
    max_concentration: float
    pull: float

    @classmethod
    def choose(
        cls, n_topics: int, n_words: int, n_tokens: float, length: float
    ) -> "Regularisation":
        """For a corpus whose documents have the mean `length`."""
        scarcity = min(1.0, n_topics * n_words / n_tokens / _SCARCE)
        return cls(
            smoothing=SMOOTHING + 0.08 * scarcity * length / (length + 40),
            discount=1.2 + 0.8 * scarcity * length / (length + 40),
            max_concentration=max(4.0, 3 * n_topics / length) / scarcity**0.5,
            pull=scarcity * (length / (length + 2 * n_topics)) ** 2,
        )


@dataclass(frozen=True)
class Refined:
    """Expected (words, topics) counts, the learnt prior, and the number of passes taken."""

    counts: Array
    prior: np.ndarray
    n_passes: int


def refine_topics(documents: WeightedDocuments, start: Estimate) -> Refined:
    """Sweep from `start` until the topics settle."""
    device, (_, n_topics) = documents.device, start.topics.shape
    xp, totals, n_tokens = device.xp, documents.word_totals, documents.n_tokens
    length = n_tokens / float(documents.weights @ (documents.lengths > 0))
    settings = Regularisation.choose(n_topics, int((totals > 0).sum()), n_tokens, length)
    frequencies = totals / np.float32(n_tokens)
    common = xp.flatnonzero(frequencies > _COMMON / 8)
    pulls = settings.pull * xp.minimum(frequencies[common, None] / _COMMON, 1) ** 2
    learner, present = PriorLearner(documents, n_topics), device.pad(np.ones(n_topics))

    def visit(shard: Shard, sweep: Sweep, prior: Array, numerators: Array) -> Array:
        counts = shard.sweep(sweep, documents.weights[shard.rows])
        numerators += learner.numerators(shard, prior)
        return counts

    prior = np.full(n_topics, _START_PRIOR)
    counts = earlier = _first_counts(documents, start, frequencies, present)
    n_passes, momentum = 0, 0.0
    while True:
        table, sums, moved = _extrapolate(device, counts, earlier, momentum, settings.smoothing)
        if n_passes and moved / n_tokens < _TOLERANCE * n_passes:
            return Refined(counts[:, :n_topics], prior, n_passes)
        before = table[common]
        table[common] = after = _pull_apart(before, present / sums, pulls, n_topics)
        sums += (after - before).sum(axis=0)

        learnt, numerators = device.pad(prior), xp.zeros(len(present))
        limited = learnt * float(min(1, settings.max_concentration / prior.sum()))
        sweep = Sweep(
            table, present / sums, limited, settings.discount, momentum, settings.smoothing
        )
        earlier = counts
        counts = documents.add_up(partial(visit, sweep=sweep, prior=learnt, numerators=numerators))
        prior = learner.update(prior, numerators)
        n_passes += 1
        momentum = _MOMENTUM * n_passes / (n_passes + 2)


def _first_counts(
    documents: WeightedDocuments, start: Estimate, frequencies: Array, present: Array
) -> Array:
    """Fold the documents into the start, blurred so that it rules no word out."""
    table = documents.device.pad(start.topics)
    table += frequencies[:, None] * (_START_BLEND * present)
    sweep = Sweep(table, present, _START_PRIOR * present, discount=0, n_steps=_START_STEPS)

    def fold_in(shard: Shard) -> Array:
        shard.reset(len(present))
        return shard.sweep(sweep, documents.weights[shard.rows])

    return documents.add_up(fold_in)


def _extrapolate(
    device: Device, counts: Array, earlier: Array, momentum: float, smoothing: float
) -> tuple[Array, Array, float]:
    """The next pass's table, its column sums, and how many tokens the last pass moved."""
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
    return table, sums, float(moved.sum()) / 2


def _pull_apart(rows: Array, inverse_totals: Array, pulls: Array, n_topics: int) -> Array:
    """Shift each word's counts towards the topics where it is more probable than in the others."""
    lift = rows * inverse_totals
    lift *= n_topics / lift.sum(axis=1, keepdims=True)
    pulled = rows * (1 + pulls * lift / (lift + _PULL_SATURATION))
    return pulled * (rows.sum(axis=1, keepdims=True) / pulled.sum(axis=1, keepdims=True))
