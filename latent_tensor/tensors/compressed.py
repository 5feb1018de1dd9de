"""A sparse tensor laid out for many contractions."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import padded
from latent_tensor.kernels.lanes import LANES
from latent_tensor.kernels.slices import contract_slices
from latent_tensor.tensors.contraction import other_factors
from latent_tensor.tensors.entries import Slices, group_by_mode

if TYPE_CHECKING:
    from latent_tensor.tensors.sparse import SparseTensor

_TILE = 4 * LANES  # columns taken at a time: their sums stay in registers
# Each mode's layout holds the indices of all the others. Past this order none is kept, so that
# memory stays in proportion to the tensor's, and one compiled kernel serves all orders.
_LOW_ORDER = 12
# Entries in a block: enough to repay a thread, and few enough for Ctrl-C.
_LEAST_BLOCK, _MOST_BLOCK, _ENOUGH_BLOCKS = 2**15, 2**18, 16


class Compressed:
    """The entries of a `SparseTensor`, grouped by each mode that is asked for."""

    def __init__(self, tensor: "SparseTensor", device: Cpu) -> None:
        self.tensor, self.device, self.shape = tensor, device, tensor.shape
        self._layouts: dict[int, tuple[Slices, np.ndarray]] = {}

    def norm(self) -> float:
        return self.tensor.norm()

    def contract(self, factors: Sequence[np.ndarray], mode: int) -> np.ndarray:
        """As `Contractible.contract`."""
        others = other_factors(self.shape, [np.asarray(factor) for factor in factors], mode)
        if not others:
            return np.repeat(self.tensor.to_dense()[:, None], np.shape(factors[0])[-1], axis=1)
        size, width = self.shape[mode], others[0].shape[1]
        if not self.tensor.n_entries:
            return np.zeros((size, width))
        slices, blocks = self._layout(mode)
        result = self.device.empty((size + len(blocks), padded(width, LANES)), float)
        for column in range(0, width, _TILE):
            table, bases = self._stack([f[:, column : column + _TILE] for f in others])
            tile = tuple(range(0, table.shape[1], LANES))
            task = partial(contract_slices, tuple(slices), table, bases, tile, result, column)
            self.device.workers.map(task, blocks)
        np.add.at(result[:size], blocks[1:, 2] - 1, result[size + 1 :])
        return np.ascontiguousarray(result[:size, :width])

    def _layout(self, mode: int) -> tuple[Slices, np.ndarray]:
        if len(self.shape) > _LOW_ORDER:
            return self._lay_out(mode)
        if mode not in self._layouts:
            # A caller that asks for a second mode will want them all.
            rest = [m for m in range(len(self.shape)) if m not in self._layouts]
            modes = rest if self._layouts else [mode]
            self._layouts |= zip(modes, self.device.workers.map(self._lay_out, modes), strict=True)
        return self._layouts[mode]

    def _lay_out(self, mode: int) -> tuple[Slices, np.ndarray]:
        # Narrow indices matter: the kernel runs at nearly the speed of memory.
        tensor, dtype = self.tensor, np.min_scalar_type(max(2**16, *self.shape) - 1)
        slices = group_by_mode(tensor.indices, tensor.values, mode, self.shape[mode], dtype)
        return slices, _blocks(slices.starts)

    def _stack(self, factors: list[np.ndarray]) -> tuple[np.ndarray, tuple[int, ...] | np.ndarray]:
        """One table of aligned whole vectors, and the offset of each factor in it."""
        *firsts, n_rows = accumulate(map(len, factors), initial=0)
        width = factors[0].shape[1]
        table = self.device.empty((n_rows, padded(width, LANES)), float)
        np.concatenate(factors, out=table[:, :width])
        table[:, width:] = 0
        bases = tuple(first * table.shape[1] for first in firsts)
        return table, bases if len(self.shape) <= _LOW_ORDER else np.array(bases)


def _blocks(starts: np.ndarray) -> np.ndarray:
    """Equal runs of entries, as `contract_slices` takes them. They cut through heavy slices."""
    size, n_entries = len(starts) - 1, int(starts[-1])
    wanted = max(1, min(n_entries // _LEAST_BLOCK, _ENOUGH_BLOCKS), n_entries // _MOST_BLOCK)
    n_blocks = 1 << (wanted.bit_length() - 1)
    cuts = np.arange(n_blocks + 1) * n_entries // n_blocks
    firsts = np.append(np.searchsorted(starts, cuts[:-1]), size)
    spares = size + np.arange(n_blocks)
    return np.column_stack([cuts[:-1], cuts[1:], firsts[:-1], firsts[1:], spares])
