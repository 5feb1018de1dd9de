"""Three orders of a topic's words: by probability, by relevance and by FREX."""

import numbers

import numpy as np

# The weight of frequency against distinctness. Pure distinctness would list the rarest words.
DEFAULT_WEIGHTS = {"probability": 1.0, "relevance": 0.3, "frex": 0.5}


def word_scores(
    topics: np.ndarray, shares: np.ndarray, by: str, weight: float | None = None
) -> np.ndarray:
    """(topics, words) scores, higher for a word that tells more about its topic.

    Relevance (Sievert and Shirley 2014) is log p(word | topic) − (1 − weight) log p(word). FREX
    (Bischof and Airoldi 2012) is the weighted harmonic mean of a word's quantiles within the topic
    by probability and by exclusivity.
    """
    if not isinstance(by, str) or by.lower() not in DEFAULT_WEIGHTS:
        raise ValueError(f"by must be 'probability', 'relevance' or 'frex', not {by!r}.")
    by = by.lower()
    if weight is None:
        weight = DEFAULT_WEIGHTS[by]
    elif by == "probability":
        raise ValueError("weight needs by='relevance' or by='frex'.")
    elif not isinstance(weight, numbers.Real) or not 0 <= weight <= 1:
        raise ValueError(f"weight must be from 0 to 1, not {weight!r}.")
    if by == "probability":
        return topics
    if by == "relevance":
        return np.log(topics) - (1 - weight) * np.log(shares @ topics)
    totals = topics.sum(axis=0)
    return np.array(
        [1 / (weight / _quantiles(row) + (1 - weight) / _quantiles(row / totals)) for row in topics]
    )


def _quantiles(values: np.ndarray) -> np.ndarray:
    _, position, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(ties) / len(values))[position]
