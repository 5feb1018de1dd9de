"""The power method after whitening, for symmetric tensors with independent components."""

from dataclasses import replace
from typing import Any

import numpy as np

from latent_tensor.decompose.symmetric.balancing import balance, leading_spans, project
from latent_tensor.decompose.symmetric.deflation import Remainder
from latent_tensor.decompose.symmetric.fit import as_symmetric, formed, simultaneous_start
from latent_tensor.decompose.symmetric.power import (
    MAX_ITER,
    TOLERANCE,
    as_higher_order,
    finish,
    power_method,
)
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg import whiten
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.operators import as_operator, device_of
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors import CP, Dense, Projected
from latent_tensor.tensors.algebra import Implicit
from latent_tensor.tensors.contraction import contracted
from latent_tensor.tensors.format import frobenius
from latent_tensor.tensors.products import symmetrised
from latent_tensor.tensors.symmetric import check_symmetric
from latent_tensor.tensors.target import Target, as_target


def whitened_power_method(
    tensor: Any, rank: int, second: Any = None, *, random_state: Any = 0, n_jobs: int | None = -1
) -> CP:
    """Find T ≈ Σᵢ wᵢ μᵢ⊗…⊗μᵢ for linearly independent μᵢ, however far from orthogonal.

    Args:
        tensor: A symmetric tensor, as for `power_method`.
        rank: At most the dimension. Components that the tensor lacks get a weight of zero.
        second: M₂ = Σᵢ |wᵢ| μᵢ μᵢᵀ, a matrix or an implicit moment. The two moments together fix
            the lengths of the μᵢ, so a mixture's shares and means come back as they are. Without
            it the tensor is whitened from its own slices, and the μᵢ have length one.
        random_state: The seed of the starts.
        n_jobs: Threads. The result is the same for any number.
    """
    target, rng = as_higher_order(tensor), as_generator(random_state)
    check_independent(rank, target.shape, "power_method")
    with open_cpu(n_jobs) as device:
        if second is None:
            return _from_slices(formed(target, rank), rank, rng, device)
        order, whole = len(target.shape), target.on(device)
        check_symmetric(whole)
        second = as_operator(second)
        if second.shape != target.shape[:2]:
            raise ValueError(f"second must have shape {target.shape[:2]}, not {second.shape}.")
        whitening, to_host = whiten(second, rank, rng), device_of(second).to_host
        matrix = to_host(whitening.matrix).astype(float) * target.scale ** (1 / order)
        if isinstance(whole, Dense | Implicit):
            white: Any = symmetrised(project(whole, [matrix] * order))
        else:
            white = Projected(whole, device_of(whole).xp.asarray(matrix))
        found = power_method(white, whitening.rank, random_state=rng, n_jobs=n_jobs)
        roots = [to_host(whitening.inverse) @ found.factors[0]] * order
        return as_mixture(found, roots, rank, target, device)


def check_independent(rank: int, shape: tuple[int, ...], way_out: str) -> None:
    """Refuse more components than whitening can make orthogonal."""
    if as_count(rank, "rank") > min(shape):
        raise ValueError(
            f"Whitening gives at most as many components as dimensions, {min(shape)}; not {rank}. "
            f"For a higher rank use {way_out}."
        )


def as_mixture(white: CP, roots: list[np.ndarray], rank: int, target: Target, device: Cpu) -> CP:
    """The wᵢ and μᵢ, in falling |wᵢ|, from whitened weights and each mode's columns √|wᵢ| μᵢ."""
    lengths = abs(white.weights) ** (1 / (white.order - 2))
    weights = np.sign(white.weights) / np.where(lengths > 0, lengths, 1) ** 2
    falling, spare = np.argsort(-abs(weights), kind="stable"), (0, rank - white.rank)
    factors = tuple(np.pad((root * lengths)[:, falling], ((0, 0), spare)) for root in roots)
    found = CP(np.pad(weights[falling], spare), factors, labels=target.labels)
    return replace(found, history=_error(found, target, device), converged=white.converged)


def _error(found: CP, target: Target, device: Cpu) -> tuple[float, ...]:
    """In the original space, where the norm is known."""
    if not target.norm > 0:
        return ()
    relative = CP(found.weights / target.scale / target.norm, found.factors)
    values = (contracted(target.on(device), found.factors, 0) * found.factors[0]).sum(axis=0)
    squared = 1 - 2 * relative.weights @ values / target.norm + relative.norm() ** 2
    if squared < 1e-10 and isinstance(target.tensor, np.ndarray):  # too few digits are left
        return (frobenius(relative.to_dense() - target.tensor / target.norm),)
    return (float(max(squared, 0)) ** 0.5,)


def _from_slices(target: Target, rank: int, rng: np.random.Generator, device: Cpu) -> CP:
    """Slices whiten less exactly than a second moment, so the tensor itself has the last word."""
    tensor, whole = as_symmetric(target, rank, device), target.on(device)
    spans = leading_spans(whole, rank, rng, symmetric=True)
    core, ways_back = balance(symmetrised(project(whole, spans)), symmetric=True)
    start = simultaneous_start(Remainder.of(as_target(core), device), rank, rng)
    return finish(target, tensor, spans[0] @ ways_back[0] @ start, rank, MAX_ITER, TOLERANCE, rng)
