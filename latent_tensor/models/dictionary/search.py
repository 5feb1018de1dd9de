"""Alternation with spare atoms, of which the most useful stay.

Alone it ends with some atoms that serve for two, and others that serve for none.
"""

import math
from collections.abc import Sequence

import numpy as np

from latent_tensor.models.dictionary.alternation import EXACT, Alternation, Tick, unit_rows
from latent_tensor.models.dictionary.batches import Batches, Coded, widened

Schedule = Sequence[tuple[int, int]]  # divisors of n_nonzero for each round's steps; the last stays

# A non-zero to spare would mend a blend of two atoms in every sample, so nothing would part them.
LEAN: Schedule = (3, 3), (3, 2), (2, 1)
FULL: Schedule = ((1, 1),)
MAX_ROUNDS = 40
_FIRST_USES, _LEAST_BATCH = 24, 256  # of an average atom in the first batch; samples
_PATIENCE = 4  # rounds without a newcomer, where one counts twice if the error did not fall
_STALL = 4  # rounds in which it did not fall, with newcomers or not
_FALLING = 0.96  # of the error at its last fall
_TWINS = 0.9  # a cosine: a newcomer this near to the atom that it ousts is no news
_PRIOR = 0.02  # of an atom's energy, which counts as probed and half replaced


def n_spare(n_atoms: int) -> int:
    """Atoms beyond those wanted that the search holds, and that a start may provide."""
    return max(8, n_atoms // 8)


class Search:
    """From at least `n_atoms` unit rows, let spare ones compete until none wins a place."""

    def __init__(
        self, batches: Batches, start: np.ndarray, n_atoms: int, tick: Tick, schedule: Schedule
    ) -> None:
        size, atoms = max(_LEAST_BATCH, _FIRST_USES * n_atoms / batches.n_nonzero), widened(start)
        self.state = Alternation(batches, atoms, size, tick, np.zeros_like(atoms))
        self._n_atoms, self._spare, self._level = n_atoms, atoms[:0], math.inf
        self._schedule = schedule
        self._n_rounds = self._n_idle = self._n_stalled = 0

    def run(self, n_rounds: int = MAX_ROUNDS) -> Alternation:
        """Go on until it ends, or has had `n_rounds` in all."""
        while self._n_rounds < n_rounds and not self._has_ended():
            self._round()
        return self.state

    def _has_ended(self) -> bool:
        return self._n_idle >= _PATIENCE or self._n_stalled == _STALL or self._level < EXACT

    def _round(self) -> None:
        state, batches, n_atoms = self.state, self.state.batches, self._n_atoms
        state.atoms = np.vstack([state.atoms, self._spare])
        state.heading = np.vstack([state.heading, np.zeros_like(self._spare)])
        early = self._n_rounds < len(self._schedule) - 1
        for divisor in self._schedule[self._n_rounds if early else -1]:
            coded = state.advance(math.ceil(batches.n_nonzero / divisor))[0]
        cosines = coded.coder.gram[: len(coded.atoms), : len(coded.atoms)]
        worth = coded.energies * _distinctness(coded.energies, cosines)
        if not early:
            worth *= _need(batches, coded, cosines)
        ranks = np.argsort(-worth, kind="stable")
        kept, dropped = ranks[:n_atoms], ranks[n_atoms:]
        state.atoms, state.heading = state.atoms[kept], state.heading[kept]
        rivals = abs(cosines[kept[kept >= n_atoms]][:, dropped[dropped < n_atoms]])
        novel = (rivals.max(axis=1, initial=0) < _TWINS).any()
        if falling := early or coded.loss < _FALLING * self._level:
            self._level = coded.loss
        self._n_idle = 0 if novel or early else self._n_idle + (1 if falling else 2)
        self._n_stalled = 0 if falling else self._n_stalled + 1
        self._spare = _candidates(batches, coded, n_spare(n_atoms), trimmed=not early)
        self._n_rounds += 1


def _distinctness(energies: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    """Near 1 for chance overlaps, and 0.05 for an atom of which two busier ones span 80%."""
    busier = energies > energies[:, None]
    nearest = (abs(cosines) * busier).argmax(axis=1)
    first, others = (cosines * busier)[range(len(cosines)), nearest], cosines[nearest]
    second = (cosines - first[:, None] * others) ** 2 / (1.001 - others**2) * busier
    spanned = (first**2 + second.max(axis=1)).clip(0, 1)
    return (1 - spanned**2) ** 3


def _need(batches: Batches, coded: Coded, cosines: np.ndarray) -> np.ndarray:
    """The share of each atom's energy that is lost when samples are coded without it.

    Each sample does without one: that of which it holds the greatest share.
    """
    energies, rows = coded.energies + 1e-20, np.arange(len(coded.batch))
    probed = (coded.values**2 / energies[coded.chosen]).argmax(axis=1)
    banned, squares = coded.chosen[rows, probed], coded.values[rows, probed] ** 2
    costs = (batches.code(coded.batch, coded.coder, banned).losses - coded.losses).clip(
        -squares, squares
    )
    lost, held = (np.bincount(banned, each, len(energies)) for each in (costs, squares))
    # Twins stand in for one another, and the busier has to stay.
    covered = (np.square(cosines**2) * (energies < energies[:, None])).max(axis=1)
    return (lost + _PRIOR / 2 * energies) / (held + _PRIOR * energies) + covered


def _candidates(batches: Batches, coded: Coded, n: int, trimmed: bool) -> np.ndarray:
    """Some of the samples that are fitted worst; if `trimmed`, less all but their leading atom.

    Once most atoms are right, that points to a missing one, or to one of two that share a place.
    """
    errors, n_worst = coded.losses / coded.batch.weights, min(2 * n, len(coded.batch))
    worst = np.sort(np.argpartition(-errors, n_worst - 1)[:n_worst])
    picked = batches.rng.permutation(worst)[:n]
    rows = batches.read(coded.batch[picked])
    if trimmed:
        values = coded.values[picked]
        values[range(len(rows)), abs(values).argmax(axis=1)] = 0
        rows -= np.einsum("is,isj->ij", values, coded.atoms[coded.chosen[picked]])
    return unit_rows(rows, coded.atoms[:1])
