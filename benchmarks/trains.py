"""TT-SVD, rounding and entries of trains, beside TensorLy and teneva."""

import math
from functools import partial

import numpy as np

import latent_tensor as lt
from benchmarks.tensors import load_array, relative_error
from benchmarks.timing import median_seconds, timed
from latent_tensor.tensors.networks.ranks import random_cores, train_ranks


def random_train(shape, rank, seed=0):
    return lt.TensorTrain(random_cores(shape, rank, np.random.default_rng(seed)))


def planted(shape, rank, noise=1e-3):
    array = random_train(shape, rank).to_dense()
    scale = noise * np.sqrt(np.mean(array**2))
    return array + scale * np.random.default_rng(1).standard_normal(shape)


def smooth(shape):
    return 1 / (1 + sum(np.ix_(*(np.linspace(0, 1, size) for size in shape))))


def svd_inputs():
    """A name, a maker of the array, and a rank or a tolerance."""
    yield "8⁸", partial(planted, (8,) * 8, 20), 20, None
    yield "8⁸, no noise", partial(planted, (8,) * 8, 20, 0), None, 1e-12
    yield "1/(1+Σx), 8⁸", partial(smooth, (8,) * 8), None, 1e-12
    yield "2²⁴", partial(planted, (2,) * 24, 16), 16, None
    yield "200³", partial(planted, (200,) * 3, 20), 20, None
    yield "10⁵", partial(planted, (10,) * 5, 5), 5, None
    yield "6⁴", partial(planted, (6,) * 4, 3), 3, None
    yield "amino", partial(load_array, "amino"), 4, None
    yield "oslo_bike", partial(load_array, "oslo_bike"), 10, None
    yield "einstein", partial(load_array, "einstein"), 50, None


def svd_peers(array, rank, tol):
    """TensorLy takes no tolerance, so it is told our ranks. teneva's is absolute, for each bond."""
    import teneva
    from tensorly.decomposition import tensor_train

    ranks = train_ranks(rank, array.shape) if rank else lt.tensor_train(array, tol=tol).rank
    each = (tol or 0) * np.linalg.norm(array) / math.sqrt(array.ndim - 1)
    return {
        "TensorLy": lambda: tensor_train(array, list(ranks)).factors,
        "teneva": lambda: teneva.svd(array, each, rank or 1e12),
    }


def svd(options, inputs=None):
    for name, make, rank, tol in inputs or svd_inputs():
        ours = partial(lt.tensor_train, array := make(), rank, tol=tol)
        row = {
            "tensor": name,
            "asked": rank or tol,
            "error": f"{relative_error(array, ours()):.5g}",
        }
        row["ours, s"] = median_seconds(ours)
        for peer, run in svd_peers(array, rank, tol).items():
            seconds, cores = timed(run)
            row[f"{peer}, s"] = seconds if seconds > 0.5 else median_seconds(run)
            row[f"{peer}'s error"] = f"{relative_error(array, lt.TensorTrain(cores)):.5g}"
        yield row | {"ratio": min(row["TensorLy, s"], row["teneva, s"]) / row["ours, s"]}


def rounding_inputs():
    x, y = (random_train((32,) * 30, 50, seed) for seed in (0, 1))
    yield "32³⁰, x + x", x + x, 50
    yield "32³⁰, x + y/1000", x + y / 1000, 50
    falling = 0.9 ** np.arange(100)
    cores = random_train((32,) * 30, 100).cores
    decaying = lt.TensorTrain([core * falling[: core.shape[2]] for core in cores])
    yield "32³⁰, decaying", decaying, 50
    yield "32³⁰, decaying, canonical", decaying.canonical(0), 50
    for name, shape, high, low in [
        ("16²⁰", (16,) * 20, 300, 10),
        ("1000⁵", (1000,) * 5, 20, 10),
        ("2¹⁰⁰", (2,) * 100, 32, 16),
        ("10⁶", (10,) * 6, 8, 4),
    ]:
        yield name, random_train(shape, low) + random_train(shape, high - low, 1) / 1000, low


def rounding(options):
    import teneva

    for name, train, rank in rounding_inputs():
        runs = {
            "ours": partial(train.round, rank),
            "randomised": partial(train.round, rank, randomised=True),
            "teneva": partial(teneva.truncate, train.cores, 0, rank),
        }
        row = {"train": name, "rank": f"{max(train.rank)} to {rank}"}
        for who, run in runs.items():
            found = lt.TensorTrain(run()) if who == "teneva" else run()
            row[f"{who}, s"] = median_seconds(run, repeats=7)
            row[f"{who}, error"] = f"{(train - found).norm() / train.norm():.5g}"
        yield row | {"ratio": row["teneva, s"] / row["ours, s"]}


def arithmetic(options):
    import teneva

    for shape, rank in ((32,) * 30, 20), ((10,) * 6, 4):
        x, y = (random_train(shape, rank, seed) for seed in (0, 1))
        indices = np.random.default_rng(0).integers(shape, size=(20_000, len(shape)))
        for name, ours, theirs in [
            ("20,000 entries", partial(x.at, indices), partial(teneva.get_many, x.cores, indices)),
            ("norm", x.norm, partial(teneva.norm, x.cores)),
            ("inner", partial(x.inner, y), partial(teneva.mul_scalar, x.cores, y.cores)),
        ]:
            ours()
            a, b = median_seconds(ours), median_seconds(theirs)
            case = {"order": len(shape), "rank": rank, "work": name}
            yield case | {"ours, s": a, "teneva, s": b, "ratio": b / a}
