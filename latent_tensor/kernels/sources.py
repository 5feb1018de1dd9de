"""Passes over whitened samples z that unmix them, y = W z, and sum functions of each source.

The samples lie in float32 panels, as `sample_panels` lays them out.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from latent_tensor.kernels.runtime import regrouping_kernel
from latent_tensor.kernels.sample_panels import (
    PANEL,
    TILE,
    add_products,
    add_unmixed,
    aligned,
    clear,
)

FUNCTIONS = 2 * TILE  # of a source in `sum_bases`: its bends, then y and 1


@intrinsic
def _inverse_root(_: Any, value: Any) -> Any:
    """1 / √value in float32, by the processor's estimate and a Newton step where it has one."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sqrt = builder.module.declare_intrinsic("llvm.sqrt", [ir.FloatType()])
        root = builder.call(sqrt, values, fastmath=("fast",))
        return builder.fdiv(ir.FloatType()(1), root, flags=("fast",))

    return types.float32(types.float32), build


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
        total = offset * offset + square
        inverse = _inverse_root(total)
        value, cube = total * inverse, inverse * inverse * inverse
        scores[t] += weight * offset * inverse
        if len(slopes):
            slopes[t] += weight * square * cube
        values, cubes = values + value, cubes + cube
    return values, cubes * square


@regrouping_kernel
def sum_powers(
    panels: np.ndarray, matrix: np.ndarray, order: int, run: tuple[int, int]
) -> np.ndarray:
    """Σ (y³ − 3y) zᵀ at order 4, and Σ y² zᵀ at order 3."""
    y, out, width = aligned(np.int64(TILE), panels), np.zeros(matrix.shape), matrix.shape[1]
    for sample in range(run[0], run[1], PANEL):
        panel = panels[sample // PANEL]
        for first in range(0, len(matrix), TILE):
            clear(y)
            add_unmixed(matrix, first, np.int64(0), width, panel, y)
            for t in range(TILE * PANEL):
                y[t] *= y[t] * y[t] - np.float32(3) if order == 4 else y[t]
            add_products(y, panel, np.int64(0), width, out[first:])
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
    y, squares = aligned(size, panels), aligned(size * by_pairs, panels)
    scores, slopes = aligned(four, panels), aligned(four * by_pairs, panels)
    out = np.zeros((size, 2 * size + len(bends) + 1))
    for sample in range(run[0], run[1], PANEL):
        count, panel = min(PANEL, run[1] - sample), panels[sample // PANEL]
        clear(y)
        for first in range(0, size, TILE):
            add_unmixed(matrix, first, np.int64(0), size, panel, y[first * PANEL :])
        for t in range(len(squares)):
            squares[t] = y[t] * y[t]
        for first in range(0, size, TILE):
            clear(scores)
            clear(slopes)
            for i in range(first, min(first + TILE, len(weights))):
                source, at = y[i * PANEL :][:count], (i - first) * PANEL
                for b in range(len(bends)):
                    sums = _add_bend(source, bends[b], weights[i, b], scores[at:], slopes[at:])
                    out[i, 2 * size + b] += sums[0]
                    out[i, -1] += weights[i, b] * sums[1]
            add_products(scores, y, np.int64(0), size, out[first:])
            if by_pairs:
                add_products(slopes, squares, size, size, out[first:])
    return out


@regrouping_kernel
def sum_bases(
    panels: np.ndarray, matrix: np.ndarray, n_sources: int, bends: np.ndarray, run: tuple[int, int]
) -> np.ndarray:
    """For each source and its `FUNCTIONS` f = (F′_b…, y, 1), Σ f fᵀ beside a column of Σ F″_b."""
    n_functions, width = np.int64(FUNCTIONS), matrix.shape[1]
    y, basis = aligned(np.int64(TILE), panels), aligned(n_functions, panels)
    out, last = np.zeros((n_sources, FUNCTIONS, FUNCTIONS + 1)), basis[(FUNCTIONS - 2) * PANEL :]
    for sample in range(run[0], run[1], PANEL):
        count, panel = min(PANEL, run[1] - sample), panels[sample // PANEL]
        for first in range(0, n_sources, TILE):
            clear(y)
            add_unmixed(matrix, first, np.int64(0), width, panel, y)
            for i in range(first, min(first + TILE, n_sources)):
                source = y[(i - first) * PANEL :][:count]
                clear(basis)
                for b in range(len(bends)):
                    row = basis[b * PANEL :]
                    out[i, b, -1] += _add_bend(source, bends[b], np.float32(1), row, row[:0])[1]
                for t in range(count):
                    last[t], last[t + PANEL] = source[t], 1
                for b in range(0, FUNCTIONS, TILE):
                    add_products(basis[b * PANEL :], basis, np.int64(0), n_functions, out[i, b:])
    return out
