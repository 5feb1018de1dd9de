"""A moment as a tensor: left in the samples or held whole, and merged across batches."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse

from latent_tensor.kernels.devices import open_cpu
from latent_tensor.moments.forming import form, move_centres, without_ones
from latent_tensor.moments.samples import Batch, Samples
from latent_tensor.tensors.algebra import (
    Implicit,
    Labels,
    Matrices,
    all_same,
    implicit,
    once,
    shared_labels,
    without,
)
from latent_tensor.tensors.format import brief, check_cells, frobenius
from latent_tensor.tensors.modes import mode_products

# Forming an array up to these sizes takes fewer passes' time than whitening or decomposing it.
_SMALL_PAIR, _SMALL_PROJECTION = 2**18, 2**22
_PAIRINGS = (((0, 1), (2, 3)), ((0, 2), (1, 3)), ((0, 3), (1, 2)))


@dataclass(frozen=True, repr=False, eq=False)
class Moment(Implicit):
    """A weighted average of outer products over samples.

    Attributes:
        kind: "raw", "central", or "cumulant", which differs from central only at order 4.
        means: The mean of each mode's view.
        weight: The samples' total weight, which is their number by default.
        labels: For each mode the DataFrame's columns; or None.
    """

    kind: str
    means: Sequence[np.ndarray]
    weight: float
    labels: Labels = field(default=None, kw_only=True)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.means))

    @abstractmethod
    def materialise(self) -> "DenseMoment":
        """The same moment as an array that no longer needs the samples."""

    def merge(self, *others: "Moment") -> "Moment":
        """The moment of all the batches together. It is materialised if any of them is."""
        for other in others:
            if not isinstance(other, Moment) or (other.kind, other.shape) != (
                self.kind,
                self.shape,
            ):
                raise ValueError(
                    f"Only moments of one kind and shape merge, not {self!r} and {other!r:.80}."
                )
        parts = (self, *others)
        labels, weight = shared_labels([p.labels for p in parts]), sum(p.weight for p in parts)
        shares = np.array([part.weight / weight for part in parts])
        means = once(
            lambda *each: each[0] + shares @ (np.array(each) - each[0]), *(p.means for p in parts)
        )
        lazy = [part.samples for part in parts if isinstance(part, SampleMoment)]
        if len(lazy) == len(parts):
            samples = Samples(tuple(b for each in lazy for b in each.batches), lazy[0].n_jobs)
            return SampleMoment(self.kind, means, weight, samples, labels=labels)
        total: np.ndarray = np.zeros(())
        for share, part in zip(shares, parts, strict=True):
            whole = share * part.materialise().whole
            if self.kind != "raw":
                move_centres(whole, once(np.subtract, means, part.means))
            total = np.add(whole, total, out=whole)
        return DenseMoment(self.kind, means, weight, total, labels=labels)

    def __repr__(self) -> str:
        details = f"{self.kind}, shape={brief(self.shape)}, weight={self.weight:g}"
        return f"{type(self).__name__}({details})"

    def _projected_means(self, bases: Matrices) -> Matrices:
        return once(np.matmul, self.means, bases)


@dataclass(frozen=True, repr=False, eq=False)
class DenseMoment(Moment):
    """A materialised moment. `whole` is the moment of x if raw, else that of (1, x − mean)."""

    whole: np.ndarray

    def materialise(self) -> "DenseMoment":
        return self

    def norm(self) -> float:
        return frobenius(self._array)

    @cached_property
    def _array(self) -> np.ndarray:
        if self.kind == "raw":
            return self.whole
        array = without_ones(self.whole).copy()
        for first, second in _PAIRINGS if self.kind == "cumulant" else ():
            array -= self._pair(first) * self._pair(second)
        return array

    def _pair(self, modes: tuple[int, int]) -> np.ndarray:
        """The covariance of two modes, with the others of length 1."""
        return self.whole[tuple(slice(1, None) if m in modes else slice(1) for m in range(4))]

    def _contract(self, factors: Matrices, mode: int) -> np.ndarray:
        return self._wrapped._contract(factors, mode)

    @cached_property
    def _wrapped(self) -> Implicit:
        return implicit(self._array)

    def _project(self, bases: Matrices) -> "DenseMoment":
        means = self._projected_means(bases)
        if self.kind != "raw":
            bases = [np.pad(basis, (1, 0)) for basis in bases]
            for basis in bases:
                basis[0, 0] = 1
        whole = mode_products(self.whole, bases, transpose=True)
        return replace(self, means=means, labels=None, whole=whole)

    def _to_dense(self) -> np.ndarray:
        return self._array.copy()


@dataclass(frozen=True, repr=False, eq=False)
class SampleMoment(Moment):
    """An implicit moment: each contraction is a pass over the samples."""

    samples: Samples

    def materialise(self) -> DenseMoment:
        is_central = self.kind != "raw"
        check_cells(tuple(size + is_central for size in self.shape), "A materialised moment")
        whole = form(self.samples, self._centres, with_ones=is_central)
        return DenseMoment(self.kind, self.means, self.weight, whole, labels=self.labels)

    @property
    def _centres(self) -> Matrices | None:
        return None if self.kind == "raw" else self.means

    def _to_dense(self) -> np.ndarray:
        if self.kind == "cumulant":
            return self.materialise()._array
        return form(self.samples, self._centres)

    def _project(self, bases: Matrices) -> Moment:
        def times(view: np.ndarray, basis: np.ndarray) -> np.ndarray:
            if sparse.issparse(view):
                return view @ basis
            result = np.empty((len(view), basis.shape[1]))
            cpu.map_rows(lambda rows: np.matmul(view[rows], basis, out=result[rows]), view.shape)
            return result

        with open_cpu(self.samples.n_jobs) as cpu:
            samples = self.samples.with_views(lambda views: once(times, views, bases))
        projected = replace(self, means=self._projected_means(bases), labels=None, samples=samples)
        numbers = samples.n_rows * samples.dense_width
        is_small = math.prod(samples.shape) <= min(numbers, _SMALL_PROJECTION)
        return projected.materialise() if is_small else projected

    def _contract(self, factors: Matrices, mode: int) -> np.ndarray:
        if self._matrix is not None:
            return self._matrix._contract(factors, mode)
        result = self._average(without(factors, mode), mode)
        if self.kind != "cumulant":
            return result
        others = without(range(4), mode)
        if self.samples.is_symmetric and all_same(without(factors, mode)):
            vectors = factors[others[0]]
            images = self._pairs[0, 1] @ vectors
            return result - 3 * images * (vectors * images).sum(axis=0)
        for position, partner in enumerate(others):
            a, b = without(others, position)
            pair = self._pairs[min(mode, partner), max(mode, partner)]
            images = pair._contract([factors[partner]] * 2, int(mode > partner))
            result -= images * (factors[a] * (self._pairs[a, b] @ factors[b])).sum(axis=0)
        return result

    def _average(self, vectors: Matrices, mode: int) -> np.ndarray:
        """E[x ∏ ⟨y, u⟩], for x at `mode` and each other view y with its vectors u."""
        n_columns, size = vectors[0].shape[1], self.shape[mode]
        vectors = once(np.ascontiguousarray, vectors)
        centres: Sequence[np.ndarray | None] = self._centres or [None] * self.order

        def terms(chunk: Batch) -> np.ndarray:
            rows = once(_Centred, chunk.views, centres)
            first, *rest = once(_Centred.times, without(rows, mode), vectors)
            products = first * rest.pop() if rest else first
            for images in rest:
                products *= images
            if chunk.weights is not None:
                products *= chunk.weights[:, None]
            return rows[mode].transposed_times(products)

        dense_width = self.samples.dense_width
        width = 1 + dense_width + 2 * n_columns
        return self.samples.average(terms, width, 1 + size * n_columns, 2 * dense_width * n_columns)

    @cached_property
    def _matrix(self) -> Implicit | None:
        is_small = math.prod(self.shape) <= _SMALL_PAIR and min(self.shape) <= self.samples.n_rows
        return implicit(self._to_dense()) if self.order == 2 and is_small else None

    @cached_property
    def _pairs(self) -> dict[tuple[int, ...], "SampleMoment"]:
        """The covariance of each two modes."""

        def pair(a: int, b: int) -> SampleMoment:
            samples = self.samples.with_views(lambda views: [views[a], views[b]])
            means = [self.means[a], self.means[b]]
            return SampleMoment("central", means, self.weight, samples)

        modes = list(combinations(range(self.order), 2))
        if self.samples.is_symmetric:
            return dict.fromkeys(modes, pair(0, 1))
        return {(a, b): pair(a, b) for a, b in modes}


class _Centred:
    """Rows less a centre. Sparse ones stay as they are, and their products are corrected."""

    def __init__(self, rows: np.ndarray, centre: np.ndarray | None) -> None:
        if not sparse.issparse(rows):
            rows, centre = np.asarray(rows, float) if centre is None else rows - centre, None
        self._rows, self._centre = rows, centre

    def times(self, block: np.ndarray) -> np.ndarray:
        product = self._rows @ block
        return product if self._centre is None else product - self._centre @ block

    def transposed_times(self, block: np.ndarray) -> np.ndarray:
        product = self._rows.T.dot(block)  # `@` keeps the GIL for a small result
        return product if self._centre is None else product - np.outer(self._centre, block.sum(0))
