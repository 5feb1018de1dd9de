"""Warnings about single topics: words that meet only by chance, and near copies."""

import numpy as np
from scipy import sparse
from scipy.special import gammaln, xlogy

from latent_tensor.metrics.coherence import top_words
from latent_tensor.models.topics.ranking import word_scores

# Splits of one planted topic lie above this cosine, and nearly all neighbours in real corpora below
# it. The second is measured from the corpus's mean, which all topics may resemble.
_ALIKE, _ALIKE_FROM_MEAN = 0.5, 0.25


def find_junk(
    topics: np.ndarray, shares: np.ndarray, top: np.ndarray, counts: sparse.csr_array
) -> np.ndarray:
    """Whether neither a topic's `top` words nor its distinctive ones meet beyond chance."""
    junk = chance_evidence(top, counts) < 1
    if junk.any():
        distinctive = top_words(word_scores(topics, shares, "relevance")[junk])
        junk[junk] = chance_evidence(distinctive, counts) < 1
    # The words of an emptied topic are left over from its start.
    return junk | (shares * counts.data.sum(dtype=float) < top.shape[1])


def chance_evidence(top: np.ndarray, counts: sparse.csr_array) -> np.ndarray:
    """How far each row of words meets in documents beyond chance; below 1 it does not.

    Pairs of tokens of two different words of the row are counted, with a weight of one over their
    document's length, and compared with the number expected of independent tokens. The Poisson
    log-likelihood ratio is divided by the logarithm of the number of such rows that could be
    chosen, since a fit to noise finds the words that happen to meet most. Each row's best document
    is left out, since any rare words of one document meet there.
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

    met = sparse.diags_array(weights) @ ((chosen @ member).power(2) - chosen.power(2) @ member)
    pairs = met.sum(axis=0) - met.max(axis=0).toarray().ravel()
    frequencies = (lengths > 0) @ chosen / lengths.sum()
    chance = lengths.sum() * ((frequencies @ member) ** 2 - frequencies**2 @ member)
    # In units of an average pair's weight, each pair counted once, the variance is the mean.
    unit = 2 * (lengths @ weights) / lengths.sum()
    observed, expected = np.maximum(pairs, chance) / unit, np.maximum(chance / unit, 1e-12)
    ratio = xlogy(observed, observed / expected) - (observed - expected)
    n_words = max(counts.shape[1], 2 * size)
    return ratio / (gammaln(n_words + 1) - gammaln(size + 1) - gammaln(n_words - size + 1))


def flag_topics(topics: np.ndarray, shares: np.ndarray, junk: np.ndarray) -> list[str]:
    """For each topic "junk", "duplicate of" the most similar larger one, or nothing."""
    # Scaled so that common words do not decide. The mean then has a product of 1 with any topic.
    scaled = topics / np.sqrt(shares @ topics)
    products = scaled @ scaled.T
    alike = np.tril(_cosines(products), -1) * (_cosines(products - 1) > _ALIKE_FROM_MEAN) * ~junk
    return [
        "junk" if is_junk else f"duplicate of {row.argmax()}" if row.max() > _ALIKE else ""
        for is_junk, row in zip(junk, alike, strict=True)
    ]


def _cosines(products: np.ndarray) -> np.ndarray:
    norms = np.sqrt(np.maximum(products.diagonal(), 1e-12))
    return products / np.outer(norms, norms)
