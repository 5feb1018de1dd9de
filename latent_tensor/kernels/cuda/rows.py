"""Sparse rows of any length on the GPU: a graph's matrix, or the slices of a tensor."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from latent_tensor.kernels.cuda import shares, sums
from latent_tensor.kernels.cuda.launching import by_warps, spread
from latent_tensor.kernels.device import Array, Device, Rows

PIECE = 256  # the most entries that one thread sums, so that a hub keeps no others waiting
_FLOW_UNITS = 2.0**61  # shared by all the weight in a matrix


class CudaRows(Rows):
    """`indptr` is on the host, and the entries are on the card.

    An entry's `places` are one column with a float32 value, or several with a float64 one.
    """

    def __init__(self, device: Device, indptr: np.ndarray, places: Array, values: Array) -> None:
        self._device, self._xp = device, device.xp
        self._indptr = indptr.astype(np.int64, copy=False)
        self._places, self._values = places, values

    def __matmul__(self, vectors: Array) -> Array:
        if vectors.ndim == 1:
            return (self @ vectors[:, None])[:, 0]
        starts = self._pieces[0]
        return self._gathered(multiply(self._xp, (starts, self._places, self._values), vectors))

    def squares(self, source: Array) -> Array:
        """As `sums.sum_squares`. The values are not read."""
        starts = self._pieces[0]
        target = self._xp.empty((len(starts) - 1, source.shape[1] ** 2))
        spread(sums.sum_squares, target.size)(starts, self._places, source, target)
        return self._gathered(target)

    def times(self, rows: slice, matrix: Array) -> Array:
        indptr = self._indptr[rows.start : rows.stop + 1]
        return CudaRows(self._device, indptr, self._places, self._values) @ matrix

    def step(
        self, source: Array, current: Array, previous: Array, factors: Sequence[float]
    ) -> None:
        a, b, c = map(float, factors)
        previous[...] = a * (self @ source) + b * current + c * previous

    def update_memberships(
        self, own: Array, others: Array, rates: np.ndarray, discount: float
    ) -> tuple[Array, np.ndarray]:
        xp, units = self._xp, _FLOW_UNITS / (1 + float(self._values.sum(dtype=float)))
        table, flows = xp.zeros_like(own), xp.zeros(rates.shape[1:], np.int64)
        entries = xp.asarray(self._indptr), self._places, self._values
        by_warps(shares.update_memberships, len(own))(
            *entries, (own, others, table), xp.asarray(rates), discount, units, flows
        )
        return table, self._device.to_host(flows) / units

    @cached_property
    def _pieces(self) -> tuple[Array, "CudaRows | None"]:
        """Where each piece starts and, if any row was cut, the matrix that adds the pieces."""
        xp, indptr, lengths = self._xp, self._indptr, np.diff(self._indptr)
        if lengths.max(initial=0) <= PIECE:
            return xp.asarray(indptr), None
        counts = -(-lengths // PIECE)
        firsts = np.append(0, np.cumsum(counts))
        starts = np.repeat(indptr[:-1] - PIECE * firsts[:-1], counts)
        starts += PIECE * np.arange(len(starts))
        places = xp.arange(len(starts), dtype=self._places.dtype)
        places = places if self._places.ndim == 1 else places[:, None]
        ones = xp.ones(len(starts), self._values.dtype)
        return xp.asarray(np.append(starts, indptr[-1])), CudaRows(
            self._device, firsts, places, ones
        )

    def _gathered(self, parts: Array) -> Array:
        gather = self._pieces[1]
        return parts if gather is None else gather @ parts


def multiply(xp: Any, csr: tuple[Array, ...], matrix: Array) -> Array:
    """The product with rows that are all on the card, and short."""
    n_rows, width, dtype = len(csr[0]) - 1, matrix.shape[1], csr[2].dtype
    source, target = xp.ascontiguousarray(matrix, dtype), xp.empty((n_rows, width), dtype)
    if csr[1].ndim == 1:
        spread(sums.multiply, n_rows * -(-width // sums.COLUMNS_PER_THREAD))(*csr, source, target)
    else:
        spread(sums.sum_products, target.size)(*csr, source, target)
    return target
