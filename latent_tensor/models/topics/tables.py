"""A fitted topic model as tables for people."""

import numpy as np
import pandas as pd

from latent_tensor.metrics import top_words


def word_lists(scores: np.ndarray, words: np.ndarray, n_words: int) -> list[str]:
    """Each topic's words of highest score, as one line of text."""
    return [", ".join(map(str, words[row])) for row in top_words(scores, n_words)]


def word_table(
    topics: np.ndarray, scores: np.ndarray, words: np.ndarray, n_words: int
) -> pd.DataFrame:
    """A row for each of every topic's words of highest score."""
    top = top_words(scores, n_words)
    topic = np.repeat(np.arange(len(topics)), top.shape[1])
    columns = top.ravel()
    return pd.DataFrame(
        {"topic": topic, "word": words[columns], "probability": topics[topic, columns]}
    )


def assignment_table(
    topics: np.ndarray, proportions: np.ndarray, words: np.ndarray, columns: np.ndarray
) -> pd.DataFrame:
    """Each word's likeliest topic in a document. A column of -1 is a word that the model lacks."""
    known = columns >= 0
    posterior = topics[:, columns[known]].T * proportions
    topic, probability = pd.array([pd.NA] * len(words), "Int64"), np.full(len(words), np.nan)
    topic[known] = posterior.argmax(axis=1)
    probability[known] = posterior.max(axis=1) / posterior.sum(axis=1)
    return pd.DataFrame({"word": words, "topic": topic, "probability": probability})
