"""Train completion beside teneva, and sampled TT-ALS beside our exact one."""

import math
import statistics
import warnings
from functools import partial

import numpy as np

import latent_tensor as lt
from benchmarks.corpora import data_folder
from benchmarks.tensors import load_array, relative_error
from benchmarks.timing import timed
from latent_tensor.decompose.trains.skeleton import skeleton_cores
from latent_tensor.tensors.networks.ranks import random_cores, train_ranks

GOAL, N_UNSEEN, PEER_SWEEPS = 3e-5, 2000, 25
EINSTEIN = (6, 10, 10, 6, 10, 10, 3)
# Shape, rank, observations and noise.
PLANTED = [
    ((10,) * 6, 4, 50_000, 0),
    ((10,) * 6, 4, 10_000, 0),
    ((50,) * 3, 5, 20_000, 0),
    ((4,) * 10, 3, 30_000, 0),
]
SCARCE = [
    ((10,) * 6, 4, 5000, 0),
    ((10,) * 6, 4, 3000, 0),
    ((10,) * 6, 4, 10_000, 0.3),
    ((50,) * 3, 5, 4000, 0),
    ((4,) * 10, 3, 4000, 0),
]


def observe(shape, rank, n_observed, noise, seed):
    """Observations of a Gaussian train, and further indices with their true values."""
    rng = np.random.default_rng(1000 + seed)
    truth = lt.TensorTrain(random_cores(shape, rank, rng))
    cells = rng.choice(truth.size, n_observed + N_UNSEEN, replace=False)
    indices = np.column_stack(np.unravel_index(cells, shape))
    values = truth.at(indices)
    values /= values.std()
    noisy = values[:n_observed] + noise * rng.standard_normal(n_observed)
    return (
        lt.SparseTensor(indices[:n_observed], noisy, shape),
        indices[n_observed:],
        values[n_observed:],
    )


def by_teneva(observed, rank, unseen, truth, seed):
    """It is told the unseen entries' error, so stops at once. Its own ridge misses the goal."""
    import teneva

    start = teneva.rand_norm(observed.shape, rank, s=rank**-0.5, seed=seed)
    limits = {"nswp": PEER_SWEEPS, "e": None, "I_vld": unseen, "y_vld": truth, "e_vld": GOAL}
    return lt.TensorTrain(teneva.als(observed.indices, observed.values, start, lamb=1e-7, **limits))


def completion(options):
    """Medians over the seeds. teneva's time counts only its runs that reach the goal."""
    lt.tt_complete(observe(*PLANTED[1], 0)[0])
    for shape, rank, n_observed, noise in PLANTED:
        runs = {"ours": [], "no rank": [], "teneva": []}
        for seed in range(options.seeds):
            observed, unseen, truth = observe(shape, rank, n_observed, noise, seed)
            for name, fit in [
                ("ours", partial(lt.tt_complete, observed, rank, n_jobs=options.cores)),
                ("no rank", partial(lt.tt_complete, observed, n_jobs=options.cores)),
                ("teneva", partial(by_teneva, observed, rank, unseen, truth, seed)),
            ]:
                seconds, found = timed(fit)
                runs[name].append((seconds, relative_error(truth, found.at(unseen))))
        row = {"tensor": f"{_name(shape)}, rank {rank}", "observed": n_observed}
        for name, results in runs.items():
            good = [seconds for seconds, error in results if error <= GOAL]
            row[f"{name} s"] = statistics.median(good) if good else math.nan
            row[f"{name} error"] = statistics.median(error for _, error in results)
            row[f"{name} reached"] = f"{len(good)} of {len(results)}"
        yield row | {"ratio": row["teneva s"] / row["ours s"]}


