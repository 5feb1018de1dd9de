"""The sparse coding estimator."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from latent_tensor.decompose.symmetric.deflation import unit
from latent_tensor.decompose.symmetric.fit import MAX_RANK
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.models.base import MomentModel
from latent_tensor.models.dictionary.alternation import Refined
from latent_tensor.models.dictionary.batches import Batches, Coded, widened
from latent_tensor.models.dictionary.coding import Coder, encode
from latent_tensor.models.dictionary.conditions import failed_conditions, looks_like_noise
from latent_tensor.models.dictionary.refinement import refine
from latent_tensor.models.dictionary.start import moment_atoms, rough_atoms
from latent_tensor.models.progress import progress_bar
from latent_tensor.tensors.format import check_cells, frobenius

_ONE_SIDED = 0.5  # Σ h|h| / Σ h², for codes that clearly have a sign


class SparseCoding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MomentModel):
    """Learn atoms such that each sample is nearly a weighted sum of a few: X ≈ codes @ atoms.

    The fourth cumulant gives a start, and alternating sparse coding and least squares refines it.

    Args:
        n_atoms: How many atoms. There may be more than features.
        n_nonzero: The most that one sample uses.
        refine: Whether to go on from the moments.
        n_jobs: Threads. The result is the same for any number.
        random_state: The seed of the starts and the batches.
        progress: Whether to show a bar. By default a slow fit on a terminal does.

    Attributes:
        components_: The atoms, (n_atoms, features): rows of length one, the most used first.
        n_iter_: Steps of the refinement, most of them on a part of the samples.
        converged_: Whether it ended by itself.
        notes_: The warnings of the fit.
    """

    _SAVED: ClassVar = {"components_": "kd", "n_iter_": None, "converged_": None}

    def __init__(
        self,
        n_atoms: int,
        n_nonzero: int,
        *,
        refine: bool = True,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        progress: bool | None = None,
    ) -> None:
        self.n_atoms = n_atoms
        self.n_nonzero = n_nonzero
        self.refine = refine
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: None = None) -> Self:
        """Learn the atoms from (samples, features)."""
        n_atoms = as_count(self.n_atoms, "n_atoms", most=MAX_RANK)
        n_nonzero, refining = self._sparsity(n_atoms), self._flag("refine")
        rng = as_generator(self.random_state)
        with self._all_or_nothing(), open_cpu(self.n_jobs) as device:
            samples = self._read(X, fitting=True)
            check_cells((16 * n_atoms, samples.shape[1]), "The work space")
            read = partial(Batches, samples, min(n_nonzero, samples.shape[1]), rng, device)
            found = self._learn(batches := read(), n_atoms, refining)
            if batches.is_mostly_wild and looks_like_noise(batches, found):
                # The few long samples were no outliers: they were the signal.
                found = self._learn(batches := read(wild_share=0), n_atoms, refining)
            atoms = _in_order(found.atoms[:, : samples.shape[1]], found.coded)
            notes = list(failed_conditions(batches, found))
        self.components_, self.n_iter_, self.converged_ = atoms, found.n_steps, found.converged
        return self._tell(notes)

    def transform(self, X: Any) -> np.ndarray:
        """The codes, (samples, n_atoms), with at most `n_nonzero` in a row."""
        samples = self._read(X)
        check_cells((len(samples), len(self.components_)), "Use sparse_transform: a dense array")
        return self._encode(samples).toarray()

    def sparse_transform(self, X: Any) -> sparse.csr_array:
        """The codes as a sparse array, which takes less time and memory."""
        return self._encode(self._read(X))

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The samples that dense or sparse codes stand for."""
        check_is_fitted(self)
        codes = check_array(X, accept_sparse=True, dtype=[np.float64, np.float32])
        if codes.shape[1] != len(self.components_):
            raise ValueError(
                f"Codes need a column for each of the {len(self.components_)} atoms, "
                f"not {codes.shape[1]}."
            )
        return codes @ self.components_.astype(codes.dtype)

    def score(self, X: Any, y: None = None) -> float:
        """The share of the samples' sum of squares that their codes explain."""
        samples = self._read(X)
        residuals = self._encode(samples) @ self.components_ - samples
        return 1 - (frobenius(residuals) / (frobenius(samples.astype(float)) or 1)) ** 2

    def _learn(self, batches: Batches, n_atoms: int, refining: bool) -> Refined:
        if refining:
            with progress_bar("Refining atoms", self.progress) as bar:
                return refine(batches, rough_atoms, n_atoms, bar.update)
        atoms = widened(moment_atoms(batches, n_atoms))
        coded = batches.code(batches.draw(len(batches)), Coder(atoms, batches.n_nonzero))
        return Refined(atoms, coded, 0, True)

    def _encode(self, samples: np.ndarray) -> sparse.csr_array:
        n_nonzero = min(self._sparsity(len(self.components_)), samples.shape[1])
        with open_cpu(self.n_jobs) as device:
            codes = encode(samples, self.components_, n_nonzero, device)
        return codes.astype(samples.dtype, copy=False)

    def _sparsity(self, n_atoms: int) -> int:
        if (n_nonzero := as_count(self.n_nonzero, "n_nonzero")) > n_atoms:
            raise ValueError(
                f"n_nonzero={n_nonzero} is more than n_atoms={n_atoms}, and a sample uses each "
                "atom at most once. Lower n_nonzero or raise n_atoms."
            )
        return n_nonzero

    def _check_loaded(self) -> None:
        lengths = np.linalg.norm(self.components_, axis=1)
        if not 0 < len(lengths) <= MAX_RANK or not np.allclose(lengths, 1):
            raise ValueError("its atoms are too many, or not of length one")

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _in_order(atoms: np.ndarray, coded: Coded) -> np.ndarray:
    """By falling energy. Codes of one sign are positive; otherwise the largest entry is."""
    atoms = unit(atoms.T.astype(float)).T
    largest = atoms[range(len(atoms)), abs(atoms).argmax(axis=1)]
    signs = np.where(abs(coded.leanings) > _ONE_SIDED * coded.energies, coded.leanings, largest)
    return (atoms * np.sign(signs)[:, None])[np.argsort(-coded.energies, kind="stable")]
