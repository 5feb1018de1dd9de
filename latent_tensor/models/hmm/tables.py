"""A model's numbers, as counts or as probabilities."""

from typing import Any, NamedTuple

import numpy as np

_TYPED = 0.011  # how far from 1 probabilities may sum, as 0.33 three times does


class Tables(NamedTuple):
    """(S,); (S, S), from the row's state to the column's; and (symbols, S)."""

    start: np.ndarray
    transitions: np.ndarray
    emissions: np.ndarray

    def normalised(self) -> "Tables":
        start, transitions, emissions = self
        rows, columns = transitions.sum(axis=1, keepdims=True), np.ones(len(emissions)) @ emissions
        return Tables(start / start.sum(), transitions / rows, emissions / columns)

    def regrouped(self, shares: np.ndarray) -> "Tables":
        """Counts after each state gives shares[state, new] of itself to each new state."""
        start, transitions, emissions = self
        return Tables(start @ shares, shares.T @ transitions @ shares, emissions @ shares)

    def unseen(self, once: np.ndarray) -> np.ndarray:
        """From counts, p(a new symbol | state): the mean of those seen `once` (Good–Turing)."""
        masses = self.emissions.sum(axis=0)
        return (self.emissions[once].sum(axis=0) / masses + 1 / (masses.sum() + 1)) / (
            once.sum() + 1
        )


def as_distributions(values: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    """A copy whose rows sum to 1, as they nearly must already."""
    table = np.array(values, float)
    if table.shape != shape or not table.size:
        raise ValueError(f"{name} must have the shape {shape} and not be empty; not {table.shape}.")
    sums = table.sum(axis=-1, keepdims=True)
    if not ((table >= 0).all() and (abs(sums - 1) < _TYPED).all()):
        raise ValueError(f"{name} must be from 0 up, and each row must sum to 1.")
    return table / sums
