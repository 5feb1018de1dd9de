"""Exact least-squares steps. In canonical form the best core is the tensor's projection."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from latent_tensor.decompose.trains.listed import Listed
from latent_tensor.decompose.trains.sweeps import Cores, Partial
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.slabs import residual, times
from latent_tensor.linalg.truncation import RESOLVED
from latent_tensor.tensors.networks.cores import entries
from latent_tensor.tensors.networks.gauge import from_left, from_right
from latent_tensor.tensors.sparse import SparseTensor
from latent_tensor.tensors.target import Target

_SETTLED = 1e-4  # of the squared error, or of the fitted weight where that is smaller


class Steps(ABC):
    """One way to solve for a core, and to measure the result."""

    exact = False  # whether no step can lose, and `loss` holds only after one

    @abstractmethod
    def solve(self, cores: Cores, mode: int) -> np.ndarray:
        """The core at the centre, given the others."""

    @abstractmethod
    def loss(self, cores: Cores, centre: int) -> float:
        """The squared relative error, after a step at the centre."""

    def settled(self, before: float, after: float) -> bool:
        """Whether to stop, given the losses before and after a sweep."""
        return before - after <= _SETTLED * min(after, 1 - after)


def exact_steps(target: Target, device: Cpu) -> Steps:
    sparse = isinstance(target.tensor, SparseTensor)
    return (_SparseSteps if sparse else _DenseSteps)(target, device)


def measured_loss(target: Target, cores: Cores, centre: int, device: Cpu) -> float:
    """The squared relative error of any canonical cores, from one pass over the entries."""
    tensor = target.tensor
    if isinstance(tensor, SparseTensor):
        shared = float(entries(cores, tensor.indices, device) @ tensor.values)
        own = float(np.vdot(cores[centre], cores[centre]))
        return max(1 + (own - 2 * shared) / target.norm**2, 0.0)
    split = _middle(target.shape)
    left, right = _bases(False)(cores[:split]), _bases(True)(cores[: split - 1 : -1])
    slabs = tensor.reshape(1, len(left), len(right))
    return residual(slabs, left, right.T[None], device) / target.norm**2


def _bases(from_end: bool) -> Partial[np.ndarray]:
    """The (cells, rank) product of the first cores, or of the last ones given from the end."""

    def extend(basis: np.ndarray, core: np.ndarray, _: int) -> np.ndarray:
        if from_end:
            return from_right(core, basis.T).reshape(len(core), -1).T
        return from_left(basis, core).reshape(-1, core.shape[2])

    return Partial(np.ones((1, 1)), extend)


class _SparseSteps(Steps):
    exact = True

    def __init__(self, target: Target, device: Cpu) -> None:
        self._listed = Listed(target.tensor.indices, target.tensor.values, target.shape, device)
        self._norm = target.norm

    def solve(self, cores: Cores, mode: int) -> np.ndarray:
        return self._listed.solve(cores, mode)

    def loss(self, cores: Cores, centre: int) -> float:
        return max(1 - float(np.vdot(cores[centre], cores[centre])) / self._norm**2, 0.0)


class _DenseSteps(Steps):
    """Projects the array on one half of the train, which serves all steps in the other half.

    So a sweep reads it once, and nothing else is larger than the rank times a half's cells.
    """

    exact = True

    def __init__(self, target: Target, device: Cpu) -> None:
        self._target, self._device, self._split = target, device, _middle(target.shape)
        self._halves = _bases(False), _bases(True)
        self._projections = Partial(None, self._on_left), Partial(None, self._on_right)

    def solve(self, cores: Cores, mode: int) -> np.ndarray:
        split = self._split
        if mode < split:
            rest = self._projections[1]([self._halves[1](cores[: split - 1 : -1])])
            before, after = cores[:mode], cores[mode + 1 : split]
        else:
            rest = self._projections[0]([self._halves[0](cores[:split])])
            before, after = cores[split:mode], cores[mode + 1 :]
        for core in before:
            matrix = core.reshape(-1, core.shape[2])
            rest = times(matrix.T, rest.reshape(1, len(matrix), -1), self._device)
        for core in reversed(after):
            matrix = core.reshape(len(core), -1)
            rest = times(matrix, rest.reshape(-1, matrix.shape[1], 1), self._device)
        return rest.reshape(cores[mode].shape)

    def loss(self, cores: Cores, centre: int) -> float:
        loss = 1 - float(np.vdot(cores[centre], cores[centre])) / self._target.norm**2
        return loss if loss > RESOLVED else measured_loss(self._target, cores, centre, self._device)

    def _on_left(self, _: Any, basis: np.ndarray, depth: int) -> Any:
        return times(basis.T, self._target.tensor.reshape(1, len(basis), -1), self._device)

    def _on_right(self, _: Any, basis: np.ndarray, depth: int) -> Any:
        return times(basis.T, self._target.tensor.reshape(-1, len(basis), 1), self._device)


def _middle(shape: tuple[int, ...]) -> int:
    """The bond that cuts the cells most evenly."""
    return min(range(1, len(shape)), key=lambda m: math.prod(shape[:m]) + math.prod(shape[m:]))
