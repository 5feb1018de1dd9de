"""The whole refinement: a start, the search, and the last steps on all samples."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from latent_tensor.decompose.symmetric.deflation import unit
from latent_tensor.linalg.whitening import whiten
from latent_tensor.models.dictionary.alternation import Alternation, Refined, Tick, settle
from latent_tensor.models.dictionary.batches import Batches, widened
from latent_tensor.models.dictionary.coding import Coder
from latent_tensor.models.dictionary.search import FULL, LEAN, MAX_ROUNDS, Search, n_spare
from latent_tensor.models.dictionary.start import sampled_atoms
from latent_tensor.moments import moment

Start = Callable[[Batches, int], np.ndarray]  # gives so many unit rows

_DOMINANT = 2.5  # the first eigenvalue over the second
_PROBED_ROWS, _PASSES = 256, 3
_USES = 200  # of an average atom, in the samples that the search beside a shared atom reads
_TRIAL_ROUNDS = 3
_FALL, _LEAST_FALL = 0.25, 0.05  # from a plateau: shares of the error, and of the samples' squares


def refine(batches: Batches, start: Start, n_atoms: int, tick: Tick = lambda: None) -> Refined:
    """Search and settle; and again if the search ended on a plateau, which the settling left."""
    state = _searched(batches, start, n_atoms, tick)
    before, found = _losses(batches, state.size, state.atoms)[0], settle(state)
    if before - found.coded.loss < max(_LEAST_FALL, _FALL * before):
        return found
    again = settle(Search(batches, found.atoms, n_atoms, tick, FULL).run())
    best = min(found, again, key=lambda each: each.coded.loss)
    return replace(best, n_steps=found.n_steps + again.n_steps)


def _searched(batches: Batches, start: Start, n_atoms: int, tick: Tick) -> Alternation:
    """One search; or the better of two where one direction is in nearly every sample.

    An offset is such a direction, as is the brightness of a patch, and it needs an atom of its
    own. But the samples may instead lie near a few similar prototypes, as written digits do. The
    moments, which need incoherent atoms, would miss those.
    """

    def search(among: Batches, start: Start, n_atoms: int) -> Search:
        return Search(among, start(among, n_atoms + n_spare(n_atoms)), n_atoms, tick, LEAN)

    if batches.n_nonzero == 1 or (direction := _dominant_direction(batches)) is None:
        return search(batches, start, n_atoms).run()
    shared, others = _set_aside(batches, direction, n_atoms)
    plain, beside = search(batches, sampled_atoms, n_atoms), search(others, start, n_atoms - 1)
    # Setting aside gains early, so a search that is behind in spite of it can be given up.
    for n_rounds in _TRIAL_ROUNDS, MAX_ROUNDS:
        state, atoms = plain.run(n_rounds), np.vstack([shared, beside.run(n_rounds).atoms])
        plain_loss, beside_loss = _losses(batches, 2 * state.size, state.atoms, atoms)
        if plain_loss <= beside_loss:
            return plain.run()
    return replace(state, atoms=atoms, heading=np.zeros_like(atoms), stride=1.0)


def _losses(batches: Batches, size: float, *dictionaries: np.ndarray) -> list[float]:
    batch = batches.draw(size)
    return [batches.code(batch, Coder(atoms, batches.n_nonzero)).loss for atoms in dictionaries]


def _dominant_direction(batches: Batches) -> np.ndarray | None:
    second = moment(batches.sample(_PROBED_ROWS), 2, n_jobs=1)
    leading = whiten(second, 1, batches.rng, n_passes=_PASSES)
    values = leading.spectrum
    dominates = len(values) > 1 and values[0] > _DOMINANT * values[1] > 1e-14 * values[0]
    return unit(leading.inverse) if dominates else None


def _set_aside(batches: Batches, direction: np.ndarray, n_atoms: int) -> tuple[np.ndarray, Batches]:
    """The direction as a padded atom, made exact on more samples; and what it leaves of those."""
    samples = batches.sample(max(_USES * n_atoms / (batches.n_nonzero - 1), _PROBED_ROWS))
    for _ in range(_PASSES):
        direction = unit(samples.T @ (samples @ direction))
    samples -= (samples @ direction) * direction.T
    others = Batches(samples, batches.n_nonzero - 1, batches.rng, batches.device)
    return widened(direction.T), others