def recovery(options):
    """Few observations. A seed succeeds if its error on unseen entries is under the noise."""
    for shape, rank, n_observed, noise in SCARCE:
        row = {"tensor": f"{_name(shape)}, rank {rank}", "observed": n_observed, "noise": noise}
        for name, given in ("rank given", rank), ("no rank", None):
            errors = []
            for seed in range(10):
                observed, unseen, truth = observe(shape, rank, n_observed, noise, seed)
                with warnings.catch_warnings(action="ignore"):
                    found = lt.tt_complete(observed, given, n_jobs=options.cores)
                errors.append(relative_error(truth, found.at(unseen)))
            row[name] = f"{sum(error <= max(GOAL, noise) for error in errors)} of 10"
        yield row


def einstein(options):
    image = load_array("einstein").reshape(EINSTEIN, order="F")
    observed = np.where(np.random.default_rng(0).random(image.shape) < 0.1, image, np.nan)
    for rank in (18, None):
        seconds, found = timed(partial(lt.tt_complete, observed, rank, n_jobs=options.cores))
        error = relative_error(image, found)
        yield {"rank": rank, "parameters": found.n_parameters, "error": error, "seconds": seconds}


def sampled(options):
    """Each runs to its own stop: from one skeleton start, and then from its own default start.

    The errors are measured here, on every entry.
    """
    for name, tensor, rank in _large():
        dense = isinstance(tensor, np.ndarray)
        if dense:
            ranks = train_ranks(rank, tensor.shape)
            start = lt.TensorTrain(skeleton_cores(tensor, ranks, np.random.default_rng(1)))
        else:
            start = lt.tensor_train(tensor, rank)
        for origin, given in ("same", start), ("own", None):
            row = {"tensor": name, "rank": rank, "start": origin}
            for method, sketch in ("exact", None), ("sampled", "leverage"):
                fit = partial(
                    lt.tt_als, tensor, rank, sketch=sketch, start=given, n_jobs=options.cores
                )
                runs = [timed(fit) for _ in range(3 if dense else 1)]
                row[f"{method} s"], found = min(runs, key=lambda run: run[0])
                row[f"{method} error"] = _error(tensor, found) if dense else found.error
            yield row | {"ratio": row["exact s"] / row["sampled s"]}


def _large():
    for shape, rank in [
        ((40,) * 4, 5),
        ((80,) * 4, 5),
        ((128,) * 4, 5),
        ((128,) * 4, 16),
        ((600,) * 3, 5),
        ((24,) * 6, 8),
    ]:
        yield _name(shape), _noisy_train(shape, rank), rank
    yield "einstein", np.ascontiguousarray(load_array("einstein").reshape(EINSTEIN, order="F")), 8
    yield "2000^4, 4M entries", _blocks(), 5
    for name in "nyc_flights", "splatt_med":
        yield name, lt.read_tensor(data_folder() / "tensors" / f"{name}.tns.gz"), 6


def _noisy_train(shape, rank):
    rng = np.random.default_rng(0)
    truth = lt.TensorTrain(random_cores(shape, rank, rng))
    array, spread = truth.to_dense(), 0.05 * truth.norm() / truth.size**0.5
    for part in array:
        part += (rng.random(part.shape) - 0.5) * (spread * 12**0.5)
    return array


def _blocks():
    """Five dense blocks of rank one, with noise, in a sparse tensor."""
    rng, cells = np.random.default_rng(0), np.indices((30,) * 4).reshape(4, -1)
    places, factors = rng.permutation(2000)[:150].reshape(5, 30), 1 + rng.random((5, 30))
    values = factors[:, cells].prod(axis=1).ravel() + 0.25 * rng.standard_normal(5 * 30**4)
    return lt.SparseTensor(places[:, cells.T].reshape(-1, 4), values, (2000,) * 4)


def _error(array, train):
    first, *rest = train.cores
    right = np.ones((1, 1))
    for core in reversed(rest):
        right = (core.reshape(-1, len(right)) @ right).reshape(len(core), -1)
    shared = np.vdot(first[0], array.reshape(len(array), -1) @ right.T)
    return float(1 + (train.norm() ** 2 - 2 * shared) / np.vdot(array, array)) ** 0.5


def _name(shape):
    return f"{shape[0]}^{len(shape)}"
