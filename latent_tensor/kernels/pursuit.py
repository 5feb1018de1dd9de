"""Greedy coding of signals by shifted filters, and sums over the events that it finds.

An event's cell is position × filters + filter. Its window is the rows from its position on.
"""

import numpy as np

from latent_tensor.kernels.runtime import kernel, regrouping_kernel

_MAX_SWEEPS = 40
_SETTLED = 0.02  # of the threshold: a smaller change wakes no neighbour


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
    n_filters = len(overlaps)
    reach = (overlaps.shape[1] - n_filters) // 2
    width = reach + n_filters  # of a stretch, so that an event touches only the two beside its own
    for span in spans:
        left, held = responses[span[0] : span[1]], codes[span[0] : span[1]]
        bits, size = left.view(np.int32), len(left)
        awake = np.ones(size // width + 3, np.bool_)
        for _ in range(_MAX_SWEEPS):
            done = True
            for start in range(0, size, width):
                stretch, stop = start // width + 1, min(start + width, size)
                if not awake[stretch]:
                    continue
                awake[stretch] = done = False
                for cell in range(start, stop + 1):
                    old = np.float32(0)
                    if cell == stop:  # after the events, the place for a new one
                        cell = _peak(bits, start, stop)
                        if abs(left[cell]) <= threshold:
                            break
                    elif held[cell] == 0:
                        continue
                    else:
                        old, held[cell] = held[cell], 0
                        _add(left, overlaps, cell, old)
                    first = cell - cell % n_filters
                    best = _peak(bits, max(first - reach, 0), min(first + width, size))
                    if old == 0 and abs(left[best]) > abs(left[cell]):  # the higher peak goes first
                        awake[stretch] = True
                        break
                    new = left[best] if abs(left[best]) > threshold else np.float32(0)
                    held[best] += new
                    _add(left, overlaps, best, -new)
                    if best != cell or abs(new - old) > _SETTLED * threshold:
                        for near in range(min(cell, best) // width, max(cell, best) // width + 3):
                            awake[near] = True
            if done:
                break


@kernel
def _peak(bits: np.ndarray, start: int, stop: int) -> int:
    """The place of the largest magnitude. Floats order as their bits do, whose max vectorises."""
    part, top = bits[start:stop], np.int32(0)
    for i in range(len(part)):
        top = max(top, np.int32(part[i] & 0x7FFFFFFF))
    place = np.int32(0)
    for i in range(len(part)):
        place = max(place, np.int32(i if np.int32(part[i] & 0x7FFFFFFF) == top else 0))
    return start + place


@regrouping_kernel
def _add(responses: np.ndarray, overlaps: np.ndarray, cell: int, amplitude: float) -> None:
    n_filters, size = overlaps.shape
    start = cell - cell % n_filters - (size - n_filters) // 2
    target = responses[max(start, 0) : start + size]
    source = overlaps[cell % n_filters, max(-start, 0) :]
    for i in range(len(target)):
        target[i] += amplitude * source[i]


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
