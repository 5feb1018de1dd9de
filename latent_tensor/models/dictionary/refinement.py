"""Alternate sparse coding and least squares (Agarwal et al. 2014), on growing batches.

Alternation alone ends with some atoms that serve for two, and others that serve for none. So it
first runs with spare atoms, from the samples that are fitted worst, and keeps the most useful.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from latent_tensor.decompose.symmetric.deflation import dots, unit
from latent_tensor.models.dictionary.batches import Batches, Coded, widened

MAX_STEPS = 400
_FIRST_USES, _LEAST_BATCH = 24, 256  # of an average atom in the first batch; samples
_GROWTH, _LEAP = 1.05, 3  # of the batch in a step; and once only noise moves the atoms
_TOLERANCE = 2e-3  # a step that gains less than this share of the error is the last
_EXACT = 1e-10  # a share of the samples' squares that is rounding
# The cosine between two steps is near −½ where each only undoes the last batch's noise.
_UNDOING, _DRIFTING = -0.4, -0.25
_MOST_STRIDE, _STRIDE_STEP = 1.8, 0.2
_ROUND_STEPS, _MAX_ROUNDS, _PATIENCE = 2, 20, 2
_TWINS = 0.9  # a cosine
_FALLING = 0.95  # of the least error so far
_STRAGGLER = 10  # an atom that gains this many times the average is still on its way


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
    tick: Callable[[], object]
    heading: np.ndarray
    stride: float = 1.0
    n_steps: int = 0

    def advance(self) -> tuple[Coded, np.ndarray, bool]:
        """Take a step. Returns the sums, the error that each atom saves, and if it was noise."""
        coded = self.batches.code(self.size, self.atoms)
        step = coded.step()
        self.atoms = _unit_rows(self.atoms + self.stride * step, self.atoms)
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


def n_spare(n_atoms: int) -> int:
    """Atoms beyond those wanted that the search holds, and that a start may provide."""
    return max(8, n_atoms // 8)


def refine(
    batches: Batches, start: np.ndarray, n_atoms: int, tick: Callable[[], object] = lambda: None
) -> Refined:
    """Improve a start of at least `n_atoms` unit rows, calling `tick` after each step."""
    size, atoms = max(_LEAST_BATCH, _FIRST_USES * n_atoms / batches.n_nonzero), widened(start)
    state = Alternation(batches, atoms, size, tick, np.zeros_like(atoms))
    _search(state, n_atoms)
    while True:
        coded, gains, settled = state.advance()
        gain = max(gains.sum(), gains.max() * n_atoms / _STRAGGLER)
        # Sampling noise lets the atoms gain about n_atoms / n of the error, to no purpose.
        enough = max(_TOLERANCE, 4 * n_atoms / len(batches) * settled)
        done = bool(gain < enough * coded.loss or coded.loss < _EXACT)
        converged = done and len(coded.batch) == len(batches)
        if converged or state.n_steps >= MAX_STEPS:
            return Refined(state.atoms, coded, state.n_steps, converged)
        if settled or done:
            state.size *= _LEAP


def _search(state: Alternation, n_atoms: int) -> None:
    """Let spare atoms compete with the rest, until none wins a place. Leaves `n_atoms`."""
    n_idle, least = 0, np.inf
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        for _ in range(_ROUND_STEPS):
            coded = state.advance()[0]
        cosines = coded.coder.gram[: len(coded.atoms), : len(coded.atoms)]
        ranks = np.argsort(-_worth(coded.energies, cosines), kind="stable")
        kept, dropped = ranks[:n_atoms], ranks[n_atoms:]
        state.atoms, state.heading = state.atoms[kept], state.heading[kept]
        rivals = abs(cosines[kept[kept >= n_atoms]][:, dropped[dropped < n_atoms]])
        novel = (rivals.max(axis=1, initial=0) < _TWINS).any()
        falling, least = coded.loss < _FALLING * least, min(least, coded.loss)
        n_idle = 0 if novel or falling else n_idle + 1
        if n_idle == _PATIENCE or not rounds_left or least < _EXACT:
            return
        spare = _candidates(state.batches, coded, n_spare(n_atoms), trimmed=not falling)
        state.atoms = np.vstack([state.atoms, spare])
        state.heading = np.vstack([state.heading, np.zeros_like(spare)])


def _worth(energies: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    """An atom's energy, which counts for little if two busier ones together could do its work."""
    busier = energies > energies[:, None]
    nearest = (abs(cosines) * busier).argmax(axis=1)
    first, others = (cosines * busier)[range(len(cosines)), nearest], cosines[nearest]
    second = (cosines - first[:, None] * others) ** 2 / (1.001 - others**2) * busier
    spanned = (first**2 + second.max(axis=1)).clip(0, 1)
    return energies * (1 - spanned**2) ** 4  # near 1 for chance overlaps, 0.02 where 80% is spanned


def _candidates(batches: Batches, coded: Coded, n: int, trimmed: bool) -> np.ndarray:
    """Some of the samples that are fitted worst; if `trimmed`, less all but their leading atom.

    Once most atoms are right, that points to a missing one, or to one of two that share a place.
    """
    errors, n_worst = coded.losses / coded.batch.factors**2, min(2 * n, len(coded.batch))
    worst = np.sort(np.argpartition(-errors, n_worst - 1)[:n_worst])
    rows = batches.read(coded.batch[batches.rng.permutation(worst)[:n]])
    if trimmed:
        chosen, values = coded.coder(rows)
        values[range(len(rows)), abs(values).argmax(axis=1)] = 0
        rows -= np.einsum("is,isj->ij", values, coded.atoms[chosen])
    return _unit_rows(rows, coded.atoms[:1])


def _unit_rows(rows: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(unit(rows.T, otherwise.T).T)
