"""Where moments meet decompositions: a tensor that can be contracted with batches of vectors."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Protocol, runtime_checkable

import numpy as np

from latent_tensor.kernels.device import Array, Device
from latent_tensor.linalg.operators import device_of


@runtime_checkable
class Contractible(Protocol):
    """A tensor T of any order, however it is held.

    One that knows its Frobenius norm has a `norm()`, and one that is not in NumPy has a `device`.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    def contract(self, factors: Sequence[Array], mode: int) -> Array:
        """T(u₀, …, I, …, u_last), with I at `mode`, for each of n sets of vectors.

        `factors[m]` is (shape[m], n), and holds a vector of each set. `factors[mode]` is not read.
        The result is (shape[mode], n): the unfolding times the others' Khatri–Rao product.
        """


class Symmetric(ABC):
    """A `Contractible` that no order of its modes changes. It needs only `shape` and `along`."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def along(self, vectors: Array) -> Array:
        """T(I, v, …, v) for each column v of a (dimension, n) array."""

    @property
    def dimension(self) -> int:
        return self.shape[0]

    @property
    def order(self) -> int:
        return len(self.shape)

    def contract(self, factors: Sequence[Array], mode: int) -> Array:
        """As `Contractible.contract`. Unequal vectors go by the polarisation identity."""
        others = other_factors(self.shape, factors, mode)
        if all(factor is others[0] for factor in others):
            return self.along(others[0])
        lengths = [(factor**2).sum(axis=0) ** 0.5 for factor in others]
        # Vectors of equal length lose the least to cancellation.
        first, *rest = (f / (n + (n == 0)) for f, n in zip(others, lengths, strict=True))
        terms = (
            math.prod(signs) * self.along(sum(map(lambda s, f: s * f, signs, rest), first))
            for signs in product((1, -1), repeat=len(rest))
        )
        return sum(terms) * (math.prod(lengths) / (2 ** len(rest) * math.factorial(len(others))))


@dataclass(frozen=True)
class Projected(Symmetric):
    """T(W, …, W) for a symmetric tensor and a (dimension, r) basis W, left implicit."""

    tensor: Contractible
    basis: Array

    @property
    def device(self) -> Device:
        return device_of(self.tensor)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.basis.shape[1],) * len(self.tensor.shape)

    def along(self, vectors: Array) -> Array:
        lifted = self.device.product(self.basis, vectors)
        return self.device.inner(self.basis, along(self.tensor, lifted))


def along(tensor: Contractible, vectors: Array) -> Array:
    """T(I, v, …, v) for each column v."""
    return tensor.contract([vectors] * len(tensor.shape), 0)


def contracted(tensor: Contractible, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
    """`tensor.contract` from and to NumPy's float64, wherever it computes."""
    device = device_of(tensor)
    moved = {id(factor): device.xp.asarray(factor) for factor in factors}  # equal ones stay one
    images = device.to_host(tensor.contract([moved[id(factor)] for factor in factors], mode))
    if not np.isfinite(images).all():
        raise ValueError("The tensor holds NaN or infinity, and this method needs every entry.")
    return images.astype(float, copy=False)


def other_factors(shape: tuple[int, ...], factors: Sequence[Array], mode: int) -> list[Array]:
    """Check the arguments of `contract`, since kernels do not. Returns the factors that count."""
    if len(factors) != len(shape) or not 0 <= mode < len(shape):
        raise ValueError(
            f"A tensor of order {len(shape)} needs as many factors and a mode below that, not "
            f"{len(factors)} factors and mode {mode}."
        )
    others = [(size, factors[m]) for m, size in enumerate(shape) if m != mode]
    for size, factor in others:
        if factor.ndim != 2 or factor.shape != (size, others[0][1].shape[-1]):
            raise ValueError(
                f"Vectors of shape ({size}, n) are needed, with one n for all modes; "
                f"not {factor.shape}."
            )
    return [factor for _, factor in others]
