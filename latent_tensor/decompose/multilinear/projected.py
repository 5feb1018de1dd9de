"""Tucker factors of sparse and implicit tensors, which are read only through their projections."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from math import prod

import numpy as np

from latent_tensor.decompose.multilinear.refining import Fit, Problem
from latent_tensor.decompose.multilinear.unfoldings import leading_vectors
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.truncation import orthonormalise, truncate
from latent_tensor.tensors import Contractible, SparseTensor, Tucker
from latent_tensor.tensors.format import brief
from latent_tensor.tensors.grouped import Grouped

MAX_CORE_CELLS = 2**24
_HELD_CELLS = 2**23  # of a projection: a larger one is made in pieces, and twice
_SPARE = 4
_BATCH = 1024  # sets of vectors in one contraction


def projection(tensor: Contractible, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
    """The unfolding of T times the other modes' transposed factors, by contractions alone."""
    ranks = [1 if m == mode else factor.shape[1] for m, factor in enumerate(factors)]
    parts = []
    for start in range(0, prod(ranks), _BATCH):
        choices = np.unravel_index(np.arange(start, min(start + _BATCH, prod(ranks))), ranks)
        vectors = [f.take(i, axis=1) for f, i in zip(factors, choices, strict=True)]
        parts.append(tensor.contract(vectors, mode))
    return np.hstack(parts, dtype=float)


def check_core(ranks: Sequence[int]) -> None:
    if prod(ranks) > MAX_CORE_CELLS:
        raise ValueError(
            f"A core of shape {brief(tuple(ranks))} is past the limit of {MAX_CORE_CELLS:,} "
            "numbers for a sparse or implicit tensor. Ask for a lower rank or a larger tol."
        )


class _Projected(Problem):
    resolution = 1e-14  # the loss is a difference of squared norms

    @abstractmethod
    def _guess(self, mode: int, rank: int) -> np.ndarray:
        """Independent columns to start from."""

    @abstractmethod
    def _update(self, factors: list[np.ndarray], mode: int) -> np.ndarray:
        """Improve one factor in place, and give the core."""

    def start(self, ranks: Sequence[int], previous: Fit | None = None) -> Fit:
        check_core(ranks)
        factors = [orthonormalise(self._guess(*pair))[0] for pair in enumerate(ranks)]
        return self.sweep(Fit(np.empty(ranks), factors, ()))

    def sweep(self, fit: Fit) -> Fit:
        factors = list(fit.factors)
        for mode in range(len(factors)):
            core = self._update(factors, mode)
        loss = self.weight - float(np.vdot(core, core))
        return Fit(np.ascontiguousarray(core), factors, (max(loss, 0) if self.weight else loss,))

    def _truncate(self, matrix: np.ndarray, factors: list[np.ndarray], mode: int) -> np.ndarray:
        start = factors[mode]
        cut = truncate(matrix, rank=start.shape[1], start=start, rng=self.rng, device=self.device)
        factors[mode] = cut.basis
        return cut.core


class ImplicitProblem(_Projected):
    """Any `Contractible`."""

    def __init__(
        self, tensor: Contractible, weight: float, rng: np.random.Generator, device: Cpu
    ) -> None:
        self.tensor, self.shape, self.weight = tensor, tuple(tensor.shape), weight
        self.rng, self.device = rng, device

    def _guess(self, mode: int, rank: int) -> np.ndarray:
        """The leading vectors of random combinations of the mode's fibres."""
        probes = [self.rng.standard_normal((size, 4 * rank + _SPARE)) for size in self.shape]
        return truncate(np.asarray(self.tensor.contract(probes, mode), float), rank=rank).basis

    def _update(self, factors: list[np.ndarray], mode: int) -> np.ndarray:
        ranks = [factor.shape[1] for factor in factors]
        core = self._truncate(projection(self.tensor, factors, mode), factors, mode)
        return np.moveaxis(core.reshape(-1, *ranks[:mode], *ranks[mode + 1 :]), 0, mode)


class SparseProblem(_Projected):
    """A sparse tensor with an entry in every slice."""

    def __init__(
        self, tensor: SparseTensor, weight: float, rng: np.random.Generator, device: Cpu
    ) -> None:
        self.tensor, self.shape, self.weight = tensor, tensor.shape, weight
        self.rng, self.device = rng, device

    def put(self, places: np.ndarray, values: np.ndarray) -> None:
        """Overwrite entries, by their places among the listed ones."""
        filled = self.tensor.values.copy()
        filled[places] = values
        self.tensor = self.tensor.with_values(filled)
        for slices in self._slices:
            slices.values = self.tensor.values[slices.order]

    def estimate(self, fit: Fit, places: np.ndarray) -> np.ndarray:
        """The fit's entries, by their places among the listed ones."""
        return Tucker(fit.core, fit.factors).at(self.tensor.indices[places])

    @cached_property
    def _slices(self) -> list[Grouped]:
        return self.device.workers.map(lambda m: Grouped(self.tensor, [m]), range(len(self.shape)))

    def _guess(self, mode: int, rank: int) -> np.ndarray:
        return leading_vectors(self.tensor, mode, rank, self.rng)

    def _update(self, factors: list[np.ndarray], mode: int) -> np.ndarray:
        slices, size = self._slices[mode], self.shape[mode]
        ranks = [factors[m].shape[1] for m in slices.others]
        step = max(1, max(_HELD_CELLS, 4 * factors[mode].size) // prod(ranks))
        pieces = [slice(start, start + step) for start in range(0, size, step)]

        def rows(piece: slice) -> np.ndarray:
            return slices.products(factors, self.device, piece).reshape(-1, prod(ranks))

        def project() -> np.ndarray:
            return sum((factors[mode][piece].T @ rows(piece) for piece in pieces), np.zeros(()))

        if len(pieces) == 1:
            core = self._truncate(rows(pieces[0]), factors, mode)
        else:  # one step of subspace iteration needs no more than a piece at a time
            directions = truncate(project()).core.T
            factors[mode] = orthonormalise(np.vstack([rows(p) @ directions for p in pieces]))[0]
            core = project()
        return core.reshape(-1, *ranks).transpose(np.argsort([mode, *slices.others]))
