"""Greedy coding of signals by shifted filters, and sums over the events that it finds.

An event's cell is position × filters + filter. Its window is the rows from its position on.
Unsigned indices spare Numba's test for negative ones, which keeps a loop from vectorising.
"""

import numpy as np

from latent_tensor.kernels.runtime import kernel, regrouping_kernel

_MAX_SWEEPS = 40
_BETTER = np.float32(1.00001)  # a rival must win by more than rounding
_SETTLED = 0.1  # of the threshold: a smaller change wakes no neighbour


@regrouping_kernel
def pursue(
    responses: np.ndarray,
    codes: np.ndarray,
    overlaps: np.ndarray,
    threshold: float,
    spans: np.ndarray,
) -> None:
    """Lower ‖residual‖² + threshold² × events by adding, moving, rescaling and dropping events.

    Args:
        responses: By cell, the residual's product with each unit filter. Kept up to date.
        codes: By cell, the amplitudes. Changed in place.
        overlaps: (filters, cells of 2 × length − 1 positions): an event's own responses.
        spans: (n, 2), ranges of cells that are coded apart.
    """
    n_filters, extent = overlaps.shape
    reach = (extent - n_filters) // 2
    width = reach + n_filters  # of a stretch, so that an event touches only the two beside its own
    for span in spans:
        left, held = responses[span[0] : span[1]], codes[span[0] : span[1]]
        bits, size = left.view(np.int32), len(left)
        awake, cells = np.ones(size // width + 3, np.bool_), np.empty(width + 1, np.int64)
        for _ in range(_MAX_SWEEPS):
            done = True
            for stretch in range(1, (size - 1) // width + 2):
                if not awake[stretch]:
                    continue
                awake[stretch] = done = False
                start, stop = (stretch - 1) * width, min(stretch * width, size)
                count = _list_events(held, start, stop, cells)
                for turn in range(count + 1):  # each event, and then the place for a new one
                    cell = cells[turn] if turn < count else _peak(bits, start, stop)
                    old, best, which = held[cell], cell, cell % n_filters
                    new, first = old + left[cell], cell - which - reach
                    if old == 0 and abs(new) <= threshold:
                        continue
                    if _is_beaten(left, overlaps, which, first, old, abs(new) * _BETTER):
                        if old == 0:  # the higher peak goes first
                            awake[stretch] = True
                            continue
                        _add(left, overlaps, which, first, old)
                        best = _peak(bits, max(first, 0), min(first + extent, size))
                        held[cell], which = 0, best % n_filters
                        old, new, first = held[best], held[best] + left[best], best - which - reach
                        for near in range(min(cell, best) // width, max(cell, best) // width + 3):
                            awake[near] = True
                    held[best] = new if abs(new) > threshold else 0
                    _add(left, overlaps, which, first, old - held[best])
                    if abs(held[best] - old) > _SETTLED * threshold:
                        awake[stretch - 1] = awake[stretch] = awake[stretch + 1] = True
            if done:
                break


@kernel
def _list_events(codes: np.ndarray, start: int, stop: int, cells: np.ndarray) -> int:
    """Most runs of 16 cells are empty, which one vector test shows."""
    count = 0
    for run in range(start, stop, 16):
        if run + 16 <= stop:
            found = False
            for i in range(16):
                found |= codes[np.uint64(run + i)] != 0
            if not found:
                continue
        for cell in range(run, min(run + 16, stop)):
            cells[np.uint64(count)] = cell
            count += codes[np.uint64(cell)] != 0
    return count


@regrouping_kernel
def _is_beaten(
    responses: np.ndarray, overlaps: np.ndarray, which: int, first: int, own: float, height: float
) -> bool:
    """Whether a response near an event would pass `height`, were its `own` amplitude put back."""
    skip, beaten = max(-first, 0), False
    for i in range(min(overlaps.shape[1], len(responses) - first) - skip):
        overlap = overlaps[np.uint64(which), np.uint64(skip + i)]
        beaten |= abs(responses[np.uint64(first + skip + i)] + own * overlap) > height
    return beaten


@kernel
def _peak(bits: np.ndarray, start: int, stop: int) -> int:
    """The place of the largest magnitude. Floats order as their bits do, whose max vectorises."""
    part, top = bits[start:stop], np.int32(0)
    for i in range(len(part)):
        top = max(top, np.int32(part[i] & 0x7FFFFFFF))
    place = np.int32(0)
    for i in range(len(part)):
        place = max(place, np.int32(i if np.int32(part[i] & 0x7FFFFFFF) == top else 0))
    return start + int(place)


@regrouping_kernel
def _add(
    responses: np.ndarray, overlaps: np.ndarray, which: int, first: int, amplitude: float
) -> None:
    skip = max(-first, 0)
    for i in range(min(overlaps.shape[1], len(responses) - first) - skip):
        overlap = overlaps[np.uint64(which), np.uint64(skip + i)]
        responses[np.uint64(first + skip + i)] += amplitude * overlap


@regrouping_kernel
def add_events(
    cells: np.ndarray, amplitudes: np.ndarray, filters: np.ndarray, rows: np.ndarray
) -> None:
    """Add amplitude × filter, a flat row of `filters`, to each event's window."""
    flat = rows.reshape(-1)
    for event in range(len(cells)):
        position, which = divmod(cells[event], len(filters))
        target, source, amplitude = (
            flat[position * rows.shape[1] :],
            filters[which],
            amplitudes[event],
        )
        for i in range(len(source)):
            target[i] += amplitude * source[i]


@regrouping_kernel
def sum_events(
    cells: np.ndarray,
    amplitudes: np.ndarray,
    rows: np.ndarray,
    margin: int,
    windows: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """Add up the normal equations of the filters, from events in order.

    Args:
        windows: (filters, flat window), Σ amplitude × the rows from `margin` before an event on.
        pairs: (length, filters, filters), Σ of products of an event and one so many steps later.
    """
    flat, n_filters = rows.reshape(-1), len(windows)
    positions, kinds = np.empty_like(cells), np.empty_like(cells)
    for event in range(len(cells)):
        positions[event], kinds[event] = divmod(cells[event], n_filters)
    for event in range(len(cells)):
        position, which, amplitude = positions[event], kinds[event], np.float64(amplitudes[event])
        start = (position - margin) * rows.shape[1]
        source = flat[max(start, 0) : start + windows.shape[1]]
        target = windows[which, max(-start, 0) :]
        for i in range(len(source)):
            target[i] += amplitude * source[i]
        for later in range(event + 1, len(cells)):
            if positions[later] - position >= len(pairs):
                break
            pairs[positions[later] - position, which, kinds[later]] += amplitude * amplitudes[later]


@regrouping_kernel
def subtract_drift(
    residual: np.ndarray, values: np.ndarray, starts: np.ndarray, lengths: np.ndarray, spacing: int
) -> None:
    """Take from both arrays the broken line through the residual's means over `spacing` rows."""
    for signal in range(len(starts)):
        start, length = starts[signal], lengths[signal]
        n_knots = length // spacing
        if n_knots == 0:
            continue
        means = np.empty(n_knots)
        for channel in range(residual.shape[1]):
            left = residual[start : start + length, channel]
            whole = values[start : start + length, channel]
            for knot in range(n_knots):
                part, total = left[knot * length // n_knots : (knot + 1) * length // n_knots], 0.0
                for i in range(len(part)):
                    total += part[i]
                means[knot] = total / len(part)
            step, first = length / n_knots, 0
            for knot in range(max(n_knots - 1, 1)):
                stop = length if knot >= n_knots - 2 else int((knot + 1.5) * step)
                slope = (means[min(knot + 1, n_knots - 1)] - means[knot]) / step
                level = means[knot] + slope * (first + 0.5 - (knot + 0.5) * step)
                one, other = left[first:stop], whole[first:stop]
                for i in range(len(one)):
                    drift = np.float32(level + slope * i)
                    one[i] -= drift
                    other[i] -= drift
                first = stop
