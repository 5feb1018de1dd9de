"""GPU kernels: the twins of `products` and `sweeps`. No sum here depends on scheduling."""

from functools import cache
from typing import Any

from numba import cuda, float32, int32, int64, uint64

from latent_tensor.kernels import products
from latent_tensor.kernels.device import EXTRAPOLATION_FLOOR, PADDING, TINY, Array

WARP = 32
COLUMNS_PER_THREAD = 4
_ALL_LANES = 0xFFFFFFFF
# Topics that one thread keeps in registers, as long as a wider team can take the rest.
_MOST_PER_THREAD = 16

_mix_entry = cuda.jit(device=True)(products.mix_entry.py_func)  # type: ignore[attr-defined]


@cuda.jit(cache=True)
def multiply(indptr: Array, indices: Array, data: Array, source: Array, target: Array) -> None:
    """target = X·source. A thread sums four columns of a row, so neighbours read neighbours."""
    width = target.shape[1]
    stride = (width + COLUMNS_PER_THREAD - 1) // COLUMNS_PER_THREAD
    thread = int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x
    row, k0 = thread // stride, uint64(thread % stride)
    if row >= target.shape[0]:
        return
    # Columns past the end repeat the thread's first.
    k1 = uint64(k0 + uint64(stride)) if k0 + stride < width else k0
    k2 = uint64(k0 + uint64(2 * stride)) if k0 + 2 * stride < width else k0
    k3 = uint64(k0 + uint64(3 * stride)) if k0 + 3 * stride < width else k0
    a = b = c = d = float32(0)
    for entry in range(uint64(indptr[row]), uint64(indptr[row + 1])):
        at, count = uint64(indices[entry]), data[entry]
        a += count * source[at, k0]
        b += count * source[at, k1]
        c += count * source[at, k2]
        d += count * source[at, k3]
    target[row, k0], target[row, k1], target[row, k2], target[row, k3] = a, b, c, d


@cuda.jit(cache=True)
def describe_rows(
    indptr: Array, indices: Array, data: Array, lengths: Array, peaks: Array, hashes: Array
) -> None:
    """Each row's sum, largest value and hash, a thread a row."""
    row = cuda.grid(1)
    if row < len(lengths):
        length, peak, digest = 0.0, float32(0), uint64(0)
        for entry in range(indptr[row], indptr[row + 1]):
            length += data[entry]
            peak = max(peak, data[entry])
            digest += _mix_entry(indices[entry], data[entry])
        lengths[row], peaks[row], hashes[row] = length, peak, digest


@cache
def sweep_kernel(width: int) -> Any:
    """The kernel of `device.Sweep` for one width, which must be constant to live in registers.

    A block is one warp and takes one document. It splits into teams that take an entry each, and
    member m of a team holds topics m, m + team, m + 2·team, …
    """
    team = next((t for t in (PADDING, 2 * PADDING) if width <= t * _MOST_PER_THREAD), WARP)
    held, n_teams = -(-width // team), WARP // team
    within, across = team.bit_length() - 1, n_teams.bit_length() - 1
    ragged = width % team != 0

    @cuda.jit(cache=True, fastmath=True)
    def sweep_documents(
        indptr: Array,
        indices: Array,
        data: Array,
        model: tuple[Array, Array, Array],
        settings: tuple[float, float, float, float, int],
        current: Array,
        previous: Array,
        tally: tuple[Array, Array, Array],
    ) -> None:
        table, inverse_totals, prior = model
        discount, momentum, word_discount, word_floor, n_steps = settings
        weights, units, word_counts = tally
        row = cuda.blockIdx.x
        if row >= current.shape[0]:
            return
        member, own_team = cuda.threadIdx.x % team, cuda.threadIdx.x // team
        now, before = cuda.local.array(held, float32), cuda.local.array(held, float32)
        mass, share = cuda.local.array(held, float32), cuda.local.array(held, float32)
        inverse, floor = cuda.local.array(held, float32), cuda.local.array(held, float32)
        for i in range(held):
            k = min(member + i * team, width - 1)
            now[i], before[i], floor[i] = current[row, k], previous[row, k], prior[k]
            inverse[i] = inverse_totals[k] if member + i * team < width else float32(0)

        start, stop = indptr[row], indptr[row + 1]
        for step in range(n_steps):
            counting = word_counts.shape[0] > 0 and step == n_steps - 1
            for i in range(held):
                ahead = now[i] + momentum * (now[i] - before[i])
                mass[i] = max(ahead, float32(EXTRAPOLATION_FLOOR) * now[i]) + floor[i]
                before[i], now[i] = now[i], float32(0)

            for first in range(start, stop, n_teams):
                # Teams past the end repeat the last entry with a count of zero.
                entry = uint64(min(first + own_team, stop - 1))
                word = uint64(indices[entry])
                count = data[entry] if first + own_team < stop else float32(0)
                at = word * uint64(width) + uint64(member)

                total = float32(TINY)
                for i in range(held):
                    inside = not ragged or member + i * team < width
                    share[i] = table[at + uint64(i * team)] if inside else float32(0)
                    total += share[i] * (mass[i] * inverse[i])
                for bit in range(within):
                    total += cuda.shfl_xor_sync(_ALL_LANES, total, 1 << bit)
                scale = float32(1) / total

                total = float32(TINY)
                for i in range(held):
                    plain = share[i] * (mass[i] * inverse[i]) * scale
                    share[i] = (
                        max(share[i] - word_discount * plain, word_floor)
                        * max(mass[i] - discount * plain, floor[i])
                        * inverse[i]
                    )
                    total += share[i]
                for bit in range(within):
                    total += cuda.shfl_xor_sync(_ALL_LANES, total, 1 << bit)
                scale = count / total

                for i in range(held):
                    now[i] += share[i] * scale
                if counting:
                    scale *= weights[row] * units[word]
                    for i in range(held):
                        whole = int32(share[i] * scale + float32(0.5))
                        if whole > 0:
                            cell = at + uint64(i * team)
                            cuda.atomic.add(word_counts, cell, whole)

            for i in range(held):
                for bit in range(across):
                    now[i] += cuda.shfl_xor_sync(_ALL_LANES, now[i], team << bit)

        for i in range(held):
            k = member + i * team
            if own_team == 0 and k < width:
                current[row, k], previous[row, k] = now[i], before[i]

    return sweep_documents
