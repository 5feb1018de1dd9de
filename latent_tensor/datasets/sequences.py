"""Sequences from a hidden Markov model."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from latent_tensor.kernels.decoding import walk
from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors.format import check_cells


@dataclass(frozen=True, repr=False)
class PlantedSequences:
    """Sequences of integer symbols, and the truth behind them.

    Attributes:
        sequences: A vector each.
        states: The hidden states, laid out as `sequences`.
        start: (states,).
        transitions: (states, states), from the row's state to the column's.
        emissions: (states, symbols).
    """

    sequences: list[np.ndarray]
    states: list[np.ndarray]
    start: np.ndarray
    transitions: np.ndarray
    emissions: np.ndarray

    def __repr__(self) -> str:
        n_states, n_symbols = self.emissions.shape
        sizes = f"{n_states} states, {n_symbols} symbols, {len(self.sequences)} sequences"
        return f"<PlantedSequences: {sizes}>"


def make_sequences(
    n_sequences: int = 1000,
    n_states: int = 4,
    n_symbols: int = 10,
    *,
    length: int = 20,
    stickiness: float = 0.5,
    concentration: float = 0.3,
    random_state: int | np.random.Generator | None = 0,
) -> PlantedSequences:
    """Draw a model, and then sequences of equal length. The truth ignores their number and length.

    Args:
        stickiness: The chance, from 0 to 1, that a state is kept rather than drawn from its row.
        concentration: The Dirichlet parameter of each row; small values set states apart.
    """
    n_sequences, length = as_count(n_sequences, "n_sequences"), as_count(length, "length")
    n_states, n_symbols = as_count(n_states, "n_states"), as_count(n_symbols, "n_symbols")
    if as_tolerance(concentration, "concentration") == 0:
        raise ValueError("concentration must be above 0.")
    if as_tolerance(stickiness, "stickiness") > 1:
        raise ValueError("stickiness must be at most 1.")
    check_cells((n_sequences, length), "A sample")
    check_cells((n_states, n_states + n_symbols), "The truth")
    rng = as_generator(random_state)
    start = rng.dirichlet(np.ones(n_states))
    moves, emissions = (
        rng.dirichlet(np.full(size, concentration), n_states) for size in (n_states, n_symbols)
    )
    transitions = stickiness * np.eye(n_states) + (1 - stickiness) * moves
    bounds = np.arange(n_sequences + 1) * length
    symbols, states = draw_steps(start, transitions, emissions, bounds, rng)
    return PlantedSequences(
        cut(symbols, bounds), cut(states, bounds), start, transitions, emissions
    )


def draw_steps(
    start: np.ndarray,
    transitions: np.ndarray,
    emissions: np.ndarray,
    bounds: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The symbols and states of sequences laid end to end. `emissions` has a row for each state."""
    cumulative = np.ascontiguousarray(np.vstack([transitions, start]).cumsum(axis=1))
    symbols, states = np.empty((2, bounds[-1]), np.int64)
    walk(cumulative / cumulative[:, -1:], bounds, rng.random(len(states)), states)
    sizes = zip(emissions, np.bincount(states, minlength=len(start)), strict=True)
    drawn = [rng.choice(len(row), size, p=row) for row, size in sizes]
    symbols[states.argsort(kind="stable")] = np.concatenate(drawn)
    return symbols, states


def cut(steps: np.ndarray, bounds: np.ndarray) -> list[np.ndarray]:
    """A view for each sequence."""
    return [steps[first:end] for first, end in pairwise(bounds.tolist())]
