"""Alternate sparse coding and least squares (Agarwal et al. 2014), on growing batches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from latent_tensor.decompose.symmetric.deflation import dots, unit
from latent_tensor.models.dictionary.batches import Batches, Coded

Tick = Callable[[], object]  # called after each step

MAX_STEPS = 400
EXACT = 1e-12  # a share of the samples' squares that is rounding
_GROWTH, _LEAP = 1.05, 3  # of the batch in a step; and once only noise moves the atoms
_TOLERANCE = 3e-3  # a step on all samples that gains less than this share of the error is the last
_MOST_NOISE = 0.02
_STRAGGLER = 10  # an atom that gains this many times the average is still on its way
# The cosine between two steps is near −½ where each only undoes the last batch's noise.
_UNDOING, _DRIFTING = -0.4, -0.25
_MOST_STRIDE, _STRIDE_STEP = 1.8, 0.2


@dataclass
class Alternation:
    """The atoms so far, with the last batch's sums, and how the next step will be taken.

    Attributes:
        size: Of the next batch.
        stride: The multiple of the least-squares step that is taken. The codes will follow the
            atoms, so that step falls short while they drift.
        heading: The last step, weighted by the atoms' use.
    """

    batches: Batches
    atoms: np.ndarray
    size: float
    tick: Tick
    heading: np.ndarray
    stride: float = 1.0
    n_steps: int = 0

    def advance(self) -> tuple[Coded, np.ndarray, bool]:
        """Take a step. Returns the sums, the error that each atom saves, and if it was noise."""
        coded = self.batches.code(self.batches.draw(self.size), self.atoms)
        step = coded.step()
        self.atoms = unit_rows(self.atoms + self.stride * step, self.atoms)
        heading = step * np.sqrt(coded.energies)[:, None]
        lengths = float(np.linalg.norm(heading)) * float(np.linalg.norm(self.heading))
        cosine = float(np.vdot(heading, self.heading)) / (lengths or 1)
        settled = cosine < _UNDOING and self.stride == 1
        if cosine < _UNDOING:
            self.stride = max(1.0, self.stride - 2 * _STRIDE_STEP)
        elif cosine > _DRIFTING:
            self.stride = min(_MOST_STRIDE, self.stride + _STRIDE_STEP)
        self.heading, self.size, self.n_steps = heading, self.size * _GROWTH, self.n_steps + 1
        self.tick()
        return coded, dots(step.T, coded.products[: len(step)].T), settled


@dataclass(frozen=True)
class Refined:
    """Padded unit `atoms`, and the sums from which their last step was taken."""

    atoms: np.ndarray
    coded: Coded
    n_steps: int
    converged: bool


def settle(state: Alternation) -> Refined:
    """Step until a pass over all the samples gains little."""
    n_atoms, batches = len(state.atoms), state.batches
    while True:
        coded, gains, settled = state.advance()
        gain = max(gains.sum(), gains.max() * n_atoms / _STRAGGLER)
        # Sampling noise lets the atoms gain about n_atoms / n of the error, to no purpose.
        enough = max(_TOLERANCE, min(4 * n_atoms / len(batches), _MOST_NOISE) * settled)
        done = bool(gain < enough * coded.loss or coded.loss < EXACT)
        converged = done and len(coded.batch) == len(batches)
        if converged or state.n_steps >= MAX_STEPS:
            return Refined(state.atoms, coded, state.n_steps, converged)
        if settled or done:
            state.size *= _LEAP


def unit_rows(rows: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(unit(rows.T, otherwise.T).T)
