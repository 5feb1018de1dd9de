"""The units' directions, from the cross-moments Tₘ = E[y Sₘ(x)] = Σᵢ λₘᵢ wᵢ⊗…⊗wᵢ.

Any one order may lack a unit. But the fibres of all orders lie in the span of the wᵢ, and their
slices in that of the matrices wᵢwᵢᵀ, so the orders are pooled in those two spaces.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from latent_tensor.decompose.symmetric.deflation import unit
from latent_tensor.decompose.symmetric.orthogonal import iterate
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.neural.problem import Problem
from latent_tensor.tensors import Implicit, Symmetric

# From a target and an order to their cross-moment, in whitened coordinates.
CrossMoment: TypeAlias = Callable[[np.ndarray, int], Implicit]

_MOST_TARGETS = 3  # principal components of several outputs
_SPAN_STEPS, _POWER_STEPS, _FREE_STEPS = 2, 12, 20


class Moments:
    """The cross-moments of one target of unit variance, with Gaussian scores.

    Each order has the fit of the lower ones taken from the target. That cuts its variance, and
    leaves only the highest term of the Hermite polynomial.
    """

    def __init__(self, z: np.ndarray, target: np.ndarray, cpu: Cpu) -> None:
        self.z, self.cpu = z, cpu
        self.second = self._outer(target)
        values, axes = np.linalg.eigh(self.second)
        clear = abs(values) > 2.5 * (len(z) / len(target)) ** 0.5  # noise reaches about 2
        along = axes[:, clear].T.astype(z.dtype) @ z
        curve = values[clear].astype(z.dtype) @ (along * along - 1)
        self.rest = target - curve * (curve @ target / (curve @ curve + 1e-30))
        self.rest -= (z @ self.rest / len(target)) @ z
        self.noise = float(self.rest @ self.rest) / len(target) + 1e-12

    def matrix(self, vector: np.ndarray) -> np.ndarray:
        """T₃(I, I, v)."""
        return self._outer(self.rest * (vector.astype(self.z.dtype) @ self.z))

    def fibres(self, basis: np.ndarray, order: int) -> np.ndarray:
        """T₃(I, u, v), or T₄(s, t, u, v), for the `_pairs` of the basis's columns."""
        axes, (rows, columns) = basis.T.astype(self.z.dtype), _pairs(basis.shape[1])

        def terms(some: slice) -> np.ndarray:
            along = axes @ self.z[:, some]
            products = along[rows]
            products *= along[columns]
            return ((self.z[:, some] if order == 3 else products) * self.rest[some]) @ products.T

        total = self._mean(terms)
        if order == 4:
            along = axes @ self.z
            square = (along * self.rest) @ along.T / len(self.rest)
            eye, s, t = np.eye(len(axes)), rows[:, None], columns[:, None]
            for a, b, c, d in ((s, t, rows, columns), (s, rows, t, columns), (s, columns, t, rows)):
                total -= eye[a, b] * square[c, d] + square[a, b] * eye[c, d]
        return total

    def _outer(self, weights: np.ndarray) -> np.ndarray:
        return self._mean(lambda some: (self.z[:, some] * weights[some]) @ self.z[:, some].T)

    def _mean(self, terms: Callable[[slice], np.ndarray]) -> np.ndarray:
        return self.cpu.sum_rows(terms, self.z.T.shape).astype(float) / self.z.shape[1]


class ScoreMoments(Moments):
    """The same for the scores of another density. Orders above the fit's degree stay unbiased."""

    def __init__(
        self, z: np.ndarray, target: np.ndarray, cpu: Cpu, cross_moment: CrossMoment
    ) -> None:
        super().__init__(z, target, cpu)
        self.second = cross_moment(target, 2).to_dense()
        self._higher = {order: cross_moment(self.rest, order) for order in (3, 4)}

    def matrix(self, vector: np.ndarray) -> np.ndarray:
        eye = np.eye(len(vector))
        return self._higher[3].contract([eye, eye, np.outer(vector, np.ones(len(eye)))], 0)

    def fibres(self, basis: np.ndarray, order: int) -> np.ndarray:
        rows, columns = _pairs(basis.shape[1])
        u, v = basis[:, rows], basis[:, columns]
        if order == 3:
            return self._higher[3].contract([u, u, v], 0)
        each = (np.broadcast_to(column[:, None], u.shape) for column in basis.T)
        cube = np.array([basis.T @ self._higher[4].contract([u, t, u, v], 0) for t in each])
        return cube[rows, columns]


