"""Whitening from a tensor's own slices, for when there is no second moment.

A sum of r outer products with independent factors can be brought, by a change of basis in each
mode, to a tensor with orthonormal factors and equal weights. That is the one form in which the
slices Sₖ of every mode have Σₖ Sₖ Sₖᵀ ∝ I, and whitening these sums in turn converges to it.
"""

from collections.abc import Sequence

import numpy as np

from latent_tensor.decompose.symmetric.deflation import unit
from latent_tensor.decompose.symmetric.orthogonal import NEGLIGIBLE
from latent_tensor.tensors import Contractible, Dense
from latent_tensor.tensors.algebra import implicit
from latent_tensor.tensors.contraction import contracted
from latent_tensor.tensors.format import check_cells, frobenius
from latent_tensor.tensors.modes import multiply, unfold

_SPARE, _PASSES, _PROBES_PER_DIRECTION = 10, 4, 3
_MAX_STEPS, _BALANCED = 60, 1e-3


def project(tensor: Contractible, bases: Sequence[np.ndarray]) -> np.ndarray:
    """T(B₀, B₁, …) as an array."""
    check_cells(tuple(basis.shape[1] for basis in bases), "The whitened tensor")
    if isinstance(tensor, Dense):
        return multiply(tensor.array, [basis.T for basis in bases], tensor.device)
    return implicit(tensor).project(*bases).to_dense()


def leading_spans(
    tensor: Contractible, rank: int, rng: np.random.Generator, symmetric: bool = False
) -> list[np.ndarray]:
    """Orthonormal bases, all of `rank` columns or as many as the tensor has, for its factors."""
    order, width = len(tensor.shape), rank + _SPARE
    n_probes = width * (1 if order == 2 else _PROBES_PER_DIRECTION)
    check_cells((max(tensor.shape), 4 * n_probes), "The work space")
    spans = [unit(rng.standard_normal((size, min(size, n_probes)))) for size in tensor.shape]
    for _ in range(_PASSES):
        for mode in range(1 if symmetric else order):
            probes = [span @ rng.standard_normal((span.shape[1], n_probes)) for span in spans]
            images = contracted(tensor, probes, mode)
            spans[mode] = np.linalg.svd(images, full_matrices=False)[0][:, :width]
        spans = spans[:1] * order if symmetric else spans
    core = project(tensor, spans)
    core /= frobenius(core) or 1.0
    spectra = [np.linalg.eigh(_slice_gram(core, m)) for m in range(1 if symmetric else order)]
    rank = min(rank, *((values >= NEGLIGIBLE**2 * values[-1]).sum() for values, _ in spectra))
    spans = [span @ axes[:, -rank:] for span, (_, axes) in zip(spans, spectra, strict=False)]
    return spans * order if symmetric else spans


def balance(core: np.ndarray, symmetric: bool = False) -> tuple[np.ndarray, list[np.ndarray]]:
    """The whitened form of an (r, …, r) array, and for each mode the matrix that leads back."""
    order, ways_back = core.ndim, [np.eye(len(core))] * core.ndim
    scale = frobenius(core) or 1.0
    core = core / scale
    # Every mode's step changes the weights, so together they would overshoot at the full power.
    power = 0.75 / order
    for _ in range(_MAX_STEPS if core.any() else 0):
        spectra = [np.linalg.eigh(_slice_gram(core, m)) for m in range(1 if symmetric else order)]
        if all(values[0] > (1 - _BALANCED) * values[-1] for values, _ in spectra):
            break
        steps = []
        for mode, (values, axes) in enumerate(spectra * order if symmetric else spectra):
            factors = values.clip(NEGLIGIBLE**2 * values[-1]) ** power
            steps.append(axes / factors @ axes.T)
            ways_back[mode] = ways_back[mode] @ (axes * factors @ axes.T)
        core = project(Dense(core), steps)
    return core, [way * scale ** (1 / order) for way in ways_back]


def _slice_gram(array: np.ndarray, mode: int) -> np.ndarray:
    rows = unfold(array, mode)
    return rows @ rows.T
