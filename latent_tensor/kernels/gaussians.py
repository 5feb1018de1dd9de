"""The two steps of EM for Gaussian mixtures, in float64.

Covariances are (k, d, d), or (k, 1, d) when diagonal. The E step has samples along the lanes, so
it is as efficient in two dimensions as in a hundred. The M step has features along them, so it can
skip any sample.
"""

import math

import numpy as np

from latent_tensor.kernels.lanes import LANES, add, larger, load, pick, store, zeros
from latent_tensor.kernels.runtime import kernel, regrouping_kernel
from latent_tensor.kernels.thin import MAX_TILE

TILE = MAX_TILE * LANES  # samples at a time
_TILE = tuple(range(0, TILE, LANES))
_BATCH = 64  # samples whose outer products are added at a time
# exp(x) is the series of exp(x / 2¹⁰) squared ten times, from x = −700, where it is 1e-304.
_SQUARINGS, _LOWEST = 10, -700.0
_SERIES = np.array([2.0 ** (-_SQUARINGS * i) / math.factorial(i) for i in range(8, -1, -1)])
_CONSTANTS = np.array([-0.5, _LOWEST, 1.0])


@regrouping_kernel
def factorise(
    weights: np.ndarray, means: np.ndarray, covariances: np.ndarray, floor: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each component's P with PPᵀ = Σ⁻¹ above the row −μᵀP, and its log-density at μ, weighted.

    P is upper triangular, with columns padded to whole lanes. The variance of a column given those
    before it is raised to `floor`; the last result, (k, d), is by how much.
    """
    k, n_rows, d = covariances.shape
    factors, peaks = np.zeros((k, n_rows + 1, -(-d // LANES) * LANES)), np.empty(k)
    lower, column, lifts = np.empty((n_rows, d)), np.empty(d), np.empty((k, d))
    for c in range(k):
        peaks[c] = math.log(weights[c]) - d / 2 * math.log(2 * math.pi)
        for j in range(d):
            variance = covariances[c, min(j, n_rows - 1), j]
            before = j if n_rows > 1 else 0
            for i in range(before):  # the rows of `lower` are the columns of P
                overlap = 0.0
                for m in range(i + 1):
                    overlap += lower[i, m] * covariances[c, j, m]
                column[i], lower[j, i] = overlap, 0.0
                variance -= overlap * overlap
            lifts[c, j] = 0.0 if variance >= floor[j] else floor[j] - variance
            scale = 1 / math.sqrt(max(variance, floor[j]))
            peaks[c] += math.log(scale)
            for i in range(before):
                share = scale * column[i]
                for m in range(i + 1):
                    lower[j, m] -= share * lower[i, m]
            lower[before, j] = factors[c, before, j] = scale
            shift = scale * means[c, j]
            for i in range(before):
                factors[c, i, j] = lower[j, i]
                shift += lower[j, i] * means[c, i]
            factors[c, n_rows, j] = -shift
    return factors, peaks, lifts


@kernel
def log_densities(samples: np.ndarray, factors: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """log wN(x), (k, samples padded to whole tiles)."""
    (n, d), (k, n_rows, width) = samples.shape, factors.shape
    out, columns = np.empty((k, -(-n // TILE) * TILE)), np.zeros((d, TILE))
    for start in range(0, n, TILE):
        for s in range(min(TILE, n - start)):
            for j in range(d):
                columns[j, s] = samples[start + s, j]
        for c in range(k):
            first, last = c * n_rows * width, ((c + 1) * n_rows - 1) * width
            total = zero = zeros(out, _TILE)
            for j in range(d if n_rows == 2 else 0):
                scaled = load(columns, j * TILE, _TILE) * pick(factors, first + j)
                p = add(scaled, pick(factors, last + j))
                total = add(total, p * p)
            for j in range(0, 0 if n_rows == 2 else d, 4):
                at = last + j
                p, q = add(zero, pick(factors, at)), add(zero, pick(factors, at + 1))
                r, t = add(zero, pick(factors, at + 2)), add(zero, pick(factors, at + 3))
                for i in range(min(j + 4, d)):
                    x, at = load(columns, i * TILE, _TILE), first + i * width + j
                    p, q = add(p, x * pick(factors, at)), add(q, x * pick(factors, at + 1))
                    r, t = add(r, x * pick(factors, at + 2)), add(t, x * pick(factors, at + 3))
                total = add(add(total, add(p * p, q * q)), add(r * r, t * t))
            found = add(total * pick(_CONSTANTS, 0), pick(peaks, c))
            store(out, c * out.shape[1] + start, _TILE, found)
    return out


@kernel
def normalise(logs: np.ndarray, n: int) -> np.ndarray:
    """Turn `log_densities` into probabilities, in place; the log of each of the n columns' sums."""
    k, width = logs.shape
    scores, sums = np.empty(width), np.empty(width)
    for start in range(0, width, TILE):
        top, total = load(logs, start, _TILE), zeros(logs, _TILE)
        for row in range(start, k * width, width):
            top = larger(top, load(logs, row, _TILE))
        for row in range(start, k * width, width):
            x, power = larger(load(logs, row, _TILE) - top, pick(_CONSTANTS, 1)), zeros(logs, _TILE)
            for i in range(len(_SERIES)):
                power = add(power * x, pick(_SERIES, i))
            for _ in range(_SQUARINGS):
                power = power * power
            store(logs, row, _TILE, power)
            total = add(total, power)
        store(scores, start, _TILE, top)
        store(sums, start, _TILE, total)
        inverse = add(zeros(logs, _TILE), pick(_CONSTANTS, 2)) / total
        for row in range(start, k * width, width):
            store(logs, row, _TILE, load(logs, row, _TILE) * inverse)
    for s in range(n):
        scores[s] += math.log(sums[s])
    return scores[:n]


@kernel
def add_statistics(
    samples: np.ndarray, shares: np.ndarray, cuts: np.ndarray, means: np.ndarray, sums: np.ndarray
) -> None:
    """Add up the samples whose share in a component is above its cut, less the component's mean.

    `sums` is (k, 2 + rows, d padded to whole lanes): the count, the first moment, and the second,
    which is one row if diagonal and else a padded lower triangle.
    """
    (n, d), (k, n_rows, width) = samples.shape, sums.shape
    rows, centre, chosen = np.zeros((n, width)), np.zeros(width), np.empty(n + 1, np.int64)
    plain, weighted = np.empty((_BATCH, width)), np.empty((_BATCH, width))
    for s in range(n):
        for j in range(d):
            rows[s, j] = samples[s, j]
    for c in range(k):
        n_chosen, cut, count, base = 0, cuts[c], 0.0, c * n_rows * width
        for s in range(n):
            chosen[n_chosen] = s
            n_chosen += shares[c, s] > cut
        for s in range(n_chosen):
            count += shares[c, chosen[s]]
        sums[c, 0, 0] += count
        for j in range(d):
            centre[j] = means[c, j]
        for start in range(0, n_chosen, _BATCH):
            size = min(_BATCH, n_chosen - start)
            for j in range(0, width, LANES):
                first, second = load(sums, base + width, j), load(sums, base + 2 * width, j)
                for s in range(size):
                    sample = chosen[start + s]
                    x = load(rows, sample * width, j) - load(centre, 0, j)
                    y = x * pick(shares, c * shares.shape[1] + sample)
                    first, second = add(first, y), add(second, x * y)
                    if n_rows > 3:
                        store(plain, s * width, j, x)
                        store(weighted, s * width, j, y)
                store(sums, base + width, j, first)
                if n_rows == 3:
                    store(sums, base + 2 * width, j, second)
            for i in range(0, 0 if n_rows == 3 else width, LANES):
                w, at = width, base + (2 + i) * width
                places = (0, w, 2 * w, 3 * w, 4 * w, 5 * w, 6 * w, 7 * w)
                for j in range(0, i + 1, LANES):
                    tile = load(sums, places, at + j)
                    for s in range(size):
                        p = s * width + i
                        ys = pick(weighted, (p, p + 1, p + 2, p + 3, p + 4, p + 5, p + 6, p + 7))
                        tile = add(tile, ys * load(plain, s * width, j))
                    store(sums, places, at + j, tile)


@kernel
def to_parameters(
    sums: np.ndarray, centres: np.ndarray, floor: np.ndarray, least: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights, means, and covariances with `floor` added. Counts are raised to `least`."""
    k, d = centres.shape
    n_rows, total = 1 if sums.shape[1] == 3 else d, 0.0
    weights, means, covariances = np.empty(k), np.empty((k, d)), np.empty((k, n_rows, d))
    for c in range(k):
        total += max(sums[c, 0, 0], least)
    for c in range(k):
        inverse = 1 / max(sums[c, 0, 0], least)
        weights[c] = 1 / (inverse * total)
        for j in range(d):
            shift, row = sums[c, 1, j] * inverse, min(j, n_rows - 1)
            means[c, j] = centres[c, j] + shift
            for i in range(row):
                value = (sums[c, 2 + j, i] - shift * sums[c, 1, i]) * inverse
                covariances[c, j, i] = covariances[c, i, j] = value
            # The last factor outweighs the rounding errors, which could make Σ indefinite.
            variance = sums[c, 2 + row, j] * inverse * (1 + 1e-12) - shift * shift
            covariances[c, row, j] = variance + floor[j]
    return weights, means, covariances


@kernel
def describe_columns(data: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean, deviation, and whether it varies. NaN is a gap."""
    n, d = data.shape
    origin, shift, squares = np.zeros(d), np.zeros(d), np.zeros(d)
    counts, varying = np.full(d, 1e-300), np.zeros(d, np.bool_)
    for j in range(d):  # sums are taken from a value of the column, so a constant's mean is exact
        for s in range(n):
            if not math.isnan(data[s, j]):
                origin[j] = data[s, j]
                break
    for s in range(n):
        for j in range(d):
            x = data[s, j] - origin[j]
            counts[j] += 1.0 if x == x else 0.0
            shift[j] += x if x == x else 0.0
    for j in range(d):
        shift[j] /= counts[j]
    for s in range(n):
        for j in range(d):
            x = data[s, j] - origin[j] - shift[j]
            squares[j] += x * x if data[s, j] == data[s, j] else 0.0
            varying[j] |= abs(x) > 0
    for j in range(d):
        origin[j] += shift[j]
        squares[j] = math.sqrt(squares[j] / counts[j])
    return origin, squares, varying
