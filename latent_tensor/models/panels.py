"""Whitened samples laid out for the kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import padded
from latent_tensor.kernels.runtime import read_only
from latent_tensor.kernels.sample_panels import PANEL, TILE, fill_panels, pick_samples
from latent_tensor.linalg.slabs import kernel_runs

_WORK_OF_A_SOURCE = 32  # multiply-adds that take as long as its nonlinearity


@dataclass(frozen=True)
class Panels:
    """Whitened samples z of `size` numbers each, and `squares`, each one's |z|²."""

    array: np.ndarray
    squares: np.ndarray
    size: int
    device: Cpu

    @classmethod
    def of(cls, data: np.ndarray, mean: np.ndarray, matrix: np.ndarray, device: Cpu) -> Self:
        """z = Wᵀ (x − mean) for the rows x, and W = `matrix`."""
        n_samples, rows = len(data), tiled(matrix.T, float)
        array = device.empty((-(-n_samples // PANEL), len(rows) * PANEL), np.float32)
        squares = np.empty((len(array), PANEL), np.float32)
        fill = partial(fill_panels, read_only(data), mean, rows, array, squares)
        device.workers.map(fill, kernel_runs(n_samples, n_samples * rows.size, PANEL))
        return cls(array, squares.ravel()[:n_samples], matrix.shape[1], device)

    @property
    def n_samples(self) -> int:
        return len(self.squares)

    def take(self, samples: np.ndarray) -> "Panels":
        """The samples at these positions."""
        array = self.device.empty((-(-len(samples) // PANEL), self.array.shape[1]), np.float32)
        array[-1] = 0
        pick_samples(self.array, samples, array)
        return Panels(array, self.squares[samples], self.size, self.device)

    def average(self, kernel: Callable[..., np.ndarray], unmixing: np.ndarray, *rest: Any) -> Any:
        """The mean over the samples of what a kernel sums, with a row for each of `unmixing`."""
        rows = tiled(unmixing, np.float32)
        work = self.n_samples * len(rows) * (self.size + _WORK_OF_A_SOURCE) // 2
        runs = kernel_runs(self.n_samples, work, PANEL)
        first, *others = self.device.workers.map(partial(kernel, self.array, rows, *rest), runs)
        return sum(others, first)[: len(unmixing)] / self.n_samples

    def sources(self, unmixing: np.ndarray) -> np.ndarray:
        """`unmixing` @ z, (sources, samples)."""
        panels = self.array.reshape(len(self.array), -1, PANEL)[:, : self.size]
        products = (unmixing.astype(np.float32) @ panels).swapaxes(0, 1)
        return products.reshape(len(unmixing), -1)[:, : self.n_samples]


def tiled(matrix: np.ndarray, dtype: Any) -> np.ndarray:
    """With zeros up to whole tiles."""
    n_rows, width = matrix.shape
    whole: np.ndarray = np.zeros((padded(n_rows, TILE), padded(width, TILE)), dtype)
    whole[:n_rows, :width] = matrix
    return whole
