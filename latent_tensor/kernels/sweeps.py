"""CPU kernels for the collapsed update of topic counts that `device.Sweep` defines."""

import numpy as np

from latent_tensor.kernels.device import EXTRAPOLATION_FLOOR, TINY
from latent_tensor.kernels.lanes import (
    LANES,
    add,
    add_whole,
    larger,
    load,
    pick,
    prefetch,
    spread,
    store,
    total,
)
from latent_tensor.kernels.runtime import kernel


@kernel
def sweep_documents(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    model: tuple[np.ndarray, np.ndarray, np.ndarray],
    settings: tuple[np.float32, np.float32, np.float32, np.float32, int],
    current: np.ndarray,
    previous: np.ndarray,
    tally: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Update each row of `current`, and add the responsibilities to the tally if it has rows."""
    table, inverse_totals, prior = model
    discount, momentum, word_discount, word_floor, n_steps = settings
    weights, units, word_counts = tally
    width = table.shape[1]
    scratch = np.empty(6 * width, np.float32)
    mass, scaled, shares = 0, width, (2 * width, 3 * width, 4 * width, 5 * width)
    counts = np.empty(4, np.float32)
    tiny, one, half = spread(TINY), spread(1.0), spread(0.5)
    for row in range(len(indptr) - 1):
        own, last = row * width, indptr[row + 1] - 1
        for step in range(n_steps):
            for k in range(0, width, LANES):
                now = load(current, own, k)
                ahead = add(now, spread(momentum) * (now - load(previous, own, k)))
                ahead = add(larger(ahead, spread(EXTRAPOLATION_FLOOR) * now), load(prior, 0, k))
                store(scratch, mass, k, ahead)
                store(scratch, scaled, k, ahead * load(inverse_totals, 0, k))
                store(previous, own, k, now)
                store(current, own, k, spread(0.0))

            # Four entries at a time; the last is repeated with a count of zero to fill the group.
            for first in range(indptr[row], last + 1, 4):
                words = _four(indices, first, last, 1)
                at = _four(indices, first, last, width)
                soon = _four(indices, first + 4, indptr[-1] - 1, width)
                for i in range(4):
                    counts[i] = data[np.uint64(min(first + i, last))] * np.float32(
                        first + i <= last
                    )

                sums = (tiny, tiny, tiny, tiny)
                for k in range(0, width, LANES):
                    sums = add(sums, load(table, at, k) * load(scratch, scaled, k))
                scale = one / total(sums)

                sums = (tiny, tiny, tiny, tiny)
                for k in range(0, width, LANES):
                    prefetch(table, soon, k)
                    word = load(table, at, k)
                    plain = word * load(scratch, scaled, k) * scale
                    share = (
                        larger(word - spread(word_discount) * plain, spread(word_floor))
                        * larger(
                            load(scratch, mass, k) - spread(discount) * plain, load(prior, 0, k)
                        )
                        * load(inverse_totals, 0, k)
                    )
                    store(scratch, shares, k, share)
                    sums = add(sums, share)
                scale = pick(counts, (0, 1, 2, 3)) / total(sums)

                counting = len(word_counts) > 0 and step == n_steps - 1
                unit = pick(units, words) * pick(weights, row) if counting else scale
                for k in range(0, width, LANES):
                    share = scale * load(scratch, shares, k)
                    added = add(add(share[0], share[1]), add(share[2], share[3]))
                    store(current, own, k, add(load(current, own, k), added))
                    if counting:
                        prefetch(word_counts, soon, k)
                        add_whole(word_counts, at, k, add(share * unit, half))


@kernel
def _four(indices: np.ndarray, first: int, last: int, factor: int) -> tuple[int, int, int, int]:
    return (
        factor * indices[np.uint64(min(first, last))],
        factor * indices[np.uint64(min(first + 1, last))],
        factor * indices[np.uint64(min(first + 2, last))],
        factor * indices[np.uint64(min(first + 3, last))],
    )


@kernel
def collect_tallies(
    tallies: np.ndarray, units: np.ndarray, start: int, stop: int, counts: np.ndarray
) -> None:
    """Add the threads' integer tallies for a run of words into `counts`, and clear them."""
    n_tallies, _, width = tallies.shape
    for word in range(np.uint64(start), np.uint64(stop)):
        for slot in range(1, n_tallies):
            for k in range(width):
                tallies[0, word, k] += tallies[slot, word, k]
                tallies[slot, word, k] = 0
        scale = np.float32(1) / units[word]
        for k in range(width):
            counts[word, k] = np.float32(tallies[0, word, k]) * scale
            tallies[0, word, k] = 0
