"""Symmetrisation of three views (Anandkumar, Ge, Hsu, Kakade and Telgarsky 2014)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from latent_tensor.decompose.polyadic.fit import cp
from latent_tensor.decompose.symmetric.balancing import balance, leading_spans, project
from latent_tensor.decompose.symmetric.power import power_method
from latent_tensor.decompose.symmetric.whitened import as_mixture, check_independent
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg import whiten
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors import CP, Contractible, Dense
from latent_tensor.tensors.contraction import contracted
from latent_tensor.tensors.format import brief
from latent_tensor.tensors.products import symmetrised
from latent_tensor.tensors.target import Target, as_target

_PAIRS = (0, 1), (0, 2), (1, 2)
_SLICE_STEPS = 4


def multiview_power_method(
    tensor: Any,
    rank: int,
    pairs: Sequence[Any] | None = None,
    *,
    random_state: Any = 0,
    n_jobs: int | None = -1,
) -> CP:
    """Find T ≈ Σᵢ wᵢ aᵢ⊗bᵢ⊗cᵢ by mapping three views into one space, where T is symmetric.

    Args:
        tensor: The cross-moment of three views, of any sizes: an array or any `Contractible`.
        rank: At most the smallest size. Each view's factors must be linearly independent.
        pairs: The cross-moments of views 1 and 2, 1 and 3, and 2 and 3, the first being
            Σᵢ wᵢ aᵢ bᵢᵀ. With them the factors are the views' means, and the weights their shares.
            Without them the tensor's slices serve, and the factors have length one.
        random_state: The seed of the starts.
        n_jobs: Threads. The result is the same for any number.
    """
    target, rng = as_target(tensor).complete(), as_generator(random_state)
    if len(target.shape) != 3:
        raise ValueError(f"Three views are needed, not the shape {brief(target.shape)}. Use cp.")
    check_independent(rank, target.shape, "cp")
    with open_cpu(n_jobs) as device:
        whole = target.on(device)
        if pairs is None:
            core, ways_back = _from_slices(whole, rank, rng)
        else:
            core, ways_back = _from_pairs(whole, _as_pairs(pairs, target), rank, rng, device)
        core = symmetrised(core) * target.scale
        white = power_method(core, len(core), random_state=rng, n_jobs=n_jobs)
        factors = [way @ white.factors[0] for way in ways_back]
        if pairs is not None:
            return as_mixture(white, factors, rank, target, device)
    return _polished(tensor, CP(white.weights, tuple(factors)), rank, rng, n_jobs)


def _as_pairs(pairs: Sequence[Any], target: Target) -> list[Target]:
    found = [as_target(pair).complete() for pair in pairs]
    needed = [(target.shape[a], target.shape[b]) for a, b in _PAIRS]
    if (shapes := [pair.shape for pair in found]) != needed:
        raise ValueError(
            f"pairs must hold the moments of views 1 and 2, 1 and 3, and 2 and 3, of shapes "
            f"{needed}; not {shapes!s:.200}."
        )
    return found


def _from_pairs(
    tensor: Contractible, pairs: list[Target], rank: int, rng: np.random.Generator, device: Cpu
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The whitened tensor, and for each view the map from a whitened component to √w · mean."""
    m12, m13, m23 = (pair.on(device) for pair in pairs)
    s12, s13, s23 = (pair.scale for pair in pairs)
    first, second = leading_spans(m12, rank, rng)
    inverse = np.linalg.pinv(project(m12, [first, second]) * s12)
    m31, m32 = contracted(m13, [first] * 2, 1) * s13, contracted(m23, [second] * 2, 1) * s23
    # In view 3, M₂ = M₃₂ M₁₂⁺ M₁₃ lies in the span of these two.
    third = np.linalg.qr(np.hstack([m31, m32]))[0]
    m31, m32 = third.T @ m31, third.T @ m32
    moment = m32 @ inverse @ m31.T
    whitening = whiten((moment + moment.T) / 2, len(inverse), rng)
    white = whitening.matrix
    maps = [first @ inverse.T @ m32.T @ white, second @ inverse @ m31.T @ white, third @ white]
    ways_back = [contracted(m, [maps[2]] * 2, 0) * s for m, s in ((m13, s13), (m23, s23))]
    return project(tensor, maps), [*ways_back, third @ whitening.inverse]


def _from_slices(
    tensor: Contractible, rank: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Whiten each view, and then rotate the first two onto the third."""
    spans = leading_spans(tensor, rank, rng)
    core, ways_back = balance(project(tensor, spans))
    turns = [_rotation(core, rng), _rotation(core.swapaxes(0, 1), rng), np.eye(len(core))]
    maps = [span @ way @ turn for span, way, turn in zip(spans, ways_back, turns, strict=True)]
    return project(Dense(core), turns), maps


def _rotation(core: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Σᵢ ±aᵢ cᵢᵀ: the orthogonal part of a slice, chosen so that no component is faint in it."""
    mixture = rng.standard_normal(len(core))
    for _ in range(_SLICE_STEPS):
        left, _, right = np.linalg.svd(mixture @ core)
        mixture = np.einsum("ijk,ik->j", core, left @ right)
    return left @ right


def _polished(
    tensor: Any, found: CP, rank: int, rng: np.random.Generator, n_jobs: int | None
) -> CP:
    """Slices whiten less exactly than pairs, so least squares on the tensor has the last word."""
    found = cp(tensor, found.rank, start=found, random_state=rng, n_jobs=n_jobs)
    spare = (0, rank - found.rank)
    factors = tuple(np.pad(factor, ((0, 0), spare)) for factor in found.factors)
    return replace(found, weights=np.pad(found.weights, spare), factors=factors)
