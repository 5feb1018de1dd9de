"""The conditions for learning a dictionary, and a note for each that the samples fail."""

from collections.abc import Iterator

import numpy as np

from latent_tensor.decompose.symmetric.deflation import dots, unit
from latent_tensor.models.dictionary.alternation import MAX_STEPS, Refined
from latent_tensor.models.dictionary.batches import Batches
from latent_tensor.models.dictionary.start import whitened_moment

_LEAST_USES = 10  # of an average atom
_POOR_FIT, _HEAVY_TAILS = 0.25, 0.3  # a share of the squares; a fourth cumulant at variance one
_CHECKED_ROWS = 2000
_NEARLY_EXACT, _ROUNDING = 1e-4, 1e-6  # of the squares; of the largest singular value


def failed_conditions(batches: Batches, found: Refined) -> Iterator[str]:
    n_atoms, n_nonzero, error = len(found.atoms), batches.n_nonzero, found.coded.loss
    if len(batches) * n_nonzero < _LEAST_USES * n_atoms:
        yield (
            f"There are too few samples ({len(batches):,}) for {n_atoms:,} atoms: each is used "
            f"about {len(batches) * n_nonzero / n_atoms:.1f} times, and may only copy a sample. "
            "Use more samples or fewer atoms."
        )
    elif error < _NEARLY_EXACT and (rank := _rank(batches)) <= min(n_nonzero, n_atoms - 1):
        yield (
            f"The samples have rank {rank}, no more than n_nonzero, so almost any atoms fit them "
            "exactly. Lower n_nonzero."
        )
    elif looks_like_noise(batches, found):
        yield (
            f"The samples do not look sparse: the atoms leave {error:.0%} of their squares, and "
            "the fourth cumulant along them is near a Gaussian's. Other atoms would do as well."
        )
    if n_unused := int((found.coded.energies == 0).sum()):
        yield f"No sample uses the last {n_unused:,} of the atoms. Lower n_atoms."
    if not found.converged:
        yield f"The atoms still moved after {MAX_STEPS} steps. Try fewer atoms or non-zeros."


def looks_like_noise(batches: Batches, found: Refined) -> bool:
    """Whether the atoms fit poorly, and the samples are near Gaussian along them."""
    atoms = found.atoms[:, : batches.samples.shape[1]]
    return found.coded.loss > _POOR_FIT and _tails(batches, atoms) < _HEAVY_TAILS


def _rank(batches: Batches) -> int:
    samples = batches.sample(_CHECKED_ROWS)
    return int(np.linalg.matrix_rank(samples.astype(float), rtol=_ROUNDING))


def _tails(batches: Batches, atoms: np.ndarray) -> float:
    """The mean fourth cumulant of the whitened samples' directions, along the atoms."""
    samples = batches.sample(_CHECKED_ROWS)
    tensor, whitening, _ = whitened_moment(samples, atoms.shape[1], batches)
    vectors = unit(whitening.matrix.T @ atoms.T)
    return float(dots(tensor.on_sphere().along(vectors), vectors).mean())
