"""Alternate sparse coding and least squares (Agarwal et al. 2014), on growing batches."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from latent_tensor.decompose.symmetric.deflation import dots, unit
from latent_tensor.models.dictionary.batches import Batches, Coded
from latent_tensor.models.dictionary.coding import Coder

Tick = Callable[[], object]  # called after each step

MAX_STEPS = 400
EXACT = 1e-12  # a share of the samples' squares that is rounding
_GROWTH, _LEAP = 1.05, 3  # of the batch in a step; and once only noise moves the atoms
_STAGE, _TOLERANCE = 5, 0.012  # steps, and the share of the error that two stages must save
_LEAST_JUDGES = 2048
_NOISE = 0.003, 0.02  # bounds on the share of the error that a last step may save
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

    def advance(self, n_nonzero: int) -> tuple[Coded, np.ndarray, bool]:
        """Take a step. Returns the sums, the error that each atom saves, and if it was noise."""
        coded = self.batches.code(self.batches.draw(self.size), Coder(self.atoms, n_nonzero))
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
        self.heading, self.size, self.n_steps = (
            heading,
            min(self.size * _GROWTH, len(self.batches)),
            self.n_steps + 1,
        )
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
    """Step until only noise moves the atoms, or stages gain little. The last step reads all.

    On real data the atoms never rest, as samples keep changing them for others that are as good.
    There the mean of a stage is judged on a fixed batch, and the last such mean is kept.
    """
    n_atoms, batches = len(state.atoms), state.batches
    judges, stage = batches.draw(max(state.size, _LEAST_JUDGES)), []
    losses = [math.inf, math.inf]
    while state.n_steps < MAX_STEPS:
        coded, gains, settled = state.advance(batches.n_nonzero)
        lagging = gains.max() * n_atoms > _STRAGGLER * gains.sum()
        gain = max(gains.sum(), gains.max() * n_atoms / _STRAGGLER)
        # Sampling noise lets the atoms gain about n_atoms / n of the error, to no purpose.
        noise = np.clip(4 * n_atoms / len(batches) * settled, *_NOISE)
        done = gain < noise * coded.loss or coded.loss < EXACT
        if done and len(coded.batch) == len(batches):
            return Refined(state.atoms, coded, state.n_steps, True)
        if settled or done:
            state.size *= _LEAP
        stage.append(state.atoms)
        if len(stage) == _STAGE:
            mean, stage = unit_rows(np.mean(stage, axis=0), state.atoms), []
            losses.append(batches.code(judges, Coder(mean, batches.n_nonzero)).loss)
            if losses[-1] > losses[-3] * (1 - _TOLERANCE / (_STRAGGLER if lagging else 1)):
                state.atoms = mean
                break
    state.size, state.stride, converged = len(batches), 1.0, state.n_steps < MAX_STEPS
    coded = state.advance(batches.n_nonzero)[0]
    return Refined(state.atoms, coded, state.n_steps, converged)


def unit_rows(rows: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(unit(rows.T, otherwise.T).T)
