"""Pair the topics of two fits, or of a fit and the truth."""

import numpy as np


def match_topics(reference: np.ndarray, topics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `reference`, its own row of `topics` and their total variation distance.

    The pairing has the least total distance. `topics` needs at least as many rows.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import
    from scipy.spatial.distance import cdist

    if len(topics) < len(reference):
        raise ValueError(f"{len(reference)} topics cannot each be matched among {len(topics)}.")
    distances = cdist(reference, topics, "cityblock") / 2
    rows, order = linear_sum_assignment(distances)
    return order, distances[rows, order]
