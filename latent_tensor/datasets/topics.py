"""Corpora drawn from latent Dirichlet allocation."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from latent_tensor.kernels.threads import map_blocks

_BLOCK_TOKENS = 2**20


@dataclass(frozen=True, repr=False)
class PlantedTopics:
    """Counts, and the truth behind them.

    Attributes:
        counts: (documents, words).
        topics: (topics, words), rows summing to 1.
        shares: (topics,), the expected proportions.
        prior: (topics,), the Dirichlet parameters: the concentration times `shares`.
        proportions: (documents, topics).
    """

    counts: sparse.csr_array
    topics: np.ndarray
    shares: np.ndarray
    prior: np.ndarray
    proportions: np.ndarray

    def __repr__(self) -> str:
        return f"<PlantedTopics: {len(self.topics)} topics, counts of shape {self.counts.shape}>"


def make_topics(
    n_documents: int = 2000,
    n_words: int = 1000,
    n_topics: int = 10,
    *,
    length: int = 80,
    concentration: float = 1.0,
    word_concentration: float = 0.05,
    shares: np.ndarray | None = None,
    zipf: float = 0.0,
    random_state: int | np.random.Generator | None = 0,
) -> PlantedTopics:
    """Draw documents of `length` tokens. The topics do not depend on how many are drawn.

    Args:
        concentration: α₀. At 0 each document has a single topic.
        word_concentration: The Dirichlet parameter of a topic; small values give sparse topics.
        shares: The topics' relative sizes; equal by default.
        zipf: Word i is made more or less common by i^−zipf. Natural text is near 1.
    """
    if min(n_documents, n_words, n_topics, length) < 1 or concentration < 0:
        raise ValueError("Sizes must be at least 1, and concentration at least 0.")
    if shares is not None and (np.shape(shares) != (n_topics,) or np.min(shares) <= 0):
        raise ValueError(f"shares must be {n_topics} positive numbers, one for each topic.")
    rng = np.random.default_rng(random_state)
    topics = rng.dirichlet(np.full(n_words, word_concentration), n_topics)
    topics *= np.arange(1.0, n_words + 1) ** -zipf
    topics /= topics.sum(axis=1, keepdims=True)
    shares = np.ones(n_topics) if shares is None else np.asarray(shares, float)
    shares = shares / shares.sum()
    proportions = np.empty((n_documents, n_topics), np.float32)
    size = max(1, _BLOCK_TOKENS // length)
    starts = range(0, n_documents, size)

    def draw(block: tuple[int, np.random.Generator]) -> sparse.csr_array:
        start, rng = block
        n_rows = min(size, n_documents - start)
        if concentration > 0:
            mixtures = rng.dirichlet(concentration * shares, n_rows)
        else:
            mixtures = rng.multinomial(1, shares, n_rows).astype(float)
        proportions[start : start + n_rows] = mixtures
        by_topic = rng.multinomial(length, mixtures).T
        rows = np.repeat(np.tile(np.arange(n_rows, dtype=np.int32), n_topics), by_topic.ravel())
        words = np.concatenate(
            [rng.choice(n_words, n, p=p) for n, p in zip(by_topic.sum(axis=1), topics, strict=True)]
        )
        entries = np.ones(len(rows), np.float32), (rows, words.astype(np.int32))
        return sparse.csr_array(entries, shape=(n_rows, n_words))

    blocks = map_blocks(draw, zip(starts, rng.spawn(len(starts)), strict=True), -1)
    counts = sparse.vstack(blocks, format="csr")
    return PlantedTopics(counts, topics, shares, concentration * shares, proportions)
