"""Passes over whitened samples z that unmix them, y = W z, and sum functions of each source.

Samples lie in float32 panels, (panels, rows · `PANEL`), with zeros after the last sample. Matrices
have a whole number of `TILE`s each way. The loops run along a panel's rows, which are long enough
for the compiler to use its widest vectors. A run is the first sample of a panel, and an end.
"""

import math

import numpy as np

from latent_tensor.kernels.runtime import regrouping_kernel

PANEL, TILE = 512, 4
FUNCTIONS = 2 * TILE  # of a source in `sum_bases`: its bends, then y and 1
_COLUMNS = 32  # of the data at a time


@regrouping_kernel
def _aligned(n_rows: int, like: np.ndarray) -> np.ndarray:
    """Room for rows of a panel that starts at a cache line."""
    room = np.empty(n_rows * PANEL + 16, like.dtype)
    return room[(64 - np.int64(room.ctypes.data) % 64) // room.itemsize :][: n_rows * PANEL]


@regrouping_kernel
def _clear(rows: np.ndarray) -> None:
    for t in range(len(rows)):
        rows[t] = 0


@regrouping_kernel
def _add_unmixed(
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
def _add_products(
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
def _add_bend(
    y: np.ndarray, bend: np.ndarray, weight: np.float32, scores: np.ndarray, slopes: np.ndarray
) -> tuple[np.float32, np.float32]:
    """Σ F and Σ F″ for F = √((y − centre)² + width²).

    Adds weight · F′ to `scores`, and weight · F″ to `slopes` unless that is empty.
    """
    centre, square = bend[0], bend[1] * bend[1]
    values = cubes = np.float32(0)
    for t in range(len(y)):
        offset = y[t] - centre
        value = math.sqrt(offset * offset + square)
        inverse = np.float32(1) / value
        cube = inverse * inverse * inverse
        scores[t] += weight * offset * inverse
        if len(slopes):
            slopes[t] += weight * square * cube
        values, cubes = values + value, cubes + cube
    return values, cubes * square


@regrouping_kernel
def fill_panels(
    data: np.ndarray, mean: np.ndarray, matrix: np.ndarray, panels: np.ndarray, run: tuple[int, int]
) -> None:
    """Write z = matrix @ (x − mean) for rows x. Sums are in float64, as they may cancel."""
    size, width = matrix.shape
    centred, z = _aligned(min(_COLUMNS, width), matrix), _aligned(size, matrix)
    for sample in range(run[0], run[1], PANEL):
        count, panel = min(PANEL, run[1] - sample), panels[sample // PANEL]
        _clear(z)
        for start in range(0, width, _COLUMNS):
            stop = min(start + _COLUMNS, width)
            if count < PANEL or stop > len(mean):
                _clear(centred[: (stop - start) * PANEL])
            for near in range(0, count, 64):  # rows that stay in the nearest cache
                rows = data[sample + near : sample + min(near + 64, count)]
                for j in range(start, min(stop, len(mean))):
                    column, origin = centred[(j - start) * PANEL + near :], mean[j]
                    for t in range(len(rows)):
                        column[t] = rows[t, np.uint64(j)] - origin
            for first in range(0, size, TILE):
                _add_unmixed(matrix, first, start, stop, centred, z[first * PANEL :])
        for t in range(size * PANEL):
            panel[t] = z[t]


@regrouping_kernel
def sum_powers(
    panels: np.ndarray, matrix: np.ndarray, order: int, run: tuple[int, int]
) -> np.ndarray:
    """Σ (y³ − 3y) zᵀ at order 4, and Σ y² zᵀ at order 3."""
    y, out, width = _aligned(np.int64(TILE), panels), np.zeros(matrix.shape), matrix.shape[1]
    for sample in range(run[0], run[1], PANEL):
        panel = panels[sample // PANEL]
        for first in range(0, len(matrix), TILE):
            _clear(y)
            _add_unmixed(matrix, first, np.int64(0), width, panel, y)
            for t in range(TILE * PANEL):
                y[t] *= y[t] * y[t] - np.float32(3) if order == 4 else y[t]
            _add_products(y, panel, np.int64(0), width, out[first:])
    return out


@regrouping_kernel
def sum_scores(
    panels: np.ndarray,
    matrix: np.ndarray,
    bends: np.ndarray,
    weights: np.ndarray,
    by_pairs: bool,
    run: tuple[int, int],
) -> np.ndarray:
    """Sums for the scores ψᵢ = Σ_b weights[i, b] F′_b(yᵢ), in a row for each source.

    They are Σ ψᵢ yᵀ; then Σ ψ′ᵢ (y²)ᵀ, or zeros unless `by_pairs`; each Σ F_b(yᵢ); and Σ ψ′ᵢ.
    """
    size, four = len(matrix), np.int64(TILE)
    y, squares = _aligned(size, panels), _aligned(size * by_pairs, panels)
    scores, slopes = _aligned(four, panels), _aligned(four * by_pairs, panels)
    out = np.zeros((size, 2 * size + len(bends) + 1))
    for sample in range(run[0], run[1], PANEL):
        count, panel = min(PANEL, run[1] - sample), panels[sample // PANEL]
        _clear(y)
        for first in range(0, size, TILE):
            _add_unmixed(matrix, first, np.int64(0), size, panel, y[first * PANEL :])
        for t in range(len(squares)):
            squares[t] = y[t] * y[t]
        for first in range(0, size, TILE):
            _clear(scores)
            _clear(slopes)
            for i in range(first, min(first + TILE, len(weights))):
                source, at = y[i * PANEL :][:count], (i - first) * PANEL
                for b in range(len(bends)):
                    sums = _add_bend(source, bends[b], weights[i, b], scores[at:], slopes[at:])
                    out[i, 2 * size + b] += sums[0]
                    out[i, -1] += weights[i, b] * sums[1]
            _add_products(scores, y, np.int64(0), size, out[first:])
            if by_pairs:
                _add_products(slopes, squares, size, size, out[first:])
    return out


@regrouping_kernel
def sum_bases(
    panels: np.ndarray, matrix: np.ndarray, n_sources: int, bends: np.ndarray, run: tuple[int, int]
) -> np.ndarray:
    """For each source and its `FUNCTIONS` f = (F′_b…, y, 1), Σ f fᵀ beside a column of Σ F″_b."""
    n_functions, width = np.int64(FUNCTIONS), matrix.shape[1]
    y, basis = _aligned(np.int64(TILE), panels), _aligned(n_functions, panels)
    out, last = np.zeros((n_sources, FUNCTIONS, FUNCTIONS + 1)), basis[(FUNCTIONS - 2) * PANEL :]
    for sample in range(run[0], run[1], PANEL):
        count, panel = min(PANEL, run[1] - sample), panels[sample // PANEL]
        for first in range(0, n_sources, TILE):
            _clear(y)
            _add_unmixed(matrix, first, np.int64(0), width, panel, y)
            for i in range(first, min(first + TILE, n_sources)):
                source = y[(i - first) * PANEL :][:count]
                _clear(basis)
                for b in range(len(bends)):
                    row = basis[b * PANEL :]
                    out[i, b, -1] += _add_bend(source, bends[b], np.float32(1), row, row[:0])[1]
                for t in range(count):
                    last[t], last[t + PANEL] = source[t], 1
                for b in range(0, FUNCTIONS, TILE):
                    _add_products(basis[b * PANEL :], basis, np.int64(0), n_functions, out[i, b:])
    return out
