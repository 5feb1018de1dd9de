"""The words that a topic report needs: those that its slider can bring up, and those to search."""

from typing import TYPE_CHECKING, Any

import numpy as np

from latent_tensor.metrics import top_words
from latent_tensor.report.labels import model_words, shorten
from latent_tensor.report.page import significant

if TYPE_CHECKING:
    from latent_tensor.models.topics.estimator import TopicModel

N_SHOWN, STEP = 20, 0.05
MAX_SEARCHED = 20_000  # the most frequent words, beside those shown
_WORD_LENGTH = 40
_DIGITS = 7  # with fewer, the page would rank near ties otherwise than the model
_USERS, _LEAST_USE = 6, 0.04  # the topics kept for each word, and their least share of it


def word_data(model: "TopicModel") -> dict[str, Any]:
    """The page's vocabulary, each topic's candidate words, and each word's topics."""
    topics, shares = model.components_, model.shares_
    overall = np.maximum(shares @ topics, 1e-300)
    candidates = [relevant_words(topic, overall) for topic in topics]
    frequent = np.argsort(-overall, kind="stable")[:MAX_SEARCHED]
    columns = np.unique(np.concatenate([frequent, *candidates]))
    return {
        "step": STEP,
        "nShown": N_SHOWN,
        "nWords": len(overall),
        "words": [shorten(word, _WORD_LENGTH) for word in model_words(model)[columns]],
        "overall": significant(overall[columns], _DIGITS),
        "candidates": [np.searchsorted(columns, own).tolist() for own in candidates],
        "probabilities": [
            significant(topic[own], _DIGITS) for topic, own in zip(topics, candidates, strict=True)
        ],
        "users": _users(topics.T[columns] * shares / overall[columns, None]),
    }


def relevant_words(topic: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """Every word that is among the first `N_SHOWN` at some step of the slider.

    Relevance is λ·log p + (1 − λ)·log(p / overall) (Sievert and Shirley 2014).
    """
    frequency = np.log(np.maximum(topic, 1e-300))
    lift = frequency - np.log(overall)
    # A word that a full list beats on both counts is never shown.
    middle = top_words((frequency + lift)[None], N_SHOWN)[0]
    kept = np.flatnonzero((frequency >= frequency[middle].min()) | (lift >= lift[middle].min()))
    weights = np.linspace(0, 1, round(1 / STEP) + 1)[:, None]
    return kept[
        np.unique(top_words(weights * frequency[kept] + (1 - weights) * lift[kept], N_SHOWN))
    ]


def _users(uses: np.ndarray) -> list[list[int]]:
    """Topic, percent, topic, percent, … of each word's (row's) uses, the largest first."""
    topics = np.argsort(-uses, axis=1, kind="stable")[:, :_USERS]
    largest = np.take_along_axis(uses, topics, axis=1)
    counts = np.maximum((largest >= _LEAST_USE).sum(axis=1), 1).tolist()
    pairs = np.stack([topics, np.rint(100 * largest).astype(int)], axis=2).reshape(len(uses), -1)
    return [row[: 2 * count] for row, count in zip(pairs.tolist(), counts, strict=True)]
