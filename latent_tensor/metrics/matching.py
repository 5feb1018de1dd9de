"""Pair the components of two fits, or of a fit and the truth."""

import numpy as np

from latent_tensor.linalg.pairing import best_partners


def match_topics(reference: np.ndarray, topics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `reference`, its own row of `topics` and their total variation distance.

    The pairing has the least total distance. `topics` needs at least as many rows.
    """
    from scipy.spatial.distance import cdist  # slow to import

    if len(topics) < len(reference):
        raise ValueError(f"{len(reference)} topics cannot each be matched among {len(topics)}.")
    order, closeness = best_partners(cdist(reference, topics, "cityblock") / -2)
    return order, -closeness
