"""Tucker beside the orthogonal iteration of TensorLy and pyttb."""

import math
from functools import partial

import numpy as np

import latent_tensor as lt
from benchmarks.corpora import data_folder
from benchmarks.tensors import load_array, relative_error
from benchmarks.timing import median_seconds, timed

# The peers stop when the error changes by less than this: their default, and a converged run.
DEFAULT, CONVERGED = 1e-4, 1e-7


def tensorly(array, ranks, tol, init="svd", gaps=None):
    from tensorly.decomposition import tucker

    mask = None
    if gaps is not None:
        array, mask = np.nan_to_num(array), (~gaps).astype(float)
    return lt.Tucker(*tucker(array, ranks, init=init, tol=tol, mask=mask, random_state=0))


def pyttb(tensor, ranks, tol):
    import pyttb as ttb

    rng = np.random.default_rng(0)
    start = [rng.random(pair) for pair in zip(tensor.shape, ranks, strict=True)]
    found = ttb.tucker_als(tensor, ranks, stoptol=tol, maxiters=100, init=start, printitn=0)[0]
    return lt.Tucker(found.core.double(), found.factor_matrices)


def planted(shape, rank, noise=0.01):
    rng = np.random.default_rng(0)
    factors = [rng.standard_normal((size, rank)) for size in shape]
    array = lt.Tucker(rng.standard_normal([rank] * len(shape)), factors).to_dense()
    return array + rng.standard_normal(shape) * (noise * np.sqrt(np.mean(array**2)))


def inputs():
    for shape, rank in [((200,) * 3, 20), ((30,) * 3, 5), ((40,) * 4, 6), ((2000, 50, 50), 10)]:
        yield "×".join(map(str, shape)), planted(shape, rank), [rank] * len(shape)
    yield "amino", load_array("amino"), [3, 3, 3]
    yield "dorrit", load_array("dorrit"), [4, 4, 4]
    yield "oslo_bike", load_array("oslo_bike"), [10, 2, 4, 4, 6]
    yield "einstein", load_array("einstein"), [50, 50, 3]


def contenders(array, ranks):
    import pyttb as ttb

    if (gaps := np.isnan(array)).any():
        return {"TensorLy": partial(tensorly, array, ranks, gaps=gaps)}
    runs = {
        "TensorLy": partial(tensorly, array, ranks, init="random"),
        "pyttb": partial(pyttb, ttb.tensor(array), ranks),
    }
    if array.size < 2**19:  # on larger ones this start alone takes longer than the others' runs
        runs["TensorLy, SVD start"] = partial(tensorly, array, ranks)
    return runs


def dense(options):
    """Ours with its defaults, and the fastest peer at each stopping rule."""
    for name, array, ranks in inputs():
        error = relative_error(array, lt.tucker(array, ranks))
        seconds = median_seconds(lt.tucker, array, ranks, repeats=9)
        row = {"tensor": name, "rank": ranks, "ours, s": seconds, "error": f"{error:.7f}"}
        runs = contenders(array, ranks)
        for rule, tol in ("default", DEFAULT), ("converged", CONVERGED):
            results = {who: timed(run, tol) for who, run in runs.items()}
            best = min(results, key=lambda who: results[who][0])
            theirs = median_seconds(runs[best], tol)
            row |= {
                f"{rule} peer": best,
                f"{rule}, s": theirs,
                f"{rule} error": f"{relative_error(array, results[best][1]):.7f}",
                f"{rule} ratio": theirs / seconds,
            }
        yield row


def sparse(options):
    """pyttb takes minutes on all the flights, so it gets the first aircraft; TensorLy is dense."""
    import pyttb as ttb

    flights = lt.read_tensor(data_folder() / "tensors" / "nyc_flights.tns.gz")
    first = flights.indices[:, 0] < 50
    few = lt.SparseTensor(flights.indices[first], flights.values[first], (50, *flights.shape[1:]))
    for name, tensor in ("nyc_flights, 50 aircraft", few), ("nyc_flights", flights):
        ranks = [8] * tensor.order
        error, seconds = lt.tucker(tensor, ranks).error, median_seconds(lt.tucker, tensor, ranks)
        theirs = their_error = math.nan
        if tensor is few:
            listed = ttb.sptensor(tensor.indices, tensor.values[:, None], tensor.shape)
            theirs, found = timed(pyttb, listed, ranks, DEFAULT)
            their_error = math.sqrt(1 - (found.norm() / tensor.norm()) ** 2)
        yield {
            "tensor": name,
            "ours, s": seconds,
            "error": f"{error:.6f}",
            "pyttb, s": theirs,
            "pyttb's error": f"{their_error:.6f}",
            "ratio": theirs / seconds,
        }
