"""Warnings about single topics: words that meet only by chance, and near copies."""

import numpy as np
from scipy import sparse
from scipy.special import gammaln, xlogy

# Splits of one planted topic lie above this cosine, and neighbours in real corpora below it.
_ALIKE = 0.8


def chance_evidence(top: np.ndarray, counts: sparse.csr_array) -> np.ndarray:
    """How far each row of words meets in documents beyond chance; below 1 it does not.

    Pairs of tokens of two different words of the row are counted, with a weight of one over their
    document's length, and compared with the number expected of independent tokens. The Poisson
    log-likelihood ratio is divided by the logarithm of the number of such rows that could be
    chosen, since a fit to noise finds the words that happen to meet most.
    """
    n_topics, size = top.shape
    lengths = counts @ np.ones(counts.shape[1], np.float32)
    lengths = np.where(lengths > 1, lengths, 0).astype(float)
    if size < 2 or not lengths.any():
        return np.zeros(n_topics)
    words, position = np.unique(top, return_inverse=True)
    entries = np.ones(top.size), position.ravel(), np.arange(0, top.size + 1, size)
    member = sparse.csc_array(entries, shape=(len(words), n_topics))
    chosen = counts[:, words].astype(float)
    weights = (lengths > 0) / np.maximum(lengths - 1, 1)

    pairs = weights @ (chosen @ member).power(2) - (weights @ chosen.power(2)) @ member
    frequencies = (lengths > 0) @ chosen / lengths.sum()
    chance = lengths.sum() * ((frequencies @ member) ** 2 - frequencies**2 @ member)
    # In units of an average pair's weight, each pair counted once, the variance is the mean.
    unit = 2 * (lengths @ weights) / lengths.sum()
    observed, expected = np.maximum(pairs, chance) / unit, np.maximum(chance / unit, 1e-12)
    ratio = xlogy(observed, observed / expected) - (observed - expected)
    n_words = max(counts.shape[1], 2 * size)
    return ratio / (gammaln(n_words + 1) - gammaln(size + 1) - gammaln(n_words - size + 1))


def similarities(topics: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(topics, topics) cosines, with words scaled so that common ones do not decide."""
    scaled = (topics / np.sqrt(shares @ topics)).astype(np.float32)
    scaled /= np.linalg.norm(scaled, axis=1, keepdims=True)
    return scaled @ scaled.T


def flag_topics(topics: np.ndarray, shares: np.ndarray, junk: np.ndarray) -> list[str]:
    """For each topic "junk", "duplicate of" the most similar larger one, or nothing."""
    alike = np.tril(similarities(topics, shares), -1) * ~junk
    return [
        "junk" if is_junk else f"duplicate of {row.argmax()}" if row.max() > _ALIKE else ""
        for is_junk, row in zip(junk, alike, strict=True)
    ]
