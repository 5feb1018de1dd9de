"""The numbers and the names of a POMDP with S states, A actions and O observations."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from latent_tensor.kernels.runtime import read_only

ROUNDING = 5e-3  # how far from 1 a row may sum: people write 0.333
MAX_CELLS = 2**27  # of the transitions, or of the observations: 1 GiB
_EXACT = 1e-12  # rows this near 1 are left alone, so that a written file reads back the same


class Payoffs(NamedTuple):
    """Action a from s to t, seeing o, pays `values[rows[a, s, t], o]`. Equal rows are shared."""

    rows: np.ndarray
    values: np.ndarray

    def means(self, transitions: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """The expected reward of each action in each state."""
        means = np.empty(transitions.shape[:2])
        for a, s in np.ndindex(means.shape):
            reached = np.flatnonzero(transitions[a, s])
            paid = observations[a, reached] * self.values[self.rows[a, s, reached]]
            means[a, s] = (transitions[a, s, reached] * paid.sum(axis=1)).sum()
        return means


@dataclass(frozen=True, eq=False, repr=False)
class Tables:
    """A POMDP, in read-only copies of the arrays given.

    Attributes:
        start: (S,), P(first state).
        transitions: (A, S, S), P(state reached | action, state).
        observations: (A, S, O), P(observation | action, state reached).
        rewards: (A, S), the expected reward of an action in the state where it is taken.
        noise: The standard deviation of Gaussian noise on simulated rewards.
        payoffs: The rewards paid, if they depend on the state reached or on the observation.
    """

    start: np.ndarray
    transitions: np.ndarray
    observations: np.ndarray
    rewards: np.ndarray
    noise: float = 0.0
    payoffs: Payoffs | None = None

    def __post_init__(self) -> None:
        names = "start", "transitions", "observations", "rewards"
        for name in names:
            copy = np.array(getattr(self, name), float, order="C")
            object.__setattr__(self, name, read_only(copy))
        shapes = [getattr(self, name).shape for name in names]
        a, s, o = shapes[2] if len(shapes[2]) == 3 else (0, 0, 0)
        if shapes != [(s,), (a, s, s), (a, s, o), (a, s)] or min(a, s, o) == 0:
            raise ValueError(
                "With S states, A actions and O observations, start, transitions, observations and "
                f"rewards need the shapes (S,), (A, S, S), (A, S, O) and (A, S), not {shapes}."
            )

    @property
    def n_states(self) -> int:
        return self.observations.shape[1]

    @property
    def n_actions(self) -> int:
        return self.observations.shape[0]

    @property
    def n_observations(self) -> int:
        return self.observations.shape[2]

    @property
    def dynamics(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The probabilities, as the kernels take them."""
        return read_only(self.start), read_only(self.transitions), read_only(self.observations)

    def checked(self) -> Self:
        """The same with rows that sum to 1, or an error that names a row far from it."""
        if not (np.isfinite(self.rewards).all() and 0 <= self.noise < np.inf):
            raise ValueError("The rewards must be finite, and their noise from 0 up.")
        if self.payoffs is not None:
            rows, values = self.payoffs
            fits = rows.shape == self.transitions.shape and rows.dtype.kind == "i"
            if not (fits and values.shape[1:] == (self.n_observations,)):
                raise ValueError("The payoffs disagree with the tables in shape.")
            if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
                raise ValueError("The payoffs must be finite numbers.")
            if not 0 <= rows.min() <= rows.max() < len(values):
                raise ValueError("The payoffs name rows that they lack.")
        return replace(
            self,
            start=as_distributions(self.start, "start"),
            transitions=as_distributions(self.transitions, "transitions"),
            observations=as_distributions(self.observations, "observations"),
        )

    def paid(self, actions: Any, states: Any, reached: Any, observations: Any) -> Any:
        """The rewards of steps given by their codes, before noise."""
        if self.payoffs is None:
            return self.rewards[actions, states]
        return self.payoffs.values[self.payoffs.rows[actions, states, reached], observations]

    def __repr__(self) -> str:
        a, s, o = self.observations.shape
        return f"<Tables: {s} states, {a} actions, {o} observations>"


class Labels(NamedTuple):
    """What the codes stand for."""

    states: pd.Index
    actions: pd.Index
    observations: pd.Index

    @classmethod
    def of(
        cls, tables: Tables, states: Any = None, actions: Any = None, observations: Any = None
    ) -> Self:
        """Check the labels given, and number the rest from 0."""
        sizes = tables.n_states, tables.n_actions, tables.n_observations
        indexes = []
        for kind, n, given in zip(cls._fields, sizes, (states, actions, observations), strict=True):
            index = pd.RangeIndex(n) if given is None else pd.Index(given, tupleize_cols=False)
            if len(index) != n or not index.is_unique:
                raise ValueError(f"{kind} must be {n} different labels.")
            indexes.append(index.rename(kind.removesuffix("s")))
        return cls(*indexes)


def improper_row(table: np.ndarray) -> tuple[int, ...] | None:
    """The position of the first row that is no distribution, even allowing for rounding."""
    with np.errstate(all="ignore"):
        proper = (table >= 0).all(axis=-1) & (np.abs(table.sum(axis=-1) - 1) <= ROUNDING)
    return None if proper.all() else tuple(np.argwhere(~proper)[0].tolist())


def as_distributions(table: np.ndarray, name: str) -> np.ndarray:
    """A copy whose last axis sums to 1."""
    if (row := improper_row(table)) is not None:
        raise ValueError(
            f"{name}{list(row) or ''} must hold probabilities that sum to 1. Its least is "
            f"{table[row].min():g}, and its sum {sum(table[row].tolist()):g}."
        )
    sums = table.sum(axis=-1, keepdims=True)
    return table / np.where(np.abs(sums - 1) > _EXACT, sums, 1)


def check_sizes(n_states: int, n_actions: int, n_observations: int) -> None:
    """Refuse tables past the limit, before they are allocated."""
    if n_actions * n_states * max(n_states, n_observations) > MAX_CELLS:
        raise ValueError(
            f"{n_states:,} states, {n_actions:,} actions and {n_observations:,} observations need "
            f"a table past the limit of {MAX_CELLS:,} numbers."
        )
