"""The two parts of a sentence's vector, each a maximum over its tokens."""

import zlib

import numpy as np

from latent_tensor.kernels.pooling import pool_responses
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.sentences.reading import Sentences, stems

_BLOCK = 512  # sentences


def pool_filters(
    sentences: Sentences, vectors: np.ndarray, filters: np.ndarray, workers: Workers
) -> np.ndarray:
    """(sentences, 2 × filters): how far each filter's response rises above 0, then falls below."""
    peaks = np.zeros((len(sentences), 2 * len(filters)), np.float32)
    filters = np.array(filters.transpose(1, 2, 0), np.float32, order="C")
    vectors = np.array(vectors, np.float32, order="C")

    def pool(first: int) -> None:
        rows = slice(first, first + _BLOCK)
        pool_responses(sentences.ids, sentences.starts[first:], vectors, filters, peaks[rows])

    workers.map(pool, range(0, len(sentences), _BLOCK))
    return peaks


def pool_stems(sentences: Sentences, weights: np.ndarray, n_buckets: int) -> np.ndarray:
    """(sentences, buckets): the greatest weight of a word whose stem hashes to each.

    The filters cannot tell one name or number from another, and this can, seen before or not.
    """
    spelt = stems(sentences.words).cast("large_binary").to_pylist()
    buckets = np.fromiter(map(zlib.crc32, spelt), np.int64, len(spelt)) % n_buckets
    peaks = np.zeros(len(sentences) * n_buckets, np.float32)
    cells = sentences.owners * n_buckets + buckets[sentences.ids]
    np.maximum.at(peaks, cells, weights.astype(np.float32)[sentences.ids])
    return peaks.reshape(-1, n_buckets)
