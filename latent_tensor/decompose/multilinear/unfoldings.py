"""The leading vectors of a sparse tensor's unfoldings, roughly, as a start for sweeps."""

import numpy as np
from scipy import sparse

from latent_tensor.kernels.device import split_rows
from latent_tensor.linalg.truncation import orthonormalise
from latent_tensor.tensors import SparseTensor
from latent_tensor.tensors.grouped import Grouped

_STEPS, _SPARE, _RUN_ENTRIES = 4, 4, 2**16


def leading_vectors(
    tensor: SparseTensor, mode: int, rank: int, rng: np.random.Generator, sampled: bool = False
) -> np.ndarray:
    """At most `rank` columns of about unit length, by subspace iteration on the Gram matrix.

    Where the entries are `sampled` from a full tensor, the diagonal is left out: each entry meets
    itself there, and would drown the few pairs that meet elsewhere.
    """
    size = tensor.shape[mode]
    fibres = Grouped(tensor, [m for m in range(tensor.order) if m != mode])
    rows, lengths = fibres.indices[:, 0], np.diff(fibres.starts)
    matrix = sparse.csr_array((fibres.values, rows, fibres.starts), (len(lengths), size))
    # A fibre with one entry, as most have, adds only to the diagonal.
    counted = np.repeat(lengths == 1, lengths) - float(sampled)
    diagonal, matrix = np.bincount(rows, counted * fibres.values**2, size), matrix[lengths > 1]
    runs = split_rows(matrix.indptr, 1 + matrix.nnz // max(_RUN_ENTRIES, size))
    parts = [matrix[run] for run in runs]
    images = rng.standard_normal((size, min(size, rank + _SPARE + rank * sampled)))
    for _ in range(_STEPS * (1 + sampled)):
        basis = orthonormalise(images)[0]
        images = sum((part.T @ (part @ basis) for part in parts), diagonal[:, None] * basis)
    leading = basis @ np.linalg.eigh(basis.T @ images)[1][:, ::-1][:, :rank]
    # Among tied directions the modes may choose ones that share no entry, and see only zeros.
    return leading + rng.standard_normal(leading.shape) * (1e-3 / size**0.5)
