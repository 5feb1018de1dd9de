"""The robust tensor power method (Anandkumar, Ge, Hsu, Kakade and Telgarsky 2014)."""

import numbers
from typing import Any

import numpy as np

from latent_tensor.kernels.device import Array
from latent_tensor.linalg.operators import device_of
from latent_tensor.tensors import CP, Contractible, along
from latent_tensor.tensors.symmetric import as_contractible

# Starts beyond the rank in each round. Large weights draw more of them, so the largest are found.
_SPARE_STARTS = 10
_MAX_ROUNDS, _IDLE_ROUNDS = 30, 4
# Weights below this share of the largest are within float32's rounding, and count as zero.
_NEGLIGIBLE = 1e-7


def power_method(
    tensor: Any,
    rank: int,
    *,
    max_iter: int = 100,
    tol: float = 1e-8,
    random_state: int | np.random.Generator | None = 0,
) -> CP:
    """Write a symmetric tensor as T ≈ Σᵢ λᵢ vᵢ⊗vᵢ⊗vᵢ with orthonormal vᵢ and falling λᵢ ≥ 0.

    All vectors take the step v ← T(I, v, v) together. Each is then made orthogonal to those of
    greater weight, which is deflation. Spare vectors restart at random until four rounds find
    nothing heavier than the components kept.

    Args:
        tensor: A symmetric (d, d, d) array, or a `Contractible` such as a whitened moment.
        rank: How many components, at most d. Those that the tensor lacks get a weight of zero.
        max_iter: The most steps in a round.
        tol: A round ends when no vector moves further than this in a step.
        random_state: The seed of the starts.
    """
    tensor = as_contractible(tensor)
    size, xp = tensor.shape[0], device_of(tensor).xp
    if not isinstance(rank, numbers.Integral) or not 1 <= rank <= size:
        raise ValueError(
            f"rank must be a whole number from 1 to the dimension, {size}; not {rank}."
        )
    if max_iter < 1 or not tol >= 0:
        raise ValueError(f"Need max_iter ≥ 1 and tol ≥ 0, not {max_iter} and {tol}.")
    rng = np.random.default_rng(random_state)
    width = min(size, 2 * rank + _SPARE_STARTS)
    weights, vectors = xp.zeros(rank), xp.zeros((size, 0))
    n_idle = 0
    for _ in range(_MAX_ROUNDS):
        fresh = xp.asarray(rng.standard_normal((size, width - vectors.shape[1])))
        found, vectors = _iterate(tensor, xp.hstack([vectors, fresh]), max_iter, tol)
        n_idle = 0 if found[:rank].sum() > weights.sum() * (1 + _NEGLIGIBLE) else n_idle + 1
        weights, vectors = found[:rank], vectors[:, :rank]
        if width == size or n_idle == _IDLE_ROUNDS:
            break
    return CP(xp.where(weights > _NEGLIGIBLE * weights[0], weights, 0), (vectors,) * 3)


def _iterate(tensor: Contractible, starts: Array, max_iter: int, tol: float) -> tuple[Array, Array]:
    xp = device_of(tensor).xp
    vectors, settled = xp.linalg.qr(starts)[0], False
    for step in range(max_iter + 1):
        images = along(tensor, vectors).astype(float)
        weights = (images * vectors).sum(axis=0)
        order = xp.argsort(-abs(weights))
        weights, vectors, images = weights[order], vectors[:, order], images[:, order]
        if settled or step == max_iter:
            break
        moved = xp.linalg.qr(images)[0]
        moved *= xp.copysign(1.0, (moved * vectors).sum(axis=0))
        present = abs(weights) > _NEGLIGIBLE * abs(weights[0])
        settled = bool((xp.linalg.norm(moved - vectors, axis=0) * present).max() <= tol)
        vectors = moved
    return abs(weights), vectors * xp.copysign(1.0, weights)
