"""Greedy sparse codes from a Gram matrix, and the least-squares step of their dictionary."""

import numpy as np

from latent_tensor.kernels.lanes import LANES, add, larger, load, pick, store, zeros
from latent_tensor.kernels.runtime import regrouping_kernel

_TILE = (0, LANES, 2 * LANES, 3 * LANES)
WIDTH = len(_TILE) * LANES  # atoms are padded with zeros to a multiple of this
_GROUP = 4  # samples that take each step in turn, so that one works while another waits


@regrouping_kernel
def pursue(
    gram: np.ndarray,
    overlaps: np.ndarray,
    eps: float,
    banned: np.ndarray,
    chosen: np.ndarray,
    values: np.ndarray,
) -> None:
    """Orthogonal least squares: add the atom that lowers the error most, and fit all again.

    `overlaps` (samples, atoms) holds the inner products with unit atoms, and is overwritten. A step
    that could only fit rounding errors of relative size `eps` gets the value zero. `banned` is
    empty, or names for each sample an atom not to use.
    """
    (n_samples, n_steps), size = chosen.shape, len(gram)
    # Row t of a sample's basis holds each atom's part along the t-th orthonormal direction.
    basis = np.empty((_GROUP, n_steps, size), gram.dtype)
    outside = np.empty((_GROUP, size), gram.dtype)  # each atom's squared length off those
    scores, peaks = np.empty_like(outside), np.empty((_GROUP, LANES), gram.dtype)
    scales = np.empty((_GROUP, n_steps), gram.dtype)
    limits = np.empty(2, gram.dtype)
    limits[0], limits[1] = 1, 100 * eps
    one, floor = pick(limits, 0), pick(limits, 1)
    for first in range(0, n_samples, _GROUP):
        n_rows = min(_GROUP, n_samples - first)
        for t in range(n_steps):
            for g in range(n_rows):
                i, peak = first + g, zeros(gram, 0)
                if len(banned) and t == 0:
                    overlaps[i, banned[i]] = 0
                elif len(banned):
                    outside[g, banned[i]] = np.inf
                for column in range(0, size, WIDTH):
                    at, left = g * size + column, load(overlaps, i * size + column, _TILE)
                    if t == 0:
                        store(outside, at, _TILE, one)
                        score = left * left
                    else:
                        last, rows = chosen[i, t - 1], g * n_steps * size
                        new = load(gram, last * size + column, _TILE)
                        for row in range(rows, rows + (t - 1) * size, size):
                            new = new - pick(basis, row + last) * load(basis, row + column, _TILE)
                        new = new * pick(scales, g * n_steps + t - 1)
                        store(basis, rows + (t - 1) * size + column, _TILE, new)
                        left = left - new * pick(values, i * n_steps + t - 1)
                        rest = load(outside, at, _TILE) - new * new
                        store(overlaps, i * size + column, _TILE, left)
                        store(outside, at, _TILE, rest)
                        score = left * left / larger(rest, floor)
                    store(scores, at, _TILE, score)
                    a, b, c, d = score
                    peak = larger(larger(larger(a, b), larger(c, d)), peak)
                store(peaks, g * LANES, 0, peak)
            for g in range(n_rows):
                i, lane, best, top = first + g, 0, 0, peaks[g, 0]
                for j in range(1, LANES):
                    lane, top = (j, peaks[g, j]) if peaks[g, j] > top else (lane, top)
                for column in range(0, size, WIDTH):
                    for offset in _TILE:
                        place = np.uint64(column + offset + lane)
                        best = max(best, np.int64(place) * (scores[g, place] == top))
                noise = (8 * eps * values[i, 0]) ** 2 if t else 0.0
                useful = outside[g, best] > limits[1] and top > noise
                scales[g, t] = limits[0] / np.sqrt(outside[g, best]) if useful else 0
                chosen[i, t] = best * useful  # never an atom of the padding
                values[i, t] = overlaps[i, best] * scales[g, t]
                overlaps[i, best] *= useful
        for t in range(n_steps - 1, -1, -1):
            for g in range(n_rows):
                i = first + g
                value = values[i, t]
                for later in range(t + 1, n_steps):
                    value -= basis[g, t, chosen[i, later]] * values[i, later]
                values[i, t] = value * scales[g, t]


@regrouping_kernel
def tally_codes(
    samples: np.ndarray,
    atoms: np.ndarray,
    chosen: np.ndarray,
    values: np.ndarray,
    sums: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """For codes H, turn X into R = X − H A, and add HᵀH, HᵀR and each atom's Σ h|h| to `sums`.

    Rows of samples and atoms are padded to a multiple of `WIDTH`.
    """
    (n_samples, n_steps), size = chosen.shape, atoms.shape[1]
    gram, products, leanings = sums
    for i in range(n_samples):
        for column in range(0, size, WIDTH):
            left = load(samples, i * size + column, _TILE)
            for t in range(n_steps):
                atom = load(atoms, chosen[i, t] * size + column, _TILE)
                left = left - pick(values, i * n_steps + t) * atom
            store(samples, i * size + column, _TILE, left)
            for t in range(n_steps):
                at, part = chosen[i, t] * size + column, pick(values, i * n_steps + t) * left
                store(products, at, _TILE, add(load(products, at, _TILE), part))
        for t in range(n_steps):
            row, value = np.uint32(chosen[i, t]), values[i, t]
            leanings[row] += value * abs(value)
            for u in range(n_steps):
                gram[row, np.uint32(chosen[i, u])] += value * values[i, u]


@regrouping_kernel
def relax(
    gram: np.ndarray, products: np.ndarray, scales: np.ndarray, n_sweeps: int, step: np.ndarray
) -> None:
    """Gauss–Seidel sweeps on (`gram` + ridge) `step` = `products`, from the `step` given.

    `scales` is the reciprocal of that matrix's diagonal. Both sizes are multiples of `WIDTH`.
    """
    n_atoms, size = step.shape
    for _ in range(n_sweeps):
        for column in range(0, size, WIDTH):
            for j in range(n_atoms):
                at = j * size + column
                even, odd = load(products, at, _TILE), zeros(step, _TILE)
                store(step, at, _TILE, odd)
                for k in range(0, n_atoms, 2):
                    row, entry = k * size + column, j * n_atoms + k
                    even = even - pick(gram, entry) * load(step, row, _TILE)
                    odd = odd - pick(gram, entry + 1) * load(step, row + size, _TILE)
                store(step, at, _TILE, add(even, odd) * pick(scales, j))
