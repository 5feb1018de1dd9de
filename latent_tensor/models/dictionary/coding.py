"""Sparse codes of samples in a given dictionary."""

import numpy as np
from scipy import sparse

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import padded
from latent_tensor.kernels.sparse_codes import WIDTH, pursue

_CHUNK, _LEAST_ROWS = 2**16, 128  # inner products that stay in the cache; rows that repay BLAS
NONE_BANNED = np.empty(0, np.int32)


class Coder:
    """Orthogonal least squares on unit `atoms` (atoms, features), in their own precision."""

    def __init__(self, atoms: np.ndarray, n_nonzero: int) -> None:
        self.atoms, self.n_nonzero, self.eps = atoms, n_nonzero, float(np.finfo(atoms.dtype).eps)
        self.columns = np.zeros((atoms.shape[1], padded(len(atoms), WIDTH)), atoms.dtype)
        self.columns[:, : len(atoms)] = atoms.T
        # With a copy, NumPy takes the general product, which is quicker at these sizes.
        self.gram = self.columns.T.copy() @ self.columns
        self.chunk = max(_LEAST_ROWS, _CHUNK // len(self.gram))

    def __call__(
        self, samples: np.ndarray, banned: np.ndarray = NONE_BANNED
    ) -> tuple[np.ndarray, np.ndarray]:
        """The atoms chosen and their values, each (samples, n_nonzero). Spare values are zero.

        `banned` may name, for each sample, an atom that it does without.
        """
        shape = len(samples), self.n_nonzero
        chosen, values = np.empty(shape, np.int32), np.empty(shape, self.gram.dtype)
        pursue(self.gram, samples @ self.columns, self.eps, banned, chosen, values)
        return chosen, values


def encode(samples: np.ndarray, atoms: np.ndarray, n_nonzero: int, device: Cpu) -> sparse.csr_array:
    """Codes (samples, atoms) in float64, with codes @ atoms ≈ samples for unit atoms."""
    atoms = atoms.astype(float)  # and of length one to its last digits, as the kernel assumes
    coder = Coder(atoms / np.linalg.norm(atoms, axis=1, keepdims=True), n_nonzero)

    def code(start: int) -> tuple[np.ndarray, np.ndarray]:
        rows = samples[start : start + coder.chunk].astype(float, copy=False)
        sizes = abs(rows).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        chosen, values = coder(rows / sizes)  # whose squares neither overflow nor vanish
        return chosen.ravel(), (values * sizes).ravel()

    parts = device.workers.map(code, range(0, len(samples), coder.chunk))
    chosen, values = map(np.concatenate, zip(*parts, strict=True))
    starts = np.arange(0, len(values) + 1, n_nonzero)
    codes = sparse.csr_array((values, chosen, starts), shape=(len(samples), len(atoms)))
    codes.eliminate_zeros()
    codes.sort_indices()
    return codes
