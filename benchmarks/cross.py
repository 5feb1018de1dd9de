"""TT-cross beside teneva, and maxvol beside teneva's."""

import bisect
from functools import partial

import numpy as np

import latent_tensor as lt
from benchmarks.timing import median_seconds, timed
from latent_tensor.tensors.networks.ranks import random_cores

_N_VALIDATION = 2048  # as many as ours starts with
_MOST_CACHED = 300_000  # beyond these evaluations, teneva's cache takes tens of seconds
_BITS = 0.5 ** np.arange(1, 31)


def functions():
    """The name, function, shape and tolerance of each case."""
    yield "1/(1+Σx), x in [0, 1], 32²⁰", lambda i: 1 / (1 + i.sum(1) / 31), (32,) * 20, 1e-8
    yield "1/(1+Σi), 32²⁰", lambda i: 1 / (1 + i.sum(1)), (32,) * 20, 1e-8
    yield "1/(1+Σx), 4¹⁰⁰", lambda i: 1 / (1 + i.sum(1) / 3), (4,) * 100, 1e-6
    yield "cos 20‖x‖, 16⁶", lambda i: np.cos(np.sqrt((i**2).sum(1)) * 4 / 3), (16,) * 6, 1e-6
    yield "a peak, 20⁴", lambda i: (0.4 + ((i - 7.6) ** 2).sum(1)) ** -2, (20,) * 4, 1e-6
    yield "sin 300x², 2³⁰", lambda i: np.sin(300 * (i @ _BITS) ** 2), (2,) * 30, 1e-8
    train = lt.TensorTrain(random_cores((10,) * 10, 12, np.random.default_rng(1)))
    yield "a train of rank 12, 10¹⁰", train.at, train.shape, 1e-10


def cross(_):
    """The headline, on both readings of its grid."""
    return _compare(list(functions())[:2])


def other_functions(_):
    return _compare(list(functions())[2:])


def _compare(cases):
    """teneva is run as a user would, and at the least fixed rank that is found to meet `tol`."""
    for name, function, shape, tol in cases:
        error = _error_of(function, shape)
        ours = [
            timed(partial(lt.tt_cross, function, shape, tol=tol, random_state=seed))
            for seed in (0, 0, 1, 2, 3, 4)
        ][1:]
        seconds = float(np.median([time for time, _ in ours]))
        count = int(np.median([found.n_evaluations for _, found in ours]))
        rows = [("ours, median of 5 seeds", seconds, count, np.median([error(x) for _, x in ours]))]
        for setting, options in _settings(function, shape, tol, error, max(ours[0][1].rank)):
            for cached in False, True:
                run = partial(_teneva, function, shape, cached=cached, **options)
                time, (found, count) = timed(run)
                time = min(time, timed(run)[0])  # the first run may wait for fresh memory
                rows.append((f"teneva, {setting}{', cache' * cached}", time, count, error(found)))
                if count > _MOST_CACHED:
                    break
        for method, time, count, found in rows:
            yield {
                "function": f"{name}, to {tol:g}",
                "method": method,
                "seconds": time,
                "× ours": time / seconds,
                "evaluations": f"{count:,}",
                "true error": f"{found:.1e}",
            }


def maxvol(_):
    """With the same bound on the coefficients."""
    import teneva

    for shape in (100, 5), (2000, 20), (5000, 100), (10_000, 10):
        matrix = np.random.default_rng(0).standard_normal(shape)
        methods = {"ours": lt.maxvol, "teneva": partial(teneva.maxvol, e=1.05, k=10_000)}
        for method, function in methods.items():
            rows = function(matrix)[0]
            yield {
                "shape": shape,
                "method": method,
                "seconds": median_seconds(function, matrix),
                "log volume": f"{np.linalg.slogdet(matrix[rows])[1]:.2f}",
            }


def _error_of(function, shape):
    """On every cell where they are few, and else on random ones."""
    if np.prod(shape, dtype=float) <= 2**20:
        points = np.indices(shape).reshape(len(shape), -1).T
    else:
        points = np.random.default_rng(9).integers(0, shape, (20_000, len(shape)))
    values = function(points)
    return lambda train: np.linalg.norm(train.at(points) - values) / np.linalg.norm(values)


def _settings(function, shape, tol, error, rank):
    points = np.random.default_rng(5).integers(0, shape, (_N_VALIDATION, len(shape)))
    validation = {"I_vld": points, "y_vld": function(points), "e_vld": tol, "nswp": 30}
    yield "adaptive", {"rank": 2, "dr_min": 2, "dr_max": 2, **validation}

    def fixed(rank):
        return {"rank": rank, "dr_min": 0, "dr_max": 0, "nswp": 1}

    def is_enough(rank):
        return error(_teneva(function, shape, **fixed(rank))[0]) <= tol

    least = bisect.bisect_left(range(2 * rank + 8), True, lo=rank - 1, key=is_enough)
    yield f"told rank {least}", fixed(least)


def _teneva(function, shape, rank, cached=False, **options):
    """Its validation points are not counted, and its result is not rounded; ours are both."""
    import teneva

    info, start = {}, teneva.rand(shape, rank, seed=0)
    cores = teneva.cross(function, start, info=info, cache={} if cached else None, **options)
    return lt.TensorTrain(cores), info["m"]
