"""Simultaneous power steps, for a symmetric tensor with orthogonal components, on any device."""

import numpy as np

from latent_tensor.kernels.device import Array
from latent_tensor.linalg.operators import device_of
from latent_tensor.tensors import CP, Contractible, along

# Starts beyond the rank in each round. Large weights draw more of them, so the largest are found.
_SPARE_STARTS = 10
_MAX_ROUNDS, _IDLE_ROUNDS = 30, 4
# Weights below this share of the largest are within float32's rounding, and count as zero.
NEGLIGIBLE = 1e-7


def orthogonal_components(
    tensor: Contractible, rank: int, max_iter: int, tol: float, rng: np.random.Generator
) -> CP:
    """Write a whitened third moment as T ≈ Σᵢ λᵢ vᵢ⊗vᵢ⊗vᵢ with orthonormal vᵢ and falling λᵢ ≥ 0.

    Spare vectors restart at random until four rounds of `iterate` find nothing heavier than the
    components kept. Nothing is checked, and the result stays on the tensor's device.
    """
    size, xp = tensor.shape[0], device_of(tensor).xp
    width = min(size, 2 * rank + _SPARE_STARTS)
    weights, vectors = xp.zeros(rank), xp.zeros((size, 0))
    n_idle = 0
    for _ in range(_MAX_ROUNDS):
        fresh = xp.asarray(rng.standard_normal((size, width - vectors.shape[1])))
        found, vectors = iterate(tensor, xp.hstack([vectors, fresh]), max_iter, tol)
        n_idle = 0 if found[:rank].sum() > weights.sum() * (1 + NEGLIGIBLE) else n_idle + 1
        weights, vectors = found[:rank], vectors[:, :rank]
        if width == size or n_idle == _IDLE_ROUNDS:
            break
    return CP(xp.where(weights > NEGLIGIBLE * weights[0], weights, 0), (vectors,) * 3)


def iterate(tensor: Contractible, starts: Array, max_iter: int, tol: float) -> tuple[Array, Array]:
    """Falling |T(v, …, v)| and their vectors, once none moves further than `tol` in a step.

    All vectors take the step v ← T(I, v, …, v) together. Each is then made orthogonal to those of
    greater weight, which is deflation.
    """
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
        present = abs(weights) > NEGLIGIBLE * abs(weights[0])
        settled = bool((xp.linalg.norm(moved - vectors, axis=0) * present).max() <= tol)
        vectors = moved
    return abs(weights), vectors * xp.copysign(1.0, weights)
