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


def match_directions(reference: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `reference`, its own row of `found` and their cosine, whatever the signs.

    The pairing has the greatest total. A row left without a partner has −1 and 0.
    """
    one, other = (
        rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(np.finfo(float).tiny)
        for rows in (np.asarray(reference, float), np.asarray(found, float))
    )
    return best_partners(abs(one @ other.T))
