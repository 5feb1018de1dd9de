"""A graph's sparse matrix on the CPU."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from latent_tensor.kernels.device import Rows, split_rows
from latent_tensor.kernels.memberships import SLOT, update_memberships
from latent_tensor.kernels.products import step_tile

if TYPE_CHECKING:
    from latent_tensor.kernels.cpu import Cpu

_ENTRIES_PER_RUN, _MAX_RUNS, _MAX_FLOW_CELLS = 2**15, 32, 2**24


class CpuRows(Rows):
    def __init__(self, device: "Cpu", matrix: sparse.csr_array) -> None:
        if matrix.indices.dtype != np.int32:  # or else every block would convert them all
            places = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
            matrix = sparse.csr_array((matrix.data, *places), matrix.shape)
        self._device, self._matrix = device, matrix

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        return self._matrix @ vectors

    def times(self, rows: slice, matrix: np.ndarray) -> np.ndarray:
        return self._device.alone.shard(self._matrix, rows).times(matrix)

    def step(
        self,
        source: np.ndarray,
        current: np.ndarray,
        previous: np.ndarray,
        factors: Sequence[float],
    ) -> None:
        numbers = np.array(factors, np.float32)
        self._device.map(
            lambda run: step_tile(*self._csr(run), source, current[run], previous[run], numbers),
            self._runs,
        )

    def update_memberships(
        self, own: np.ndarray, others: np.ndarray, rates: np.ndarray, discount: float
    ) -> tuple[np.ndarray, np.ndarray]:
        table, shape = self._device.empty_table(*own.shape), rates.shape[1:]
        old, known, new = (each.view(SLOT) for each in (own, others, table))

        def step(run: slice) -> np.ndarray:
            flows = np.zeros(shape)
            update_memberships(*self._csr(run), old[run], known, rates, discount, new[run], flows)
            return flows

        # The runs depend on the data alone, since the sum of their flows depends on them.
        most = min(_MAX_RUNS, _MAX_FLOW_CELLS // rates[0].size)
        n_runs = max(1, min(most, 1 + self._matrix.nnz // _ENTRIES_PER_RUN))
        return table, reduce(
            np.add, self._device.map(step, split_rows(self._matrix.indptr, n_runs))
        )

    @cached_property
    def _runs(self) -> list[slice]:
        n_runs = min(8 * self._device.workers.n_threads, 1 + self._matrix.nnz // _ENTRIES_PER_RUN)
        return split_rows(self._matrix.indptr, n_runs)

    def _csr(self, run: slice) -> tuple[np.ndarray, ...]:
        matrix = self._matrix
        return matrix.indptr[run.start : run.stop + 1], matrix.indices, matrix.data