def find_directions(
    problem: Problem,
    targets: np.ndarray,
    count: int,
    rng: np.random.Generator,
    cross_moment: CrossMoment | None = None,
) -> np.ndarray:
    """Up to `count` unit rows, and no more than the features have dimensions."""
    z, cpu = problem.z[1:], problem.panels.device
    count, n_samples = min(count, len(z)), z.shape[1]
    centred = targets - targets.mean(axis=1, keepdims=True)
    firsts = centred @ z.T / n_samples
    rests = centred - firsts @ z
    variances, axes = np.linalg.eigh((rests @ rests.T).astype(float) / n_samples)
    kept = np.flatnonzero(variances > max(1e-3 * variances[-1], 1e-12))[-_MOST_TARGETS:]
    if not len(kept):
        return np.empty((0, len(z)))
    mixed = (axes[:, kept] / variances[kept] ** 0.5).T.astype(z.dtype) @ rests
    moments = [
        ScoreMoments(z, y, cpu, cross_moment) if cross_moment else Moments(z, y, cpu) for y in mixed
    ]
    leading = np.linalg.svd(firsts.astype(float), full_matrices=False)[2][: len(moments)]
    basis = _span(moments, leading, count)
    projector = _Projector.of(moments, basis)
    vectors = iterate(projector, rng.standard_normal((count, count)), _POWER_STEPS, 1e-2)[1]
    for _ in range(_FREE_STEPS):  # the units need not be orthogonal
        moved = unit(projector.along(vectors), vectors)
        are_twins = np.tril(abs(moved.T @ moved) > 0.95, -1).any(axis=1)
        vectors = np.where(are_twins, vectors, moved)
    return (basis @ vectors).T


def _span(moments: list[Moments], firsts: np.ndarray, count: int) -> np.ndarray:
    """The leading directions of the fibres, each order weighted by the inverse of its noise.

    The first moment overlaps every unit, so it finds the third's fibres without a search.
    """
    size, n_samples = moments[0].z.shape
    if count == size:
        return np.eye(size)
    even = sum(each.second @ each.second for each in moments) + size / n_samples * firsts.T @ firsts
    odd = (
        each.matrix(first) / each.noise**0.5 for each, first in zip(moments, firsts, strict=False)
    )
    basis = np.linalg.eigh(even + sum(x @ x for x in odd))[1][:, -count:]
    for _ in range(_SPAN_STEPS):
        odd = (
            each.fibres(basis, 3) * _lengths(count) / (2 * each.noise) ** 0.5 for each in moments
        )
        basis = np.linalg.eigh(even + sum(x @ x.T for x in odd))[1][:, -count:]
    return basis


@dataclass(frozen=True)
class _Projector(Symmetric):
    """Σⱼ Bⱼ⊗Bⱼ for an orthonormal basis Bⱼ of the slices. Its peaks are at the units."""

    matrices: np.ndarray

    @classmethod
    def of(cls, moments: list[Moments], basis: np.ndarray) -> "_Projector":
        size, n_samples = basis.shape[1], moments[0].z.shape[1]
        (rows, columns), lengths, slices = _pairs(size), _lengths(size), []
        for each in moments:
            slices.append((basis.T @ each.second @ basis)[None, rows, columns] / 2**0.5)
            slices.append(basis.T @ each.fibres(basis, 3) / (6 * each.noise) ** 0.5)
            slices.append(each.fibres(basis, 4) * lengths[:, None] / (24 * each.noise) ** 0.5)
        stacked = np.vstack(slices) * lengths
        values, axes = (x[..., -size:] for x in np.linalg.eigh(stacked.T @ stacked))
        values = values.clip(0)
        trust = values / (values + len(stacked) / n_samples)  # those near the noise count less
        matrices = np.zeros((size,) * 3)
        matrices[:, rows, columns] = matrices[:, columns, rows] = (axes * trust**0.5).T / lengths
        return cls(matrices)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.matrices),) * 4

    def along(self, vectors: np.ndarray) -> np.ndarray:
        images = self.matrices @ vectors
        return (images * (images * vectors).sum(axis=1, keepdims=True)).sum(axis=0)


def _pairs(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct entries of a symmetric matrix."""
    return np.triu_indices(size)


def _lengths(size: int) -> np.ndarray:
    """The factors that give those entries the norm of the whole matrix."""
    return np.where(np.equal(*_pairs(size)), 1, 2**0.5)
