"""Truncation of an array along a tree of its modes, from the leaves to the root.

Here every core ends in an axis for its own rank, the root's being one.
"""

import math
from dataclasses import dataclass

import numpy as np

from latent_tensor.decompose.trains.budget import Budget
from latent_tensor.decompose.trains.svd import stays_whole
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.slabs import as_slabs
from latent_tensor.linalg.truncation import ROUNDING, choose_rank, truncate
from latent_tensor.tensors.networks.tree import Tree

Cores = list[np.ndarray]

_WORTH_A_SWEEP = 0.95  # the share of the parameters that leaner ranks must get below


@dataclass(frozen=True)
class TreeSweep:
    """An array whose modes lie as the tree's leaves do, and the share of the data it has `lost`."""

    array: np.ndarray
    norm: float
    lost: float
    tree: Tree
    rng: np.random.Generator
    device: Cpu

    def fit(self, ranks: list[int] | None, tol: float | None) -> tuple[Cores, float]:
        """The cores, and their squared relative error."""
        cores, lost = self._sweep(ranks, tol)
        if tol is None:
            return cores, lost
        if not self.is_within(lost, tol):  # the ranks are too low, so none should go unused
            return self._sweep(ranks, None) if ranks else (cores, lost)
        # The first bases had to keep noise that later ones removed. Only now does that show.
        lean = _lean_ranks(cores, self.tree, (tol**2 - lost) * self.norm**2)
        if self._count(lean) < _WORTH_A_SWEEP * sum(core.size for core in cores):
            leaner = self._sweep(lean, None)
            if leaner[1] <= tol**2 * (1 - 1e-5):  # weights are measured to six digits
                return leaner
        return cores, lost

    def is_within(self, lost: float, tol: float | None) -> bool:
        return tol is None or lost <= tol**2 + len(self.tree.walk) * ROUNDING

    def _sweep(self, ranks: list[int] | None, tol: float | None) -> tuple[Cores, float]:
        """Each cut acts on what the earlier ones left, so their errors add in squares."""
        *below, root = self.tree.walk
        budget = Budget(len(below) + 1, None, tol, self.lost, 1 - self.lost)
        rest, weight, n_done, cores = self.array, self.norm**2, 0, {}
        for step, node in enumerate(below):
            # The first axes of `rest` belong to the nodes that are done and not yet joined.
            axis = n_done - len(self.tree.children[node])
            parts = rest.shape[axis : max(n_done, axis + 1)]
            rest = rest.reshape(*rest.shape[:axis], -1, *rest.shape[axis + len(parts) :])
            rank, allowed = ranks[node] if ranks else None, budget.allowed(step, weight)
            size = rest.shape[axis]
            if size**2 <= rest.size and stays_whole(as_slabs(rest, axis)[0], rank, allowed):
                basis = np.eye(size)
            else:
                cut = truncate(
                    rest, axis, rank=rank, allowed=allowed, rng=self.rng, device=self.device
                )
                budget.spend(cut.discarded, weight)
                basis, rest, weight = cut.basis, np.ascontiguousarray(cut.core), cut.weights.sum()
            cores[node], n_done = basis.reshape(*parts, -1), axis + 1
        cores[root] = rest[..., None]
        return [cores[node] for node in sorted(cores)], float(budget.lost)

    def _count(self, ranks: list[int]) -> int:
        sizes = dict(zip(self.tree.modes[-1], self.array.shape, strict=True))
        return sum(
            rank * (math.prod(ranks[part] for part in parts) if parts else sizes[node])
            for node, (rank, parts) in enumerate(zip([*ranks, 1], self.tree.children, strict=True))
        )


def tidied(cores: Cores, tree: Tree) -> Cores:
    """The same tensor, with no rank above the product of those it meets, and with stable signs."""
    cores = list(cores)
    for node in reversed(tree.walk):
        for axis, part in enumerate(tree.children[node]):
            if cores[node].shape[axis] ** 2 > cores[node].size:
                cut = truncate(np.ascontiguousarray(cores[node]), axis)
                cores[node], cores[part] = cut.core, cores[part] @ cut.basis
    for node in tree.walk:
        for axis, part in enumerate(tree.children[node]):
            columns = cores[part].reshape(-1, cores[part].shape[-1])
            signs = np.where(columns.max(axis=0) < -columns.min(axis=0), -1.0, 1.0)
            cores[part] = cores[part] * signs
            cores[node] = cores[node] * signs.reshape(-1, *[1] * (cores[node].ndim - axis - 1))
    return cores


def _lean_ranks(cores: Cores, tree: Tree, allowed: float) -> list[int]:
    """The ranks without the smallest weights of all unfoldings, up to `allowed` in all."""
    scales, spectra = {tree.walk[-1]: np.ones((1, 1))}, {}
    for node in reversed(tree.walk):
        for axis, part in enumerate(tree.children[node]):
            cut = truncate(cores[node] @ scales[node], axis)
            scales[part], spectra[part] = cut.basis * cut.weights**0.5, cut.weights
    weights = np.sort(np.concatenate(list(spectra.values())))[::-1]
    least = weights[choose_rank(weights, None, allowed)[0] - 1]
    return [max(1, int((spectra[node] >= least).sum())) for node in sorted(spectra)]
