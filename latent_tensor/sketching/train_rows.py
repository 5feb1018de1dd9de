"""Rows of a train's least-squares problems, drawn by their exact leverage scores.

With the centre at a mode, the problem's matrix is L ⊗ R, where L is the product of the cores before
it and R of those after. Both are orthonormal, so a row's score is its squared length, and the two
halves are independent (Bharadwaj, Rakhshan, Malik and Rabusseau 2024).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import padded
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.kernels.lanes import LANES
from latent_tensor.kernels.train_entries import extend_rows
from latent_tensor.linalg.arguments import as_count
from latent_tensor.linalg.seeds import as_generator
from latent_tensor.sketching.leverage import RowSample, RowSampler
from latent_tensor.tensors.format import check_cells
from latent_tensor.tensors.networks.cores import as_slices
from latent_tensor.tensors.networks.train import TensorTrain

ONE = np.eye(1, LANES)  # the table of the product of no slices
_BLOCK_WORK = 2**22  # multiply-adds that repay a thread


def sample_train(
    train: TensorTrain, mode: int, n_samples: int, *, random_state: Any = 0
) -> RowSample:
    """Draw fibres of a mode by their leverage scores in the least-squares problem for its core.

    `indices` are those of the other modes. With C the mode's core in `train.canonical(mode)`, the
    train's fibre is Σ row[a, b] · C[a, :, b], for each of the flat `rows`.
    """
    if not isinstance(train, TensorTrain):
        raise ValueError(f"A TensorTrain is needed, not {type(train).__name__}.")
    mode = as_count(mode, "mode", -train.order, train.order - 1) % train.order
    n_samples, rng = as_count(n_samples, "n_samples"), as_generator(random_state)
    check_cells((n_samples, max(train.order, max(train.rank) ** 2)), "A sample")
    with open_cpu(1):
        cores = train.canonical(mode).cores
        sides = cores[:mode], [core.T for core in cores[:mode:-1]]
        before, after = (list(map(SliceSampler, side)) for side in sides)
        indices = draw_fibres(before, after, n_samples, rng)
        rows = fibre_rows(cores, mode, indices)
    return RowSample(indices, rows, np.einsum("ja,ja->j", rows, rows) / rows.shape[1])


class SliceSampler:
    """Draws slice i of a left-orthonormal core with probability ∝ ‖core[:, i] @ h‖²."""

    def __init__(self, core: np.ndarray) -> None:
        self.core, self._rows = core, RowSampler(core.reshape(-1, core.shape[2]))

    def draw(self, table: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An index for each row h of a table."""
        return self._rows.draw(table[:, : self.core.shape[2]], rng) % self.core.shape[1]


def draw_fibres(
    before: Sequence[SliceSampler],
    after: Sequence[SliceSampler],
    n_samples: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The indices of `sample_train`. Each side is listed from its end, and `after` is mirrored."""
    heads, tails = (draw_side(side, n_samples, rng) for side in (before, after))
    return np.vstack([heads, tails[::-1]]).T.copy()


def fibre_rows(cores: Sequence[np.ndarray], mode: int, indices: np.ndarray) -> np.ndarray:
    """The rows of L ⊗ R at the (samples, order − 1) indices of the other modes."""
    columns, mirrored = indices.T.copy(), [core.T for core in cores[:mode:-1]]
    halves = side_rows(cores[:mode], columns[:mode]), side_rows(mirrored, columns[mode:][::-1])
    return np.einsum("ja,jb->jab", *halves).reshape(len(indices), -1)


def side_rows(cores: Sequence[np.ndarray], indices: np.ndarray) -> np.ndarray:
    """The rows of the cores' product L at (modes, samples) indices."""
    table, each = ONE.repeat(indices.shape[1], axis=0), np.arange(indices.shape[1])
    for core, column in zip(cores, indices, strict=True):
        table = extended(table, each, column, core, Cpu())
    return table[:, : cores[-1].shape[2] if cores else 1]


def extended(
    table: np.ndarray, parents: np.ndarray, indices: np.ndarray, core: np.ndarray, device: Cpu
) -> np.ndarray:
    """The table with the rows table[parents[j]] @ core[:, indices[j]], padded to whole lanes."""
    slices = as_slices(core, device)
    out, step = np.empty((len(parents), slices.shape[2])), 1 + _BLOCK_WORK // slices[0].size
    device.workers.map(
        lambda run: extend_rows(table, parents[run], indices[run], slices, out[run]),
        [slice(start, start + step) for start in range(0, len(out), step)],
    )
    return out


def draw_side(
    samplers: Sequence[SliceSampler], n_samples: int, rng: np.random.Generator
) -> np.ndarray:
    """The (modes, samples) indices of rows of L, drawn by their squared lengths.

    L's columns have equal mass, so a sample picks one. The cores before any mode are orthonormal,
    so the mode's index, given the later ones, depends on its own core alone.
    """
    rank = samplers[-1].core.shape[2] if samplers else 1
    table = np.eye(rank, padded(rank, LANES))[rng.integers(rank, size=n_samples)]
    indices, each = np.empty((len(samplers), n_samples), np.int64), np.arange(n_samples)
    for mode, sampler in reversed(list(enumerate(samplers))):
        indices[mode] = sampler.draw(table, rng)
        if mode:
            table = extended(table, each, indices[mode], sampler.core.T, Cpu())
            table /= np.sqrt(np.einsum("ja,ja->j", table, table))[:, None]  # or it would underflow
    return indices
