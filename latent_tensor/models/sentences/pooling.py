"""The two parts of a sentence's vector, each a maximum over its tokens."""

import zlib

import numpy as np

from latent_tensor.kernels.lanes import LANES
from latent_tensor.kernels.pooling import pool_responses, pool_weights, weigh_words
from latent_tensor.kernels.threads import Workers
from latent_tensor.models.sentences.reading import Sentences, stems

_BLOCK = 2048  # words, or sentences
_MOST_PRODUCTS = 2**25  # of words and taps, held at once


def pool_filters(
    sentences: Sentences,
    vectors: np.ndarray,
    filters: np.ndarray,
    out: np.ndarray,
    workers: Workers,
) -> None:
    """Fill the first 2 × filters columns of `out`: the highest responses, and minus the lowest."""
    n_filters, length, _ = filters.shape
    if len(vectors) * length * n_filters > _MOST_PRODUCTS and len(sentences) > 1:
        for rows in np.array_split(np.arange(len(sentences)), 2):
            part, words = sentences.between(rows[0], rows[-1] + 1)
            pool_filters(part, vectors[words], filters, out[rows[0] : rows[-1] + 1], workers)
        return
    width = n_filters + -n_filters % LANES
    taps = np.zeros((filters.shape[2], length, width), np.float32)
    taps[:, :, :n_filters] = filters.T
    taps = taps.reshape(-1, length * width)
    vectors = np.require(vectors, np.float32, ["C", "W"])
    products = np.zeros((len(vectors), length, width), np.float32)
    flat = products.reshape(len(vectors), length * width)

    def weigh(first: int) -> None:
        weigh_words(vectors[first : first + _BLOCK], taps, flat[first : first + _BLOCK])

    def pool(first: int) -> None:
        pool_responses(
            sentences.ids, sentences.starts[first:], products, n_filters, out[first:][:_BLOCK]
        )

    workers.map(weigh, range(0, len(vectors), _BLOCK))
    workers.map(pool, range(0, len(sentences), _BLOCK))


def pool_stems(sentences: Sentences, weights: np.ndarray, n_buckets: int, out: np.ndarray) -> None:
    """Fill the last columns of float32 zeros: the greatest weight of a stem that hashes to each.

    The filters cannot tell one name or number from another, and this can, seen before or not.
    """
    distinct = stems(sentences.words).cast("large_binary").dictionary_encode()
    spelt = distinct.dictionary.to_pylist()
    buckets = np.fromiter(map(zlib.crc32, spelt), np.int64, len(spelt)) % n_buckets
    columns = out.shape[1] - n_buckets + buckets[distinct.indices.to_numpy()]
    pool_weights(sentences.ids, sentences.starts, columns, weights.astype(np.float32), out)
