"""Samples that are sparse sums of random atoms."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors.format import check_cells

_BLOCK = 2**20  # random keys drawn at a time


@dataclass(frozen=True, repr=False)
class PlantedSparseCodes:
    """Samples, and the truth behind them: data = codes @ atoms + noise.

    Attributes:
        data: (samples, features).
        atoms: (atoms, features), rows of length one.
        codes: (samples, atoms).
    """

    data: np.ndarray
    atoms: np.ndarray
    codes: sparse.csr_array

    def __repr__(self) -> str:
        return f"<PlantedSparseCodes: {len(self.atoms)} atoms, data of shape {self.data.shape}>"


def make_sparse_codes(
    n_samples: int = 10_000,
    n_features: int = 32,
    n_atoms: int = 64,
    n_nonzero: int = 3,
    *,
    skewed: bool = False,
    noise: float = 0.0,
    zipf: float = 0.0,
    random_state: int | np.random.Generator | None = 0,
) -> PlantedSparseCodes:
    """Draw sums of `n_nonzero` different atoms, which do not depend on how many are drawn.

    Args:
        skewed: Whether the codes are the sizes of standard normal numbers, without their signs.
        noise: The root mean square of added Gaussian noise, as a share of the signal's.
        zipf: Atom i is made more or less common by i^−zipf.
    """
    n_samples, n_features = as_count(n_samples, "n_samples"), as_count(n_features, "n_features")
    n_nonzero = as_count(n_nonzero, "n_nonzero", most=as_count(n_atoms, "n_atoms"))
    noise, zipf = as_tolerance(noise, "noise"), as_tolerance(zipf, "zipf")
    check_cells((max(n_samples, n_atoms), max(n_features, n_nonzero)))
    rng = as_generator(random_state)
    atoms = rng.standard_normal((n_atoms, n_features))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    # The first to finish a race with exponential times are a draw without replacement.
    slowness, step = np.arange(1.0, n_atoms + 1) ** zipf, max(1, _BLOCK // n_atoms)
    chosen = np.empty((n_samples, n_nonzero), np.int32)
    for block in np.split(chosen, range(step, n_samples, step)):
        times = rng.standard_exponential((len(block), n_atoms)) * slowness
        block[:] = np.sort(times.argpartition(n_nonzero - 1)[:, :n_nonzero])
    values = rng.standard_normal(chosen.size)
    starts = np.arange(0, chosen.size + 1, n_nonzero)
    entries = abs(values) if skewed else values, chosen.ravel(), starts
    codes = sparse.csr_array(entries, shape=(n_samples, n_atoms))
    data = codes @ atoms
    data += rng.normal(0, noise * (n_nonzero / n_features) ** 0.5, data.shape)
    return PlantedSparseCodes(data, atoms, codes)
