"""Symmetric CP of any order and rank: simultaneous power steps, then a joint search."""

import math
from dataclasses import replace

import numpy as np

from latent_tensor.decompose.symmetric.deflation import Remainder, unit
from latent_tensor.decompose.symmetric.exchange import complete
from latent_tensor.decompose.symmetric.orthogonal import NEGLIGIBLE, iterate
from latent_tensor.decompose.symmetric.refinement import CANCELLED, ROUNDING, Fit, refine
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.operators import device_of
from latent_tensor.tensors import CP
from latent_tensor.tensors.format import check_cells, frobenius
from latent_tensor.tensors.symmetric import check_symmetric
from latent_tensor.tensors.target import Target, as_target

MAX_RANK = 4096  # a step inverts a matrix of this size
_SPARE = 4  # vectors beyond the rank in the start
_START_STEPS, _START_TOLERANCE = 16, 1e-2
_CONTRACTIONS, _SMALL = 200, 2**24  # about as many as a fit takes; and cells


def symmetric_cp(
    target: Target,
    rank: int,
    start: CP | None,
    max_iter: int,
    tol: float,
    rng: np.random.Generator,
    device: Cpu,
) -> CP:
    """Fit `target.tensor` ≈ Σᵢ λᵢ vᵢ⊗…⊗vᵢ with unit vᵢ and falling |λᵢ|, by least squares.

    Weights may be negative at even orders. Components that the tensor lacks get a weight of zero.
    """
    target = formed(replace(target, scale=1.0), rank)
    tensor = as_symmetric(target, rank, device)
    if tensor.order == 2:
        fit = _eigenpairs(tensor, rank, max_iter, tol, rng)
    elif start is None:
        fit = complete(tensor, simultaneous_start(tensor, rank, rng), rank, max_iter, tol, rng)
    else:
        fit = refine(Fit.at(tensor, unit(start.factors[0], tensor.dimension**-0.5)), max_iter, tol)
    found = to_cp(fit, target, rank, rng)
    return replace(found, weights=found.weights * target.scale)


def formed(target: Target, rank: int) -> Target:
    """A small implicit tensor as an array, where forming it costs less than the contractions."""
    order, cells = len(target.shape), math.prod(target.shape)
    work = _CONTRACTIONS * as_count(rank, "rank") * target.shape[0] * math.factorial(order)
    if (
        math.isnan(target.norm)
        and hasattr(target.tensor, "to_dense")
        and cells <= min(work, _SMALL)
    ):
        array = device_of(target.tensor).to_host(target.tensor.to_dense())
        return replace(as_target(array), labels=target.labels)
    return target


def as_symmetric(target: Target, rank: int, device: Cpu) -> Remainder:
    """Check that a target is whole and symmetric, and that the rank is within the limits."""
    check_cells((target.shape[0], 8 * as_count(rank, "rank", most=MAX_RANK)), "The work space")
    check_symmetric(target.complete().on(device))
    return Remainder.of(target, device)


def simultaneous_start(tensor: Remainder, rank: int, rng: np.random.Generator) -> np.ndarray:
    """At most `rank` orthonormal vectors. Orthogonality keeps them on different components."""
    starts = rng.standard_normal((tensor.dimension, min(tensor.dimension, rank + _SPARE)))
    weights, vectors = iterate(tensor, starts, _START_STEPS, _START_TOLERANCE)
    return vectors[:, weights >= NEGLIGIBLE * weights[0]][:, :rank]


def _eigenpairs(
    matrix: Remainder, rank: int, max_iter: int, tol: float, rng: np.random.Generator
) -> Fit:
    """The eigenpairs of greatest magnitude, by subspace iteration."""
    size, history = matrix.dimension, [-math.inf]
    images = rng.standard_normal((size, min(size, 2 * rank + 8 * _SPARE)))
    for _ in range(max_iter):
        basis = np.linalg.qr(images)[0]
        images = matrix.along(basis)
        values, axes = np.linalg.eigh(basis.T @ images)
        axes = axes[:, np.argsort(-abs(values))[:rank]]
        fit = Fit.at(matrix, basis @ axes, images @ axes)
        history.append(fit.explained)
        if converged := history[-1] - history[-2] <= max(ROUNDING, tol * fit.misfit):
            break
    return replace(fit, history=tuple(history[1:-1]), converged=converged or len(values) == size)


def to_cp(fit: Fit, target: Target, rank: int, rng: np.random.Generator) -> CP:
    """On the scale of `target.tensor`, in a stable order and sign, padded with zero weights."""
    tensor, falling = fit.tensor, np.argsort(-abs(fit.weights), kind="stable")
    weights, vectors = fit.weights[falling] * tensor.scale, fit.vectors[:, falling]
    weights[abs(weights) <= NEGLIGIBLE * abs(weights[0])] = 0
    if tensor.order % 2:
        weights, vectors = abs(weights), vectors * np.copysign(1, weights)
    else:
        vectors = vectors * np.sign(vectors[abs(vectors).argmax(axis=0), range(fit.rank)])
    if fit.rank < rank:
        spare = rng.standard_normal((tensor.dimension, rank - fit.rank))
        if rank <= tensor.dimension:
            spare = np.linalg.qr(np.hstack([vectors, spare]))[0][:, fit.rank :]
        weights, vectors = np.pad(weights, (0, rank - fit.rank)), np.hstack([vectors, unit(spare)])
    found = CP(weights, (vectors,) * tensor.order)
    if math.isnan(tensor.total):
        return replace(found, converged=fit.converged)
    errors = fit.errors()
    if errors[-1] < CANCELLED and isinstance(target.tensor, np.ndarray):
        errors[-1] = frobenius(found.to_dense() - target.tensor) / tensor.scale
    return replace(found, history=tuple(errors), converged=fit.converged)
