"""Least-squares steps on fibres drawn by their leverage scores."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from latent_tensor.decompose.trains.exact import Steps, measured_loss
from latent_tensor.decompose.trains.skeleton import check_read
from latent_tensor.decompose.trains.sweeps import Cores, Partial
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.least_squares import solve_rows
from latent_tensor.sketching.train_rows import SliceSampler, draw_side, fibre_rows, side_rows
from latent_tensor.tensors.fibre_sums import fibre_sums
from latent_tensor.tensors.format import check_cells
from latent_tensor.tensors.networks.cores import entries
from latent_tensor.tensors.target import Target, as_target

Loss = Callable[[Cores, int], float]

# Each core adds about its unknowns over its rows to the squared error. Together they may add this.
_EXCESS = 0.05
_MOST_PAIRS = 8
_SETTLED = 0.98  # a sweep that leaves more of the squared error is the last
# An array of more cells is judged on a probe, if its weight is spread over enough of the probe.
_READ_WHOLE, _PROBE, _SPREAD = 2**24, 2**14, 200


def n_rows(n_samples: int | None, order: int, n_unknowns: int) -> int:
    """How many rows a step has, for so many unknowns in a slice."""
    return n_samples or math.ceil(order * n_unknowns / _EXCESS)


def solved(gram: np.ndarray, products: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The core whose flat slices x have gram @ x = products[i]."""
    slices, products = np.empty(products.shape), np.ascontiguousarray(products)
    solve_rows(gram, products, slices, False, slices)
    return np.ascontiguousarray(slices.reshape(-1, shape[0], shape[2]).swapaxes(0, 1))


def spread_probe(array: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Target] | None:
    """Uniform cells and their checked values; None if a few of those carry the weight."""
    cells = np.sort(rng.integers(array.size, size=_PROBE))
    probe = as_target(array.reshape(-1)[cells]).complete()
    if probe.scale != 1 or probe.norm**4 <= _SPREAD * np.square(np.square(probe.tensor)).sum():
        return None
    return cells, probe


def probed(array: Any, rng: np.random.Generator) -> tuple[Target, Loss] | None:
    """A large array that is neither checked nor copied, and its error on a uniform sample."""
    plain = isinstance(array, np.ndarray) and not np.ma.isMaskedArray(array)
    if not plain or array.size <= _READ_WHOLE or not array.flags.c_contiguous:
        return None
    if (found := spread_probe(array := np.asarray(array), rng)) is None:
        return None
    cells, probe = found
    indices = np.column_stack(np.unravel_index(cells, array.shape))

    def loss(cores: Cores, _: int) -> float:
        residuals = entries(cores, indices, Cpu()) - probe.tensor
        return float(residuals @ residuals) / probe.norm**2

    return Target(array, probe.norm * (array.size / _PROBE) ** 0.5), loss


class SampledSteps(Steps):
    """Fresh fibres for every step. `loss` stands in for a pass over the data."""

    def __init__(
        self,
        target: Target,
        loss: Loss | None,
        n_samples: int | None,
        rng: np.random.Generator,
        device: Cpu,
    ) -> None:
        self._target, self._loss, self._rng, self._device = target, loss, rng, device
        self._n_samples = n_samples
        self._fibres = fibre_sums(target.tensor, device)
        self._before = Partial[list[SliceSampler]]([], lambda x, c, _: [*x, SliceSampler(c)])
        self._after = Partial[list[SliceSampler]]([], lambda x, c, _: [*x, SliceSampler(c.T)])

    def solve(self, cores: Cores, mode: int) -> np.ndarray:
        shape, (left, _, right) = self._target.shape, cores[mode].shape
        others = shape[:mode] + shape[mode + 1 :]
        count = n_rows(self._n_samples, len(shape), left * right)
        check_cells((min(count, math.prod(others)), max(left * right, len(shape))), "A sample")
        if math.prod(others) <= count:
            indices = np.indices(others).reshape(len(others), -1).T.copy()
            rows = weighted = fibre_rows(cores, mode, indices)
        else:
            indices, rows, weighted = self._draw(cores, mode, count)
        with np.errstate(invalid="ignore", over="ignore"):
            products = self._fibres.times(mode, indices, weighted)
        check_read(products)
        if not products.any():  # only empty fibres were drawn, which must not end the fit
            return cores[mode]
        return solved(rows.T @ rows, products, cores[mode].shape)

    def _draw(self, cores: Cores, mode: int, count: int) -> tuple[np.ndarray, ...]:
        """Indices, their rows over the root of their chance, and over the chance.

        Each half of a row is paired with several other halves. Every pair has the exact law, and
        while they are no more than a rank, sharing at most doubles the variance.
        """
        n_pairs = min(len(cores[mode]), cores[mode].shape[2], _MOST_PAIRS)
        n_halves, halves = -(-count // n_pairs), []
        for samplers in self._before(cores[:mode]), self._after(cores[:mode:-1]):
            drawn = draw_side(samplers, n_halves, self._rng)
            rows = side_rows([sampler.core for sampler in samplers], drawn)
            lengths = np.sqrt(np.einsum("ja,ja->j", rows, rows))
            halves.append((drawn, rows / lengths[:, None], lengths))
        (heads, left, left_lengths), (tails, right, right_lengths) = halves
        first, step = np.divmod(np.arange(n_halves * n_pairs), n_pairs)
        second = (first + step) % n_halves
        rows = np.einsum("ja,jb->jab", left.take(first, 0), right.take(second, 0))
        rows, lengths = rows.reshape(len(rows), -1), left_lengths[first] * right_lengths[second]
        indices = np.vstack([heads.take(first, 1), tails[::-1].take(second, 1)])
        return indices.T.copy(), rows, rows / lengths[:, None]

    def loss(self, cores: Cores, centre: int) -> float:
        if self._loss:
            return self._loss(cores, centre)
        return measured_loss(self._target, cores, centre, self._device)

    def settled(self, before: float, after: float) -> bool:
        return after > _SETTLED * before
