"""Arithmetic on the checked cores of trains and rings."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.device import padded
from latent_tensor.kernels.lanes import LANES
from latent_tensor.kernels.train_entries import extend_rows
from latent_tensor.linalg.roots import root
from latent_tensor.linalg.slabs import thin_times, widened
from latent_tensor.tensors.format import check_cells, frobenius
from latent_tensor.tensors.networks.gauge import from_left, from_right
from latent_tensor.tensors.networks.powers import levelled, split_power, times_power, with_power

Cores: TypeAlias = Sequence[np.ndarray]

_BLOCK_NUMBERS = 2**15  # partial products that stay in the cache
_KERNEL_CELLS = 2**16  # of a core, from which the thin kernel outruns BLAS
_LARGE_RING = 2**18  # cells of a core once the ring is opened
_NORM_PIVOT = 1e-3  # a norm then keeps 13 digits


def added(first: Cores, second: Cores, closed: bool) -> list[np.ndarray]:
    """Block-diagonal cores. The outer bond of a train, which is not `closed`, stays at rank one."""
    result = []
    for a, b in zip(first, second, strict=True):
        shape = (len(a) + len(b), a.shape[1], a.shape[2] + b.shape[2])
        check_cells(shape, "A core")
        result.append(core := np.zeros(shape))
        core[: len(a), :, : a.shape[2]], core[len(a) :, :, a.shape[2] :] = a, b
    if not closed:
        result[0] = result[0].sum(axis=0, keepdims=True)
        result[-1] = result[-1].sum(axis=2, keepdims=True)
    return result


def multiplied(first: Cores, second: Cores, pattern: str = "aib,cid->acibd") -> list[np.ndarray]:
    """Cores whose ranks are the products of the two chains'; by default of the Hadamard product."""
    result, power = [], 0
    for pair in zip(first, second, strict=True):
        (a, p), (b, q) = map(split_power, pair)
        before, after = len(a) * len(b), a.shape[-1] * b.shape[-1]
        check_cells((before, a.shape[1], *b.shape[2:-1], after), "A core")
        core = np.einsum(pattern, a, b, optimize=a.ndim > 3, order="C")
        result.append(core.reshape(before, *core.shape[2:-2], after))
        power += p + q
    return with_power(result, power)


def opened(cores: Cores) -> list[np.ndarray]:
    """A ring as a train, which carries the closing bond along all the others."""
    if (rank := len(cores[0])) == 1:
        return list(cores)
    check_cells((rank**2, max(core.size for core in cores)), "A core")
    result = [np.kron(np.eye(rank)[:, None], core) for core in cores]
    result[0] = from_left(np.eye(rank).reshape(1, -1), result[0])
    result[-1] = result[-1] @ np.eye(rank).reshape(-1, 1)
    return result


def right_roots(cores: Cores, least: float, device: Cpu) -> Iterator[tuple[np.ndarray, int]]:
    """For each of a train's `levelled` cores from the last, a matrix R and a power of two.

    A row vector times R has the length that it has times that core and all after it.
    """
    factor, power = np.ones((1, 1)), 0
    for core in reversed(cores):
        if core.size > _KERNEL_CELLS and factor.shape[1] >= LANES:  # its padding adds no length
            rows = thin_times(
                np.ascontiguousarray(core).reshape(-1, len(factor), 1), widened(factor), device
            )
        else:
            rows = from_right(core, factor)
        factor, own = split_power(root(rows.reshape(len(core), -1).T, least, device).T)
        power += own
        yield factor, power


def norm(cores: Cores, device: Cpu) -> float:
    """By roots and not squares, so that a difference keeps the digits that its terms share."""
    cores, power = levelled(cores)
    if len(cores[0]) > 1 and len(cores[0]) ** 2 * max(core.size for core in cores) > _LARGE_RING:
        # Squares cost far less here. Where they cancel, another scale rounds them differently.
        first, second = (inner([cores[0] * x, *cores[1:]], cores) / x for x in (1, math.e))
        if abs(first - second) < 1e-12 * first < math.inf:
            return times_power(first**0.5, power)
    *_, (factor, own) = right_roots(opened(cores), _NORM_PIVOT, device)
    return times_power(frobenius(factor), power + own)


def inner(first: Cores, second: Cores) -> float:
    """The sum over all cells of the two chains' products."""
    (first, p), (second, q) = levelled(first), levelled(second)
    ranks, power = (len(first[0]), len(second[0])), p + q
    overlaps = np.eye(math.prod(ranks)).reshape(-1, *ranks)  # one for each pair of closing indices
    for a, b in zip(first, second, strict=True):
        half = overlaps.reshape(-1, len(b)) @ b.reshape(len(b), -1)
        half = half.reshape(len(overlaps), -1, b.shape[2])
        overlaps, own = split_power(a.reshape(-1, a.shape[2]).T @ half)
        power += own
    return times_power(np.trace(overlaps.reshape(len(overlaps), -1)), power)


def entries(cores: Cores, indices: np.ndarray, device: Cpu) -> np.ndarray:
    """The entries at checked indices."""
    if len(indices) < max(core.shape[1] for core in cores):  # lay out only the slices in use
        cores = [core[:, column] for core, column in zip(cores, indices.T, strict=True)]
        indices = np.repeat(np.arange(len(indices))[:, None], len(cores), axis=1)
    slices = [as_slices(core, device) for core in cores]
    height, width = len(cores[0]), max(x.shape[2] for x in slices)
    result, step = np.empty(len(indices)), max(1, _BLOCK_NUMBERS // (height * width))

    def fill(start: int) -> None:
        block = indices[start : start + step]
        rows = slices[0].take(block[:, 0], axis=0).reshape(len(block) * height, -1)
        each, columns = np.arange(len(rows)), block.repeat(height, axis=0).T.copy()
        for later, column in zip(slices[1:], columns[1:], strict=True):
            rows, earlier = np.empty((len(each), later.shape[2])), rows
            extend_rows(earlier, each, column, later, rows)
        squares = rows.reshape(len(block), height, -1)[:, :, :height]
        result[start : start + step] = np.einsum("eaa->e", squares)

    device.workers.map(fill, range(0, len(indices), step))
    return result


def as_slices(core: np.ndarray, device: Cpu) -> np.ndarray:
    """The core as `extend_rows` takes it: (size, rank, rank padded to whole lanes)."""
    before, size, after = core.shape
    slices = device.empty((size, before, padded(after, LANES)), float)
    slices[:, :, :after], slices[:, :, after:] = core.swapaxes(0, 1), 0
    return slices
