"""A model's numbers, as counts or as probabilities."""

from typing import NamedTuple

import numpy as np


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
