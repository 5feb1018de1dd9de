"""Choose the number of topics by comparing the spectrum of word pairs with that of noise."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from latent_tensor.linalg.eigen import top_eigenpairs
from latent_tensor.linalg.operators import Scaled
from latent_tensor.moments import WeightedDocuments, WordMoments

# Words are scaled by (frequency + this many mean frequencies)^−½. A small topic then has about the
# eigenvalue of a large one, and rare words cannot make their own.
_DAMPING = 1.5
# Each fills a block of the eigensolver. A later one is tried if the topics seem to go on.
FIRST_RANK = 85
_RANKS, _PASSES, _MAX_CELLS = (FIRST_RANK, 256, 768), 6, 2**28
# In units of the edge: a value above the first is a topic, and a gap must lead below the second.
_NOISE, _STRAY = 1.05, 1.2
_BULK = 0.9  # about where noise begins, since the edge is an upper bound
_SINKING = 0.002  # noise begins this much lower for each topic ahead of it
_GAP = 1.15  # neighbours in the bulk of noise differ by a few percent
_RIVAL = 0.25  # of the widest gap, in logarithms: a narrower one is not the end
_PLATEAU = 1.5  # topics of the model fall by less than this over three quarters of a block
# Real text has ever finer structure. This far above the edge are 15 to 60 topics in the classic
# corpora of news and papers, as people choose for them.
_MARGIN = 2.1
# Nearer the edge, topics are taken up to √documents, or a third of that where words come in bursts.
_BURSTY, _BURSTY_SHARE = 1.15, 1 / 3
_DOCUMENTS_BEFORE_GAP = 3  # for each topic: the spectrum also ends where the documents do


@dataclass(frozen=True)
class Noise:
    """What independent tokens would give, and how far the documents repeat their words.

    Attributes:
        edge: The largest eigenvalue of noise, by the Marchenko–Pastur law.
        bursts: The factor by which repeated words raise it; 1 without any.
        trace: The sum of all eigenvalues in units of the edge. It counts repeats alone, so topics
            account for it only where they explain those.
    """

    edge: float
    bursts: float
    trace: float


def choose_n_topics(counts: sparse.csr_array, documents: WeightedDocuments) -> int:
    """Where the spectrum drops to noise, or, if it only fades, how much of it is well above."""
    device, moments = documents.device, WordMoments(documents, 0.0)
    n_words, n_documents = int((moments.first > 0).sum()), int((documents.lengths > 1).sum())
    squared_scale = 1 / (moments.first + np.float32(_DAMPING / n_words))
    operator = Scaled(moments.second, device.xp.sqrt(squared_scale))
    noise = _measure_noise(counts, moments, device.to_host(squared_scale).astype(float))
    most = min(n_words, n_documents // _DOCUMENTS_BEFORE_GAP + 1, _MAX_CELLS // counts.shape[1])
    for wanted in _RANKS:
        rank = max(1, min(wanted, most))
        # The choice is a property of the corpus, so it does not follow the model's seed.
        found = top_eigenpairs(operator, rank, np.random.default_rng(0), _PASSES)
        values = np.maximum(device.to_host(found.spectrum)[:rank] / noise.edge, 1e-6)
        if end := _gap_to_noise(values, noise):
            return end
        if rank < wanted or not _goes_on(values, noise):
            break
    return _count_fading(values[:FIRST_RANK], noise, n_documents)


def _measure_noise(counts: sparse.csr_array, moments: WordMoments, squares: np.ndarray) -> Noise:
    second = moments.second
    first, weights, lengths = (
        second.device.to_host(array).astype(float)
        for array in (moments.first, second.pair_weights, second.documents.lengths)
    )
    variances = first * squares  # of a scaled token, by word
    # A semicircle from the variance of a row, and a shift since a document's term has rank one.
    pairs = weights**2 * lengths * (lengths - 1)
    radius = 2 * np.sqrt(pairs.sum() * np.sqrt((variances**3).sum() * variances.sum()))
    once, squared = counts @ squares, counts.power(2) @ squares
    terms = weights * once
    edge = float(radius + (terms**4).sum() / (terms**3).sum())
    bursts = (weights * lengths) @ squared / ((weights * lengths) @ once)
    return Noise(edge, float(bursts), float(weights @ (squared - once)) / edge)


def _gap_to_noise(values: np.ndarray, noise: Noise) -> int:
    """The number of values before the last clear drop to noise, or 0."""
    gaps = np.log(values[:-1] / np.maximum(values[1:], _BULK))
    gaps *= (values[:-1] > _NOISE) & (values[1:] < _STRAY * noise.bursts)
    gaps[:1] = 0  # the first value is the corpus's mean, and always stands apart
    ends = np.flatnonzero(gaps > max(np.log(_GAP), _RIVAL * gaps.max(initial=0)))
    return int(ends[-1]) + 1 if len(ends) else 0


def _goes_on(values: np.ndarray, noise: Noise) -> bool:
    """Whether a block ends among strong topics, and the trace has room for few blocks more."""
    last = values[-1]
    strong = last > _MARGIN * noise.bursts or values[len(values) // 4] < _PLATEAU * last
    return bool(strong and last > _STRAY and noise.trace - values.sum() < 3 * len(values) * last)


def _count_fading(values: np.ndarray, noise: Noise, n_documents: int) -> int:
    """The values far above noise, or as many of those just above it as the corpus can carry."""
    if not (values[1:] > _NOISE * noise.bursts).any():
        return 1
    n_far = (values > _MARGIN * noise.bursts).sum()
    n_near = (values > 1 - _SINKING * np.arange(len(values))).sum()
    allowed = n_documents**0.5 * (_BURSTY_SHARE if noise.bursts > _BURSTY else 1)
    return int(max(2, n_far, min(n_near, allowed)))
