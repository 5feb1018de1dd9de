"""Pair the components of two fits, or of a fit and the truth."""

import numpy as np


def match_topics(reference: np.ndarray, topics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `reference`, its own row of `topics` and their total variation distance.

    The pairing has the least total distance. `topics` needs at least as many rows.
    """
    from scipy.spatial.distance import cdist  # slow to import

    if len(topics) < len(reference):
        raise ValueError(f"{len(reference)} topics cannot each be matched among {len(topics)}.")
    order, closeness = best_partners(cdist(reference, topics, "cityblock") / -2)
    return order, -closeness


def best_partners(similarities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's own column, and their similarity, in the pairing with the greatest total.

    A row left without a column has −1 and 0.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    rows, columns = linear_sum_assignment(similarities, maximize=True)
    partners, scores = np.full(len(similarities), -1), np.zeros(len(similarities))
    partners[rows], scores[rows] = columns, similarities[rows, columns]
    return partners, scores
