"""Which topics share documents more, or less, than their sizes force."""

import numpy as np

_SCALING_STEPS = 200


def topic_correlations(proportions: np.ndarray) -> np.ndarray:
    """(topics, topics) correlations of (documents, topics) proportions, less those of a Dirichlet.

    Proportions sum to 1, so unrelated topics correlate negatively. For any Dirichlet, and any
    mixture of single topics, E[θᵢθⱼ] = uᵢuⱼ off the diagonal. That form is fitted to the sums of
    each row, and what it leaves is divided by the standard deviations.
    """
    if len(proportions) < 2:
        raise ValueError("Correlations need at least two documents with words.")
    products = proportions.T @ proportions / len(proportions)
    np.fill_diagonal(products, 0)
    factors, sums = proportions.mean(axis=0), products.sum(axis=1)
    for _ in range(_SCALING_STEPS):
        factors = np.sqrt(factors * sums / np.maximum(factors.sum() - factors, 1e-300))
    spread = np.maximum(proportions.std(axis=0), 1e-6)
    result = ((products - np.outer(factors, factors)) / np.outer(spread, spread)).clip(-1, 1)
    np.fill_diagonal(result, 1)
    return result
