"""Dense samples laid out in panels, (rows · `PANEL`), with a feature in each row.

Zeros follow the last sample, and matrices have a whole number of `TILE`s each way. The loops run
along a panel's rows, which are long enough for the compiler to use its widest vectors. A run is
the first sample of a panel, and an end.
"""

import numpy as np

from latent_tensor.kernels.runtime import regrouping_kernel

PANEL, TILE = 512, 4
_COLUMNS = 32  # of the data at a time
_CACHED_ROWS = 128  # of a panel, which stay in the second cache


@regrouping_kernel
def aligned(n_rows: int, like: np.ndarray) -> np.ndarray:
    """Room for rows of a panel that starts at a cache line."""
    room = np.empty(n_rows * PANEL + 16, like.dtype)
    return room[(64 - np.int64(room.ctypes.data) % 64) // room.itemsize :][: n_rows * PANEL]


@regrouping_kernel
def clear(rows: np.ndarray) -> None:
    for t in range(len(rows)):
        rows[t] = 0


@regrouping_kernel
def add_unmixed(
    matrix: np.ndarray, first: int, start: int, stop: int, panel: np.ndarray, out: np.ndarray
) -> None:
    """out += matrix[first : first + TILE, start:stop] @ panel."""
    p, q, r, s = matrix[first], matrix[first + 1], matrix[first + 2], matrix[first + 3]
    for j in range(start, stop, TILE):
        z = panel[(j - start) * PANEL :]
        p0, p1, p2, p3 = p[j], p[j + 1], p[j + 2], p[j + 3]
        q0, q1, q2, q3 = q[j], q[j + 1], q[j + 2], q[j + 3]
        r0, r1, r2, r3 = r[j], r[j + 1], r[j + 2], r[j + 3]
        s0, s1, s2, s3 = s[j], s[j + 1], s[j + 2], s[j + 3]
        for t in range(PANEL):
            a, b, c, d = z[t], z[t + PANEL], z[t + 2 * PANEL], z[t + 3 * PANEL]
            out[t] += p0 * a + p1 * b + p2 * c + p3 * d
            out[t + PANEL] += q0 * a + q1 * b + q2 * c + q3 * d
            out[t + 2 * PANEL] += r0 * a + r1 * b + r2 * c + r3 * d
            out[t + 3 * PANEL] += s0 * a + s1 * b + s2 * c + s3 * d


@regrouping_kernel
def add_products(
    four: np.ndarray, panel: np.ndarray, start: int, width: int, out: np.ndarray
) -> None:
    """out[:TILE, start : start + width] += four @ panel[:width]ᵀ."""
    for j in range(0, width, TILE):
        z = panel[j * PANEL :]
        p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = np.float32(0)
        r0 = r1 = r2 = r3 = s0 = s1 = s2 = s3 = np.float32(0)
        for t in range(PANEL):
            a, b, c, d = z[t], z[t + PANEL], z[t + 2 * PANEL], z[t + 3 * PANEL]
            p, q, r, s = four[t], four[t + PANEL], four[t + 2 * PANEL], four[t + 3 * PANEL]
            p0, p1, p2, p3 = p0 + p * a, p1 + p * b, p2 + p * c, p3 + p * d
            q0, q1, q2, q3 = q0 + q * a, q1 + q * b, q2 + q * c, q3 + q * d
            r0, r1, r2, r3 = r0 + r * a, r1 + r * b, r2 + r * c, r3 + r * d
            s0, s1, s2, s3 = s0 + s * a, s1 + s * b, s2 + s * c, s3 + s * d
        sums = p0, p1, p2, p3, q0, q1, q2, q3, r0, r1, r2, r3, s0, s1, s2, s3
        for i in range(TILE * TILE):
            out[i // TILE, start + j + i % TILE] += sums[i]


@regrouping_kernel
def _transpose(
    rows: np.ndarray, centre: np.ndarray, start: int, stop: int, out: np.ndarray
) -> None:
    """Lay out columns `start` to `stop` of rows − centre as a panel."""
    if len(rows) < PANEL or stop > len(centre):
        clear(out[: (stop - start) * PANEL])
    for near in range(0, len(rows), 64):  # rows that stay in the nearest cache
        some = rows[near : near + 64]
        for j in range(start, min(stop, len(centre))):
            column, origin = out[(j - start) * PANEL + near :], centre[j]
            for t in range(len(some)):
                column[t] = some[t, np.uint64(j)] - origin


@regrouping_kernel
def sum_shifted(data: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Σ (x − origin) for rows x. Short rows are joined, so that they fill the vectors."""
    values, width = data.ravel(), len(origin)
    length = width * (1 + PANEL // width)
    origins, sums, out = np.empty(length), np.zeros(length), np.zeros(width)
    for j in range(length):
        origins[j] = origin[j % width]
    for first in range(0, len(values), length):
        joined = values[first : first + length]
        for j in range(len(joined)):
            sums[j] += joined[j] - origins[j]
    for j in range(length):
        out[j % width] += sums[j]
    return out


@regrouping_kernel
def sum_pairs(data: np.ndarray, centre: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Σ (x − centre)(x − centre)ᵀ up to the diagonal. A panel is summed in the type of `like`."""
    size = -(-len(centre) // TILE) * TILE
    panel, out = aligned(size, like), np.zeros((size, size))
    for sample in range(0, len(data), PANEL):
        rows = data[sample : sample + PANEL]
        for start in range(0, size, _COLUMNS):
            _transpose(rows, centre, start, min(start + _COLUMNS, size), panel[start * PANEL :])
        for start in range(0, size, _CACHED_ROWS):
            for i in range(start, size, TILE):
                width = min(_CACHED_ROWS, i + TILE - start)
                add_products(panel[i * PANEL :], panel[start * PANEL :], start, width, out[i:])
    return out


@regrouping_kernel
def fill_panels(
    data: np.ndarray,
    mean: np.ndarray,
    matrix: np.ndarray,
    panels: np.ndarray,
    squares: np.ndarray,
    run: tuple[int, int],
) -> None:
    """Write z = matrix @ (x − mean), and |z|². Sums are in float64, as they may cancel."""
    size, width = matrix.shape
    centred, z = aligned(min(_COLUMNS, width), matrix), aligned(size, matrix)
    for sample in range(run[0], run[1], PANEL):
        rows, own = data[sample : min(sample + PANEL, run[1])], squares[sample // PANEL]
        clear(z)
        for start in range(0, width, _COLUMNS):
            stop = min(start + _COLUMNS, width)
            _transpose(rows, mean, start, stop, centred)
            for first in range(0, size, TILE):
                add_unmixed(matrix, first, start, stop, centred, z[first * PANEL :])
        clear(own)
        for first in range(0, size * PANEL, PANEL):
            found, row = z[first:], panels[sample // PANEL, first:]
            for t in range(PANEL):
                row[t] = found[t]
                own[t] += row[t] * row[t]


@regrouping_kernel
def pick_samples(panels: np.ndarray, samples: np.ndarray, out: np.ndarray) -> None:
    """Copy some samples into the first places of other panels."""
    for place, sample in enumerate(samples):
        here, there = (
            panels[sample // PANEL, sample % PANEL :],
            out[place // PANEL, place % PANEL :],
        )
        for first in range(0, panels.shape[1], PANEL):
            there[first] = here[first]
