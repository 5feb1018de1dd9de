"""Tensors with planted factors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latent_tensor.linalg.arguments import as_count, as_tolerance
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.tensors.cp import CP
from latent_tensor.tensors.format import brief, check_cells, frobenius


@dataclass(frozen=True, repr=False)
class PlantedCP:
    """A dense `tensor`, and the `truth` to which its noise was added."""

    tensor: np.ndarray
    truth: CP

    def __repr__(self) -> str:
        return f"<PlantedCP: rank {self.truth.rank}, shape {brief(self.truth.shape)}>"


def make_cp(
    shape: Sequence[int],
    rank: int,
    *,
    noise: float = 0.0,
    cosine: float = 0.0,
    random_state: int | np.random.Generator | None = 0,
) -> PlantedCP:
    """Draw Gaussian factors. The truth has unit columns, and their lengths in falling weights.

    Args:
        noise: The norm of the Gaussian noise, relative to that of the truth.
        cosine: Above 0, exactly the cosine between any two columns of a factor.
    """
    shape = tuple(as_count(size, "A mode's size") for size in shape)
    rank, noise = as_count(rank, "rank"), as_tolerance(noise, "noise")
    check_cells(shape)
    check_cells((sum(shape), rank), "A stack of factors")
    if not 0 <= cosine < 1 or (cosine and rank > min(shape)):
        raise ValueError(
            "cosine must be from 0 to below 1, and above 0 needs modes no shorter than the rank."
        )
    rng = as_generator(random_state)
    factors = [rng.standard_normal((size, rank)) for size in shape]
    lengths = [np.linalg.norm(factor, axis=0) for factor in factors]
    if cosine:
        mixing = np.linalg.cholesky(cosine + (1 - cosine) * np.eye(rank)).T
        factors = [np.linalg.qr(factor)[0] @ mixing for factor in factors]
    else:
        factors = [factor / length for factor, length in zip(factors, lengths, strict=True)]
    weights = np.prod(lengths, axis=0)
    order = np.argsort(-weights)
    truth = CP(weights[order], [factor.take(order, axis=1) for factor in factors])
    tensor = truth.to_dense()
    if noise:
        errors = rng.standard_normal(shape)
        errors *= noise * frobenius(tensor) / frobenius(errors)
        tensor += errors
    return PlantedCP(tensor, truth)
