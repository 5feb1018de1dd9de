"""How well a topic's most probable words go together, and how much topics repeat them."""

from typing import Any

import numpy as np

from latent_tensor.data.counts import as_counts
from latent_tensor.kernels.presence import word_presence


def top_words(topics: np.ndarray, n_words: int = 10) -> np.ndarray:
    """The columns of each row's largest values, falling; ties go to the earlier column."""
    topics = np.asarray(topics)
    if topics.ndim != 2 or n_words < 1:
        raise ValueError("A (topics, words) array is needed, and n_words of at least 1.")
    n_words = min(n_words, topics.shape[1])
    top = np.empty((len(topics), n_words), np.int64)
    for row, topic in zip(top, topics, strict=True):
        candidates = np.flatnonzero(topic >= np.partition(topic, -n_words)[-n_words])
        row[:] = candidates[np.argsort(-topic[candidates], kind="stable")[:n_words]]
    return top


def diversity(topics: np.ndarray, n_words: int = 10) -> float:
    """The share of distinct words among all topics' most probable ones."""
    top = top_words(topics, n_words)
    return len(np.unique(top)) / top.size


def coherence(
    topics: np.ndarray, counts: Any, n_words: int = 10, *, n_jobs: int | None = -1
) -> np.ndarray:
    """Each topic's mean NPMI over pairs of its top words, by the documents that they share.

    It runs from -1, for words that never meet or are absent from `counts`, to 1. It is undefined
    for two words that are in every document; such a pair also counts as -1.
    """
    counts = as_counts(counts, n_jobs)
    if counts.shape[1] != np.shape(topics)[-1]:
        raise ValueError(f"topics have {np.shape(topics)[-1]} words, and counts {counts.shape[1]}.")
    return mean_npmi(top_words(topics, n_words), counts, np.arange(counts.shape[0]), n_jobs)


def mean_npmi(top: np.ndarray, counts: Any, rows: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """`coherence` for given words, over some `rows` of canonical counts."""
    first, second = np.triu_indices(top.shape[1], 1)
    n_documents = len(rows)
    if len(first) == 0 or n_documents == 0:
        return np.zeros(len(top))
    words, position = np.unique(top, return_inverse=True)
    bits, position = word_presence(counts, words, rows, n_jobs), position.reshape(top.shape)
    alone = np.maximum(_count_bits(bits), 1)[position] / n_documents
    together = np.array([_count_bits(bits[row[first]] & bits[row[second]]) for row in position])
    joint = np.clip(together / n_documents, 1e-30, 1 - 1e-12)
    npmi = np.log(joint / (alone[:, first] * alone[:, second])) / -np.log(joint)
    return np.where(together > 0, npmi, -1.0).mean(axis=1)


def _count_bits(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits).sum(axis=1, dtype=np.uint32)


def exclusivity(topics: np.ndarray, n_words: int = 10) -> np.ndarray:
    """Each topic's mean, over its top words, of its part of their probability in all topics.

    It is 1 for words that no other topic has, and 1 / topics for words that all have alike.
    """
    topics = np.asarray(topics, float)
    top = top_words(topics, n_words)
    topics = topics / topics.sum(axis=1, keepdims=True)
    totals = np.maximum(topics.sum(axis=0), np.finfo(float).tiny)
    return (np.take_along_axis(topics, top, axis=1) / totals[top]).mean(axis=1)
