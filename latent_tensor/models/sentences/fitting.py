"""Filters for phrases: the convolutional dictionary of sentences as signals of word vectors."""

from collections.abc import Callable

import numpy as np

from latent_tensor.data.counting import row_hashes
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.convolution.circulant import unit
from latent_tensor.models.convolution.refine import alternate
from latent_tensor.models.convolution.signals import Signals, runs
from latent_tensor.models.convolution.start import moment_filters
from latent_tensor.models.sentences.pooling import pool_filters
from latent_tensor.models.sentences.reading import Sentences

_LEAST_TOKENS, _TOKENS_PER_FILTER = 2**15, 1024  # in the sample that filters are learnt from
_LONGEST = 128  # tokens that one text gives to that sample, where there are enough others
_TOLERANCE = 1e-3  # text holds more phrases than filters, so no one set of them is right


def distinct(sentences: Sentences, rng: np.random.Generator) -> np.ndarray:
    """One of each sentence that has words, in a random order that does not depend on theirs."""
    places = np.arange(len(sentences.ids)) - sentences.starts[sentences.owners] + 1
    keys = rng.integers(1, 2**63, len(sentences.words), np.uint64)
    hashes = row_hashes(sentences.count(sentences.ids, places**2), keys)
    hashes, firsts = np.unique(hashes, return_index=True)
    return firsts[hashes != 0]


def sample(sentences: Sentences, rows: np.ndarray, n_filters: int) -> Sentences:
    """As many of these rows as the filters need, from the first on."""
    n_tokens = max(_LEAST_TOKENS, _TOKENS_PER_FILTER * n_filters)
    lengths = np.diff(sentences.starts)[rows].clip(max=max(_LONGEST, n_tokens // len(rows)))
    lengths = lengths[: np.searchsorted(lengths.cumsum(), n_tokens) + 1]
    rows = rows[: len(lengths)]
    ids = sentences.ids[runs(sentences.starts[rows], lengths)]
    return Sentences(sentences.words, ids, np.append(0, lengths.cumsum()), sentences.index[rows])


def learn_filters(
    sentences: Sentences,
    vectors: np.ndarray,
    shape: tuple[int, int],
    refine: bool,
    rng: np.random.Generator,
    workers: Workers,
    tick: Callable[[], object],
) -> tuple[np.ndarray, list[str]]:
    """Unit filters, (*shape, channels), by falling third moment of their peaks; and notes."""
    n_filters, length = shape
    steps = vectors[sentences.ids]
    if len(steps) < n_filters * length or not np.ptp(steps, axis=0).any():
        return random_filters((*shape, vectors.shape[1]), rng), [
            f"The sentences have too few words, or too little variety, to learn {n_filters} "
            f"filters of {length} words, so the filters are random. Fit on more text."
        ]
    signals = Signals.pack(steps, np.diff(sentences.starts), length)
    filters = moment_filters(signals, n_filters, rng, workers, _TOLERANCE)
    if refine:
        filters = alternate(signals, filters, workers, tick=tick).filters
    peaks = np.zeros((len(sentences), 2 * n_filters), np.float32)
    pool_filters(sentences, vectors, filters, peaks, workers)
    above, below = np.split((peaks**3).sum(axis=0, dtype=float), 2)
    filters = filters * np.where(above < below, -1, 1)[:, None, None]
    return filters[np.argsort(-np.maximum(above, below), kind="stable")], []


def random_filters(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return unit(rng.standard_normal(shape))
