"""The hashing passes of sketches. Buckets and signs have a row for each repetition."""

import numpy as np

from latent_tensor.kernels.runtime import kernel


@kernel
def hash_mode(
    indices: np.ndarray,
    buckets: np.ndarray,
    mode_signs: np.ndarray,
    length: int,
    places: np.ndarray,
    signs: np.ndarray,
) -> None:
    """Add the bucket of each index to its place, modulo `length`, and multiply its sign in."""
    for repetition in range(len(places)):
        for i in range(len(indices)):
            place = places[repetition, i] + buckets[repetition, indices[i]]
            places[repetition, i] = place - length * (place >= length)
            signs[repetition, i] *= mode_signs[repetition, indices[i]]


@kernel
def add_rows(places: np.ndarray, signs: np.ndarray, rows: np.ndarray, table: np.ndarray) -> None:
    """table[r, places[r, i]] += signs[r, i] · rows[i], for a (repetitions, length, width) table."""
    width = rows.shape[1]
    for repetition in range(len(places)):
        for i in range(len(rows)):
            place, sign = places[repetition, i], signs[repetition, i]
            if width == 1:
                table[repetition, place, 0] += sign * rows[i, 0]
            else:
                for k in range(width):
                    table[repetition, place, k] += sign * rows[i, k]


@kernel
def add_fibres(
    places: np.ndarray,
    signs: np.ndarray,
    fibres: np.ndarray,
    last_buckets: np.ndarray,
    last_signs: np.ndarray,
    table: np.ndarray,
) -> None:
    """Hash whole fibres of the last mode into a (repetitions, length) table.

    That mode's buckets are consecutive within each run of `length` indices, so the inner loop
    adds one vector to another.
    """
    width, length = fibres.shape[1], table.shape[1]
    for repetition in range(len(places)):
        for i in range(len(fibres)):
            sign, start, run_end = signs[repetition, i], 0, 0
            while start < width:
                if start == run_end:
                    run_end = min(width, start + length)
                place = places[repetition, i] + last_buckets[repetition, start]
                place -= length * (place >= length)
                stop = min(run_end, start + length - place)
                target = table[repetition, place:]
                values, flips = fibres[i, start:stop], last_signs[repetition, start:stop]
                for k in range(len(values)):
                    target[k] += sign * flips[k] * values[k]
                start = stop


@kernel
def spread(buckets: np.ndarray, signs: np.ndarray, rows: np.ndarray, sketches: np.ndarray) -> None:
    """Set each row of `sketches` to the count sketch of a row, for one repetition."""
    for i in range(len(rows)):
        for place in range(sketches.shape[1]):
            sketches[i, place] = 0.0
        for k in range(rows.shape[1]):
            sketches[i, buckets[k]] += signs[k] * rows[i, k]
