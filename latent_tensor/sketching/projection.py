"""Inner products of a tensor with each of k random trains or CP tensors, in its own format.

`parts` holds a (k, a, size, b) array for each mode, as `projection_maps` draws them. `is_cp` says
that they are CP factors, whose b is one and whose a runs through all modes.
"""

import math
from collections.abc import Sequence

import numpy as np

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.projecting import add_entries
from latent_tensor.kernels.runtime import read_only
from latent_tensor.tensors.dense import balanced_split
from latent_tensor.tensors.networks.powers import levelled, split_power

Parts = Sequence[np.ndarray]

_BLOCK_NUMBERS = 2**18  # intermediate results that stay in the cache
_BLOCK_WORK = 2**25  # multiply-adds that repay a thread, and are short enough for Ctrl-C
_MOST_MERGED = 1024  # cells of the modes at each end, whose products serve many entries
_COMPONENTS = 64  # of the map at a time
_WRITE_COST = 12  # of a number that is written and read again, in multiply-adds


def project_dense(parts: Parts, is_cp: bool, samples: np.ndarray, device: Cpu) -> np.ndarray:
    """(samples, k) for a C-ordered (samples, *shape) array.

    The map's two halves are multiplied out. Few samples meet them one after the other; for many, it
    is cheaper to form the map itself, a slab at a time.
    """
    shape, count, rank = samples.shape[1:], len(samples), parts[-1].shape[1]
    split = balanced_split(shape) if len(shape) > 1 else 0
    heads, tails = math.prod(shape[:split]), math.prod(shape[split:])
    cube, is_few = samples.reshape(count, heads, tails), (count - 1) * (rank - 1) <= _WRITE_COST
    step = max(1, min(_COMPONENTS, 16 * _BLOCK_NUMBERS // (rank * (heads + tails))))

    def project(first: int) -> np.ndarray:
        own = [part[first : first + step] for part in parts]
        left, right = _heads(own, is_cp, split), _tails(own, is_cp, split)
        out = np.zeros((count, len(left)))
        length = max(1, _BLOCK_NUMBERS // (len(left) * (rank * count if is_few else tails)))
        for run in (slice(start, start + length) for start in range(0, heads, length)):
            if is_few:
                half = cube[:, run] @ right.reshape(-1, tails).T
                out += np.einsum(
                    "shkr,khr->sk", half.reshape(count, -1, len(left), rank), left[:, run]
                )
            else:
                slab = (left[:, run] @ right).reshape(len(left), -1)
                out += cube[:, run].reshape(count, -1) @ slab.T
        return out

    return np.hstack(device.workers.map(project, range(0, len(parts[0]), step)))


def project_entries(
    parts: Parts,
    is_cp: bool,
    entries: tuple[np.ndarray, np.ndarray, np.ndarray],
    n_samples: int,
    device: Cpu,
) -> np.ndarray:
    """(samples, k) for entries: their rising sample numbers, checked indices, and values."""
    samples, indices, values = entries
    parts, indices = _with_merged_ends(parts, is_cp, indices)
    if len(values) < max(part.shape[2] for part in parts):  # lay out only the slices in use
        used = [np.unique(column, return_inverse=True) for column in indices.T]
        parts = [part[:, :, kept] for part, (kept, _) in zip(parts, used, strict=True)]
        indices = np.transpose([numbers for _, numbers in used])
    indices, values = (read_only(np.ascontiguousarray(x)) for x in (indices, values))
    starts = np.cumsum([0, *(part[0].size for part in parts)])
    layout = np.array([(at, *x.shape[1::2]) for at, x in zip(starts, parts, strict=False)])
    length = max(1, _BLOCK_WORK // (_COMPONENTS * int(layout[:, 1] @ layout[:, 2])))
    out = np.zeros((n_samples, len(parts[0])))

    def project(first: int) -> None:
        own = [part[first : first + _COMPONENTS].transpose(2, 1, 3, 0) for part in parts]
        slices = np.concatenate([part.reshape(-1, part.shape[3]) for part in own])
        slices, sums = np.ascontiguousarray(slices), np.zeros((n_samples, slices.shape[1]))
        for run in (slice(start, start + length) for start in range(0, len(values), length)):
            add_entries(slices, layout, is_cp, indices[run], values[run], samples[run], sums)
        out[:, first : first + _COMPONENTS] = sums

    device.workers.map(project, range(0, out.shape[1], _COMPONENTS))
    return out


def project_cp(parts: Parts, is_cp: bool, weights: np.ndarray, factors: Parts) -> np.ndarray:
    """(k,) for a CP tensor. Powers of two are kept apart, so only a huge result overflows."""
    k, rank = parts[0].shape[:2]
    products, powers = np.ones((k, len(weights), 1, rank)), np.frexp(weights)[1]
    products *= np.ldexp(weights, -powers)[:, None, None]
    for part, factor in zip(parts, factors, strict=True):
        shifts = np.frexp(abs(factor).max(axis=0))[1]
        slices = in_basis(part, np.ldexp(factor, -shifts)).swapaxes(1, 2)
        products = products * slices.swapaxes(2, 3) if is_cp else products @ slices
        carried = np.frexp(abs(products).max(axis=0).max(axis=(1, 2)))[1]
        products, powers = np.ldexp(products, -carried[:, None, None]), powers + shifts + carried
    return np.ldexp(products.sum(axis=(2, 3)), powers).sum(axis=1)


def project_train(parts: Parts, is_cp: bool, cores: Parts) -> np.ndarray:
    """(k,) for the cores of a train, with powers of two kept apart."""
    (cores, power), (k, rank) = levelled(cores), parts[0].shape[:2]
    overlaps = np.ones((k * rank, 1))
    for part, core in zip(parts, cores, strict=True):
        half, slabs = overlaps @ core.reshape(len(core), -1), k * rank if is_cp else k
        slices = part.reshape(slabs, -1, part.shape[3]).swapaxes(1, 2)
        overlaps, own = split_power(slices @ half.reshape(slabs, -1, core.shape[2]))
        overlaps, power = overlaps.reshape(-1, core.shape[2]), power + own
    return np.ldexp(overlaps.reshape(k, -1).sum(axis=1), power)


def in_basis(part: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """A part multiplied along its mode by a (size, rank) matrix."""
    k, a, size, b = part.shape
    return (part.swapaxes(2, 3).reshape(-1, size) @ factor).reshape(k, a, b, -1).swapaxes(2, 3)


def _with_merged_ends(parts: Parts, is_cp: bool, indices: np.ndarray) -> tuple[Parts, np.ndarray]:
    """The same map and entries, with the first and the last few modes each made one."""
    shape, most = [part.shape[2] for part in parts], min(len(indices), _MOST_MERGED)
    head, tail = 1, len(shape) - 1
    while head < tail and math.prod(shape[: head + 1]) <= most:
        head += 1
    while head < tail and math.prod(shape[tail - 1 :]) <= most:
        tail -= 1
    if tail - head >= len(shape) - 2:
        return parts, indices
    left, right = _heads(parts, is_cp, head), _tails(parts, is_cp, tail)[..., None]
    left = left.swapaxes(1, 2)[..., None] if is_cp else left[:, None]
    first, last = (flat_indices(indices[:, x], shape[x]) for x in (slice(head), slice(tail, None)))
    return [left, *parts[head:tail], right], np.column_stack([first, indices[:, head:tail], last])


def flat_indices(indices: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """The number of each cell in C order."""
    return indices @ (math.prod(shape) // np.cumprod(shape))


def _heads(parts: Parts, is_cp: bool, split: int) -> np.ndarray:
    """The (k, cells, rank) product of the parts before `split`."""
    k, rank = parts[split].shape[:2]
    left = np.ones((k, 1, parts[0].shape[1]))
    for part in parts[:split]:
        if is_cp:
            left = left[:, :, None] * part[..., 0].swapaxes(1, 2)[:, None]
        else:
            left = left @ part.reshape(k, part.shape[1], -1)
        left = left.reshape(k, -1, rank)
    return left


def _tails(parts: Parts, is_cp: bool, split: int) -> np.ndarray:
    """The (k, rank, cells) product of the parts from `split` on."""
    k, right = len(parts[0]), np.ones((*parts[0].shape[:2], 1))
    for part in reversed(parts[split:]):
        right = part * right[:, :, None] if is_cp else part.reshape(k, -1, part.shape[3]) @ right
        right = right.reshape(k, part.shape[1], -1)
    return right
