"""A sparse tensor laid out for products along all modes but some."""

import math
from collections.abc import Sequence

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import split_rows
from latent_tensor.kernels.kronecker import sum_kronecker_rows
from latent_tensor.tensors.entries import sort_order
from latent_tensor.tensors.sparse import SparseTensor

_RUN_ENTRIES = 2**14  # enough to repay a thread


class Grouped:
    """The entries, in a group for each index of the `kept` modes that has any.

    Attributes:
        others: The modes left, of which there must be one, from the shortest to the longest.
        order: Where in the tensor each sorted entry lies.
        starts: Where each group begins, and the last ends.
        heads: Each group's indices in the kept modes.
        indices: Each entry's indices in the others.
    """

    def __init__(self, tensor: SparseTensor, kept: Sequence[int]) -> None:
        shape = tensor.shape
        self.others = sorted(set(range(len(shape))) - set(kept), key=lambda m: (shape[m], m))
        modes = [*kept, *self.others]
        indices = tensor.indices.take(modes, axis=1)
        self.order = sort_order(indices, tuple(shape[m] for m in modes))
        columns = indices.take(self.order, axis=0).T
        depths = np.full(len(self.order), -1, np.int8)
        for level in reversed(range(len(modes))):
            depths[:-1][columns[level, 1:] != columns[level, :-1]] = level - len(kept)
        self.starts = np.append(0, np.flatnonzero(depths < 0) + 1)
        self.heads = columns[: len(kept), self.starts[:-1]].T
        self.indices = np.ascontiguousarray(columns[len(kept) :].T, np.uint32)
        self.values, self._depths = tensor.values[self.order], np.maximum(depths, 0)

    def products(
        self, factors: Sequence[np.ndarray], device: Cpu, groups: slice = slice(None)
    ) -> np.ndarray:
        """Each group times the transposed (size, rank) factors: (groups, *ranks of `others`)."""
        matrices = [factors[mode] for mode in self.others]
        ranks = [matrix.shape[1] for matrix in matrices]
        sizes = np.array([matrix.size for matrix in matrices])
        widths = np.array([math.prod(ranks[level:]) for level in range(len(ranks))])
        layout = np.column_stack([sizes.cumsum() - sizes, ranks, widths.cumsum() - widths, widths])
        shared = np.concatenate(matrices, axis=None, dtype=float), layout.astype(np.uint64)
        first, stop, _ = groups.indices(len(self.heads))
        starts, result = self.starts[first : stop + 1], np.empty((stop - first, widths[0]))

        def multiply(run: slice) -> None:
            entries = starts[run.start : run.stop + 1], self.indices, self._depths, self.values
            sum_kronecker_rows(*entries, *shared, result[run])

        device.workers.map(multiply, split_rows(starts, 1 + np.ptp(starts) // _RUN_ENTRIES))
        return result.reshape(len(result), *ranks)
