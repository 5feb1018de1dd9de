"""Whitened samples with their targets, and a network on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from latent_tensor.kernels.neurons import activate, sum_gradients
from latent_tensor.kernels.sample_panels import PANEL
from latent_tensor.linalg.slabs import kernel_runs
from latent_tensor.models.panels import Panels, tiled

_FEW, _PROBED = 4096, 256


class Net(NamedTuple):
    """The outputs `second` σ(`first` z) + `skip` z, where z₀ = 1.

    The shapes are (units, size), (outputs, units) and (outputs, size). A finished network's `skip`
    has one column, the intercepts.
    """

    first: np.ndarray
    second: np.ndarray
    skip: np.ndarray


@dataclass(frozen=True)
class Problem:
    """What a network is fitted to.

    Attributes:
        panels: z: a one, and then the whitened features.
        targets: (outputs, samples): standardised numbers, or a one for each sample's class.
        prior: (size,). How much weight decay acts on each of z's coordinates.
    """

    panels: Panels
    targets: np.ndarray
    are_classes: bool
    kind: int
    prior: np.ndarray
    on_pass: Callable[[], object]

    @property
    def n_samples(self) -> int:
        return self.panels.n_samples

    @cached_property
    def z(self) -> np.ndarray:
        """(size, samples)."""
        array, size = self.panels.array, self.panels.size
        rows = array.reshape(len(array), -1, PANEL)[:, :size].swapaxes(0, 1)
        return rows.reshape(size, -1)[:, : self.n_samples]

    def some(self, count: int, rng: np.random.Generator) -> Self:
        """At most `count` of the samples."""
        if count >= self.n_samples:
            return self
        chosen = np.sort(rng.choice(self.n_samples, count, replace=False))
        return replace(self, panels=self.panels.take(chosen), targets=self.targets[:, chosen])

    @property
    def few(self) -> Self:
        """Enough of the samples to judge the curvature by."""
        return self if self.n_samples <= _FEW else self._few  # cached, it would form a cycle

    @cached_property
    def _few(self) -> Self:
        return self.some(_FEW, np.random.default_rng(0))

    @cached_property
    def roughness(self) -> float:
        """A bound on the noise: half the targets' mean squared change to the nearest sample."""
        z, targets = self.few.z, self.few.targets
        probed = slice(None, None, 1 + z.shape[1] // _PROBED)
        squares = (z * z).sum(axis=0)
        distances = squares[probed, None] + squares - 2 * z[:, probed].T @ z
        distances[distances < 1e-5 * squares] = np.inf  # a repeated sample says nothing of noise
        return float(((targets[:, probed] - targets[:, distances.argmin(axis=1)]) ** 2).mean() / 2)

    def exact(self) -> Self:
        """In float64, for minimisers that take differences."""
        return replace(self, panels=replace(self.panels, array=self.panels.array.astype(float)))

    def activate(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """σ and σ′. It may overwrite the inputs."""
        values = np.ascontiguousarray(inputs, np.float32)
        slopes = np.empty_like(values)
        activate(self.kind, values.ravel(), slopes.ravel())
        return values, slopes

    def hidden(self, first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's values and slopes, (units, samples)."""
        return self.activate(first.astype(np.float32) @ self.z)

    def predictions(self, net: Net, hidden: np.ndarray) -> np.ndarray:
        """The expected targets, given the units' values."""
        outputs = net.second.astype(np.float32) @ hidden
        outputs += net.skip.astype(np.float32) @ self.z[: net.skip.shape[1]]
        if self.are_classes:
            outputs = np.exp(np.maximum(outputs - outputs.max(axis=0), -30))
            outputs /= outputs.sum(axis=0)
        return outputs

    def gradient(self, net: Net) -> tuple[float, Net]:
        """The sum of half the squared errors, or of the cross-entropies; and its gradient."""
        self.on_pass()
        array = self.panels.array
        first, second, skip = (tiled(layer, array.dtype) for layer in net)
        layers = first, second, second.T.copy(), skip
        work = self.n_samples * (first.size + second.size)
        task = partial(sum_gradients, array, self._wanted, layers, self.kind, self.are_classes)
        parts = self.panels.device.workers.map(task, kernel_runs(self.n_samples, work, PANEL))
        loss, *sums = (sum(others, one) for one, *others in zip(*parts, strict=True))
        return loss, Net(*(g[: len(w), : w.shape[1]] for g, w in zip(sums, net, strict=True)))

    @cached_property
    def _wanted(self) -> np.ndarray:
        """The targets in panels."""
        array = self.panels.array
        rows = np.pad(self.targets, ((0, 0), (0, -self.n_samples % PANEL))).astype(array.dtype)
        return rows.reshape(len(rows), -1, PANEL).swapaxes(0, 1).reshape(len(array), -1).copy()
