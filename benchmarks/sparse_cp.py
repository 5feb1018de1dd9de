"""Sparse CP beside TensorLy and pyttb, its memory, and sampled CP beside exact sweeps."""

import math
import tracemalloc
from functools import partial

import numpy as np

import latent_tensor as lt
from benchmarks.corpora import data_folder
from benchmarks.tensors import load_array
from benchmarks.timing import median_seconds, timed

RANK = 16
# TensorLy forms the whole Khatri–Rao product, and is left out past this many rows of it.
TENSORLY_ROWS = 2**22


def ours(tensor, factors, n_sweeps):
    return lt.cp(tensor, RANK, start=lt.CP(None, factors), max_iter=n_sweeps, tol=0)


def tensorly(tensor, factors, n_sweeps):
    """With dense factors: the sparse ones of `tensorly.contrib.sparse` are far slower."""
    from tensorly.decomposition import parafac

    start = np.ones(RANK), [factor.copy() for factor in factors]
    return lt.CP(*parafac(tensor, RANK, init=start, n_iter_max=n_sweeps, tol=0))


def pyttb(tensor, factors, n_sweeps):
    import pyttb as ttb

    start = ttb.ktensor(factors)
    found = ttb.cp_als(tensor, RANK, init=start, maxiters=n_sweeps, stoptol=0, printitn=0)[0]
    return lt.CP(found.weights, found.factor_matrices)


def contenders(tensor):
    """Each as a function of the number of sweeps, from one start, on a tensor of its own type."""
    import pyttb as ttb

    rng = np.random.default_rng(1)
    factors = [rng.random((size, RANK)) for size in tensor.shape]
    listed = ttb.sptensor(tensor.indices, tensor.values[:, None], tensor.shape)
    runs = {"ours": partial(ours, tensor, factors), "pyttb": partial(pyttb, listed, factors)}
    if tensor.size // min(tensor.shape) <= TENSORLY_ROWS:
        runs["TensorLy"] = partial(tensorly, tensor.to_coo(), factors)
    return runs


def uniform_entries(shape, n_entries):
    rng = np.random.default_rng(0)
    return rng.integers(shape, size=(n_entries, len(shape))), rng.random(n_entries), shape


def inputs():
    for shape, n_entries in [((1000,) * 3, 10**6), ((15_000, 15_000, 10_000), 1_500_000)]:
        yield "×".join(map(str, shape)), lt.SparseTensor(*uniform_entries(shape, n_entries))
    for name in "nyc_flights", "splatt_med":
        yield name, lt.read_tensor(data_folder() / "tensors" / f"{name}.tns.gz")
    yield "oslo_bike", lt.SparseTensor.from_dense(load_array("oslo_bike"))


def relative_error(tensor, found):
    overlap = tensor.values @ found.at(tensor.indices)
    return math.sqrt(tensor.norm() ** 2 - 2 * overlap + found.norm() ** 2) / tensor.norm()


def sweeps(options):
    """Milliseconds for one more sweep."""
    for name, tensor in inputs():
        times = dict.fromkeys(["ours", "pyttb", "TensorLy"], math.inf)
        for who, run in contenders(tensor).items():
            run(1)
            n_more, repeats = (100, 3) if who == "ours" else (2, 1)
            short, long = (median_seconds(run, n, repeats=repeats) for n in (1, 1 + n_more))
            times[who] = 1000 * (long - short) / n_more
        ratio = min(times["pyttb"], times["TensorLy"]) / times["ours"]
        shown = {who: "too large" if time == math.inf else time for who, time in times.items()}
        yield {"tensor": name, "entries": f"{tensor.n_entries:,}", **shown, "times faster": ratio}


def fits(options):
    """Whole calls of 20 sweeps beside the faster peer, pyttb; and ours with no limit or start."""
    for name, tensor in inputs():
        runs, row, times = contenders(tensor), {"tensor": name}, []
        lt.cp(tensor, RANK, max_iter=30)
        calls = {who: partial(runs[who], 20) for who in ("ours", "pyttb")}
        for who, call in (calls | {"ours by default": partial(lt.cp, tensor, RANK)}).items():
            seconds, found = timed(call)
            row[who] = f"{seconds:.3g} s, {relative_error(tensor, found):.6f}"
            times.append(seconds)
        yield row | {"times sooner": times[1] / times[0]}


def size(options):
    """From shuffled entries to ten sweeps. Memory is the peak of arrays beyond the input's."""
    cube, wide = (1000,) * 3, (15_000, 15_000, 10_000)
    cases = [(cube, 10**6), (cube, 10**7), (wide, 1_500_000), (wide, 10**7), ((10**5,) * 4, 10**7)]
    for shape, n_entries in cases:
        lt.cp(lt.SparseTensor(*uniform_entries(shape, 1000)), RANK, max_iter=2)
        entries = uniform_entries(shape, n_entries)
        tracemalloc.start()
        built, tensor = timed(lt.SparseTensor, *entries)
        fitted = timed(partial(lt.cp, tensor, RANK, max_iter=10, tol=0))[0]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {
            "shape": "×".join(map(str, shape)),
            "entries": f"{n_entries:,}",
            "build, s": built,
            "ten sweeps, s": fitted,
            "peak MB": peak / 1e6,
            "bytes an entry": peak / n_entries,
        }


def sampled_inputs():
    for shape, rank in [((100,) * 3, 10), ((500,) * 3, 10), ((100,) * 4, 10)]:
        rng = np.random.default_rng(0)
        array = lt.CP(None, [rng.exponential(size=(n, rank)) for n in shape]).to_dense()
        for part in array:
            part += rng.normal(0, 0.05 * rank, part.shape)
        yield "×".join(map(str, shape)), array, rank, False
        yield "×".join(map(str, shape)) + ", non-negative", array, rank, True
    yield "oslo_bike", load_array("oslo_bike"), 8, False
    yield "oslo_bike, sparse", lt.SparseTensor.from_dense(load_array("oslo_bike")), 8, False
    yield "nyc_flights", lt.read_tensor(data_folder() / "tensors" / "nyc_flights.tns.gz"), 8, False


def sampled(options):
    """2,000 samples, beside as many exact sweeps from the same start as reach that error."""
    for name, tensor, rank, nonnegative in sampled_inputs():
        rng = np.random.default_rng(1)
        start = lt.CP(None, [rng.random((n, rank)) for n in tensor.shape])
        fit = partial(lt.cp, tensor, rank, nonnegative=nonnegative)
        fit(start=start, n_samples=2000, max_iter=1)
        results = {"sampled": timed(partial(fit, start=start, n_samples=2000))}
        history = np.array(fit(start=start, max_iter=100, tol=1e-4).history)
        n_sweeps = min(1 + int((history > results["sampled"][1].error).sum()), len(history))
        results["exact, as far"] = timed(partial(fit, start=start, max_iter=n_sweeps))
        results["exact by default"] = timed(fit)
        cells = {who: f"{time:.3g} s, {found.error:.5f}" for who, (time, found) in results.items()}
        yield {"tensor": name, "rank": rank, **cells}
