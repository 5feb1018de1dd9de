"""Atoms from the fourth moment (Anandkumar, Ge and Janzamin 2015).

It serves codes of either sign, and its terms disturb one another far less than the third's do
when there are more atoms than dimensions.
"""

import math

import numpy as np

from latent_tensor.decompose.symmetric.deflation import Remainder, dots, unit
from latent_tensor.decompose.symmetric.exchange import complete
from latent_tensor.linalg.whitening import Whitening, whiten
from latent_tensor.models.dictionary.batches import Batches
from latent_tensor.moments import cumulant
from latent_tensor.moments.atoms import AtomMoment

_USES = 40  # of an average atom, in the samples that a rough start reads
_STARTS, _POWER_STEPS = 1.7, 2  # starts for each atom
_SAME_CLUSTER = 0.8  # a cosine
_WHITENING_PASSES, _FAINT = 3, 1e-9  # a smaller share of the largest variance is rounding
# Without the tensor's norm, the joint fit's tolerance counts in units of 10⁻⁸ of it.
_JOINT_STEPS, _JOINT_TOLERANCE = 12, 1e3


def rough_atoms(batches: Batches, n_atoms: int) -> np.ndarray:
    """(n_atoms, features): power steps on a subsample, each from another sample, then clusters."""
    n_starts, n_rows = math.ceil(_STARTS * n_atoms), _USES * n_atoms / batches.n_nonzero
    samples = batches.sample(max(n_rows, 256))
    if not (samples != samples[0]).any():
        return _filled(samples[:1], n_atoms, batches.rng)
    tensor, whitening, constant = whitened_moment(samples, n_atoms, batches)
    vectors = _cluster_heads(tensor, _starts(batches, samples, whitening, n_starts))
    return _filled(np.vstack([constant, whitening.undo(vectors).T]), n_atoms, batches.rng)


def sampled_atoms(batches: Batches, n_atoms: int) -> np.ndarray:
    """Samples as atoms."""
    return _filled(batches.sample(n_atoms), n_atoms, batches.rng)


def moment_atoms(batches: Batches, n_atoms: int) -> np.ndarray:
    """The consistent estimate: the rough atoms, fitted jointly to the moment of all samples."""
    samples, rough = batches.sample(len(batches)), rough_atoms(batches, n_atoms)
    if not (samples != samples[0]).any():
        return rough
    tensor, whitening, constant = whitened_moment(samples, n_atoms, batches)
    start = whitening.matrix.T @ rough[len(constant) :].T
    if not start.size:
        return rough
    whole = Remainder(tensor, 1.0, math.nan, np.zeros(0), start[:, :0])
    fit = complete(whole, start, start.shape[1], _JOINT_STEPS, _JOINT_TOLERANCE, batches.rng)
    return _filled(np.vstack([constant, whitening.undo(fit.vectors).T]), n_atoms, batches.rng)


def whitened_moment(
    samples: np.ndarray, n_atoms: int, batches: Batches
) -> tuple[AtomMoment, Whitening, np.ndarray]:
    """The corrected moment, its whitening, and the mean as a row if it needs an atom of its own."""
    second = cumulant(samples, 2, n_jobs=batches.device.workers.n_threads)
    rank, mean = min(n_atoms, samples.shape[1]), second.means[0]
    whitening = whiten(second, rank, batches.rng, n_passes=_WHITENING_PASSES)
    kept = whitening.spectrum[: whitening.rank] > _FAINT * whitening.spectrum[0]
    whitening = Whitening(whitening.matrix[:, kept], whitening.inverse[:, kept], whitening.spectrum)
    # Codes of one sign give a mean too, but none so long beside the spread.
    constant = bool(mean @ mean > whitening.spectrum.sum())
    rivalry = (n_atoms / batches.n_nonzero - 1) / max(n_atoms - 1, 1)
    white = (samples - mean) @ whitening.matrix
    tensor = AtomMoment.of(white, mean @ whitening.matrix * (not constant), rivalry, batches.device)
    return tensor, whitening, mean[None][: int(constant)]


def _starts(batches: Batches, read: np.ndarray, whitening: Whitening, n: int) -> np.ndarray:
    """Fresh samples, as one in the moment draws the steps to itself. In long ones an atom leads."""
    starts = whitening.matrix.T @ (batches.sample(2 * n) - read.mean(axis=0)).T
    return unit(starts[:, np.argsort(-dots(starts, starts), kind="stable")[:n]])


def _cluster_heads(tensor: AtomMoment, vectors: np.ndarray) -> np.ndarray:
    """The ends of the power steps: the heaviest of each cluster, then the others, far to near."""
    tensor = tensor.on_sphere()
    for _ in range(_POWER_STEPS):
        images = tensor.along(vectors)
        weights, vectors = dots(images, vectors), unit(images, vectors)
    vectors = vectors[:, np.argsort(-weights, kind="stable")].astype(np.float32)
    nearest = np.tril(abs(vectors.T.copy() @ vectors), -1).max(axis=1)
    return vectors[:, np.argsort(nearest.clip(_SAME_CLUSTER), kind="stable")]


def _filled(atoms: np.ndarray, n_atoms: int, rng: np.random.Generator) -> np.ndarray:
    """The first `n_atoms` rows at length one, with random ones if there are too few."""
    atoms = atoms[atoms.any(axis=1)][:n_atoms]
    spare = rng.standard_normal((n_atoms - len(atoms), atoms.shape[1]))
    return unit(np.vstack([atoms, spare]).T).T
