"""The whole refinement: a start, the search, and the last steps on all samples."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from latent_tensor.decompose.symmetric.deflation import unit
from latent_tensor.linalg.whitening import whiten
from latent_tensor.models.dictionary.alternation import Refined, Tick, settle
from latent_tensor.models.dictionary.batches import Batches, widened
from latent_tensor.models.dictionary.search import n_spare, search
from latent_tensor.models.dictionary.start import sampled_atoms
from latent_tensor.moments import moment

Start = Callable[[Batches, int], np.ndarray]  # gives so many unit rows

_DOMINANT = 2.5  # the first eigenvalue over the second
_PROBED_ROWS, _PASSES = 256, 3
_USES = 200  # of an average atom, in the samples that the search beside a shared atom reads


def refine(batches: Batches, start: Start, n_atoms: int, tick: Tick = lambda: None) -> Refined:
    """Learn `n_atoms`; by two searches where one direction is in nearly every sample.

    An offset is such a direction, as is the brightness of a patch, and it needs an atom of its
    own. But the samples may instead lie near a few similar prototypes, as written digits do. The
    moments, which need incoherent atoms, would miss those.
    """
    n_starts = n_atoms + n_spare(n_atoms)
    if batches.n_nonzero == 1 or not _has_dominant_direction(batches):
        return settle(search(batches, start(batches, n_starts), n_atoms, tick))
    state = search(batches, sampled_atoms(batches, n_starts), n_atoms, tick)
    beside = _beside_shared_atom(batches, start, n_atoms - 1, tick)
    batch = batches.draw(2 * state.size)
    if batches.code(batch, beside).loss < batches.code(batch, state.atoms).loss:
        state = replace(state, atoms=beside, heading=np.zeros_like(beside), stride=1.0)
    return settle(state)


def _has_dominant_direction(batches: Batches) -> bool:
    second = moment(batches.sample(_PROBED_ROWS), 2, n_jobs=1)
    values = whiten(second, 1, batches.rng, n_passes=_PASSES).spectrum
    return len(values) > 1 and bool(values[0] > _DOMINANT * values[1] > 1e-14 * values[0])


def _beside_shared_atom(batches: Batches, start: Start, n_atoms: int, tick: Tick) -> np.ndarray:
    """The leading direction, and `n_atoms` for what it leaves."""
    samples = batches.sample(max(_USES * n_atoms / (batches.n_nonzero - 1), _PROBED_ROWS))
    second = moment(samples, 2, n_jobs=batches.device.workers.n_threads)
    shared = unit(whiten(second, 1, batches.rng, n_passes=_PASSES).inverse)
    rest = samples - (samples @ shared) @ shared.T
    others = Batches(rest, batches.n_nonzero - 1, batches.rng, batches.device)
    found = search(others, start(others, n_atoms + n_spare(n_atoms)), n_atoms, tick)
    return np.vstack([widened(shared.T), found.atoms])
