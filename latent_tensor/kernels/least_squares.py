"""Many small least-squares problems, given by their normal equations G x = m.

Each solver returns the gain Σ (2 x·m − xᵀ G x): by how much the squared error is below that of
x = 0. Problems that share G are solved a tile at a time, with the problems along the vector.
"""

import numpy as np

from latent_tensor.kernels.runtime import regrouping_kernel

_TILE = 64
# An unknown whose column lies this close (as a squared sine) to the span of those before it is
# set to zero: rounding error would decide its value.
_DEPENDENT = 1e-13
# Coordinate descent ends when a pass gains this share of what the first did.
_MAX_PASSES, _SPENT = 30, 1e-3


@regrouping_kernel
def solve_rows(
    gram: np.ndarray, products: np.ndarray, current: np.ndarray, nonnegative: bool, out: np.ndarray
) -> float:
    """Solve for each row m of `products`. Non-negative solutions start from `current`."""
    n_rows, rank = products.shape
    lower, sides, tile = np.empty((rank, rank)), np.empty((rank, _TILE)), np.empty((rank, _TILE))
    _factorise(gram, lower)
    gain = 0.0
    for start in range(0, n_rows, _TILE):
        width = min(_TILE, n_rows - start)
        _transpose(products[start : start + width], sides)
        if nonnegative:
            _transpose(current[start : start + width], tile)
            gain += _descend(gram, sides, tile, width)
        else:
            gain += _substitute(lower, sides, tile, width)
        rows = out[start : start + width]
        for i in range(width):
            for r in range(rank):
                rows[i, r] = tile[r, i]
    return gain


@regrouping_kernel
def solve_partial_rows(
    starts: np.ndarray,
    places: np.ndarray,
    stacked: np.ndarray,
    base: np.ndarray,
    sign: float,
    ridges: np.ndarray,
    penalties: np.ndarray,
    products: np.ndarray,
    current: np.ndarray,
    nonnegative: bool,
    out: np.ndarray,
) -> float:
    """As `solve_rows`, where row i has G = base + sign · Σ z zᵀ over entries starts[i:i+2].

    An entry's z is the product of the rows `places[entry]` of `stacked`. The solution pays
    ridges[i] · Σ penalties · x², which the gain leaves out.
    """
    n_rows, rank = products.shape
    gram, lower = np.empty((rank, rank)), np.empty((rank, rank))
    tile, side, solution = np.empty((rank, _TILE)), np.empty((rank, 1)), np.empty((rank, 1))
    gain = 0.0
    for i in range(n_rows):
        for r in range(rank):
            side[r, 0], solution[r, 0] = products[i, r], current[i, r]
            for s in range(r + 1):
                gram[r, s] = base[r, s]
        for start in range(starts[i], starts[i + 1], _TILE):
            _add_entries(
                places[start : min(start + _TILE, starts[i + 1])], stacked, sign, tile, gram
            )
        for r in range(rank):
            gram[r, r] += ridges[i] * penalties[r]
            for s in range(r):
                gram[s, r] = gram[r, s]
        if nonnegative:
            gain += _descend(gram, side, solution, 1)
        else:
            _factorise(gram, lower)
            gain += _substitute(lower, side, solution, 1)
        for r in range(rank):
            out[i, r] = solution[r, 0]
            gain += ridges[i] * penalties[r] * solution[r, 0] ** 2
    return gain


@regrouping_kernel
def extrapolate(
    new: np.ndarray, old: np.ndarray, momentum: float, floor: float, out: np.ndarray
) -> None:
    """out = max(new + momentum · (new − old), floor)."""
    ahead, behind, flat = new.reshape(-1), old.reshape(-1), out.reshape(-1)
    for i in range(len(flat)):
        value = ahead[i] + momentum * (ahead[i] - behind[i])
        flat[i] = value if value > floor else floor


