"""Pair two sets of components."""

import numpy as np


def best_partners(similarities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's own column, and their similarity, in the pairing with the greatest total.

    A row left without a column has −1 and 0.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    rows, columns = linear_sum_assignment(similarities, maximize=True)
    partners, scores = np.full(len(similarities), -1), np.zeros(len(similarities))
    partners[rows], scores[rows] = columns, similarities[rows, columns]
    return partners, scores
