"""Alternation with spare atoms, of which the most useful stay.

Alone it ends with some atoms that serve for two, and others that serve for none.
"""

import numpy as np

from latent_tensor.models.dictionary.alternation import EXACT, Alternation, Tick, unit_rows
from latent_tensor.models.dictionary.batches import Batches, Coded, widened

_FIRST_USES, _LEAST_BATCH = 24, 256  # of an average atom in the first batch; samples
_ROUND_STEPS, _MAX_ROUNDS, _PATIENCE = 2, 12, 2
_TWINS = 0.9  # a cosine: a newcomer this near to the atom that it ousts is no news
_FALLING = 0.95  # of the least error so far


def n_spare(n_atoms: int) -> int:
    """Atoms beyond those wanted that the search holds, and that a start may provide."""
    return max(8, n_atoms // 8)


def search(batches: Batches, start: np.ndarray, n_atoms: int, tick: Tick) -> Alternation:
    """From at least `n_atoms` unit rows, let spare ones compete until none wins a place."""
    size, atoms = max(_LEAST_BATCH, _FIRST_USES * n_atoms / batches.n_nonzero), widened(start)
    state = Alternation(batches, atoms, size, tick, np.zeros_like(atoms))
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
        if n_idle == _PATIENCE or not rounds_left or least < EXACT:
            break
        spare = _candidates(batches, coded, n_spare(n_atoms), trimmed=not falling)
        state.atoms = np.vstack([state.atoms, spare])
        state.heading = np.vstack([state.heading, np.zeros_like(spare)])
    return state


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
    return unit_rows(rows, coded.atoms[:1])
