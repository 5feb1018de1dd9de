"""A fitted topic model as tables for people."""

import numpy as np
import pandas as pd

from latent_tensor.metrics import top_words

# Distinctive words are ranked by log p(word | topic) − this × log p(word): Sievert and Shirley's
# relevance at λ = 0.3. Pure lift would list the rarest words.
_LIFT = 0.7


def topic_table(
    topics: np.ndarray, shares: np.ndarray, coherence: np.ndarray, words: np.ndarray, n_words: int
) -> pd.DataFrame:
    """A row for each topic: share, probable words, distinctive words, coherence."""
    relevance = topics / (shares @ topics) ** _LIFT
    probable, distinctive = (
        [", ".join(map(str, words[row])) for row in top_words(scores, n_words)]
        for scores in (topics, relevance)
    )
    columns = {
        "share": shares,
        "words": probable,
        "distinctive": distinctive,
        "coherence": coherence,
    }
    return pd.DataFrame(columns, index=pd.RangeIndex(len(topics), name="topic"))


def word_table(topics: np.ndarray, words: np.ndarray, n_words: int) -> pd.DataFrame:
    """A row for each of every topic's most probable words."""
    top = top_words(topics, n_words)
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