@regrouping_kernel
def _add_entries(
    places: np.ndarray, stacked: np.ndarray, sign: float, tile: np.ndarray, gram: np.ndarray
) -> None:
    width, rank = len(places), len(gram)
    for j in range(width):
        first, last = stacked[places[j, 0]], stacked[places[j, -1]]
        if places.shape[1] == 1:
            for r in range(rank):
                tile[r, j] = first[r]
        else:
            for r in range(rank):
                tile[r, j] = first[r] * last[r]
        for place in places[j, 1:-1]:
            for r in range(rank):
                tile[r, j] *= stacked[place, r]
    for r in range(rank):
        for j in range(width, _TILE):
            tile[r, j] = 0.0
        for s in range(r + 1):
            total = 0.0
            for j in range(_TILE):
                total += tile[r, j] * tile[s, j]
            gram[r, s] += sign * total


@regrouping_kernel
def _transpose(rows: np.ndarray, tile: np.ndarray) -> None:
    for i in range(len(rows)):
        for r in range(len(tile)):
            tile[r, i] = rows[i, r]


@regrouping_kernel
def _factorise(gram: np.ndarray, lower: np.ndarray) -> None:
    """Cholesky's factor, with reciprocals on the diagonal and zero for a dependent unknown."""
    for r in range(len(gram)):
        for s in range(r + 1):
            rest = gram[r, s]
            for t in range(s):
                rest -= lower[r, t] * lower[s, t]
            if s < r:
                lower[r, s] = rest * lower[s, s]
            else:
                lower[r, r] = rest**-0.5 if rest > _DEPENDENT * abs(gram[r, r]) else 0.0


@regrouping_kernel
def _substitute(lower: np.ndarray, sides: np.ndarray, tile: np.ndarray, width: int) -> float:
    rank, gain = len(lower), 0.0
    for r in range(rank):
        _subtract(lower[r, :r], tile[:r], sides[r], width)
        for j in range(width):
            tile[r, j] = sides[r, j] * lower[r, r]
            gain += tile[r, j] * tile[r, j]
    for r in range(rank - 1, -1, -1):
        _subtract(lower[r + 1 :, r], tile[r + 1 :], tile[r], width)
        for j in range(width):
            tile[r, j] *= lower[r, r]
    return gain


@regrouping_kernel
def _descend(gram: np.ndarray, sides: np.ndarray, tile: np.ndarray, width: int) -> float:
    rank, first_gain, gain = len(gram), 0.0, 0.0
    slope = np.empty(width)
    for step in range(_MAX_PASSES):
        gained = 0.0
        for r in range(rank):
            for j in range(width):
                slope[j] = sides[r, j]
            _subtract(gram[r], tile, slope, width)
            scale = 1 / gram[r, r] if gram[r, r] > 0 else 0.0
            for j in range(width):
                change = max(slope[j] * scale, -tile[r, j])
                tile[r, j] += change
                gained += gram[r, r] * change * change
        first_gain = gained if step == 0 else first_gain
        if gained <= _SPENT * first_gain:
            break
    for r in range(rank):
        for j in range(width):
            slope[j] = 2 * sides[r, j]
        _subtract(gram[r], tile, slope, width)
        for j in range(width):
            gain += tile[r, j] * slope[j]
    return gain


@regrouping_kernel
def _subtract(weights: np.ndarray, rows: np.ndarray, target: np.ndarray, width: int) -> None:
    """target −= weights @ rows, four rows at a time so that it is stored less often."""
    whole = len(weights) // 4 * 4
    for s in range(0, whole, 4):
        a, b, c, d = weights[s], weights[s + 1], weights[s + 2], weights[s + 3]
        for j in range(width):
            target[j] -= (
                a * rows[s, j] + b * rows[s + 1, j] + c * rows[s + 2, j] + d * rows[s + 3, j]
            )
    for s in range(whole, len(weights)):
        a = weights[s]
        for j in range(width):
            target[j] -= a * rows[s, j]
