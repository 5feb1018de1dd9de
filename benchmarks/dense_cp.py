"""Dense CP beside TensorLy and pyttb: a sweep, whole fits, and how often they succeed."""

from functools import partial

import numpy as np

import latent_tensor as lt
from benchmarks.tensors import load_array, relative_error
from benchmarks.timing import median_seconds, timed


def ours(array, rank, seed=0, n_sweeps=None, nonnegative=False):
    limits = {"max_iter": n_sweeps, "tol": 0} if n_sweeps else {}
    return lt.cp(array, rank, nonnegative=nonnegative, random_state=seed, **limits)


def tensorly(array, rank, seed=0, n_sweeps=None, nonnegative=False):
    """From a random start: its default start takes a full SVD of every unfolding."""
    from tensorly.decomposition import non_negative_parafac_hals, parafac

    options = {"init": "random", "random_state": seed}
    options |= {"n_iter_max": n_sweeps, "tol": 0} if n_sweeps else {}
    if nonnegative:
        return lt.CP(*non_negative_parafac_hals(array, rank, **options))
    if (gaps := np.isnan(array)).any():
        array, options["mask"] = np.nan_to_num(array), (~gaps).astype(float)
    return lt.CP(*parafac(array, rank, **options))


def pyttb(array, rank, seed=0, n_sweeps=None):
    """With a tolerance like TensorLy's: its default stops far short."""
    import pyttb as ttb

    rng = np.random.default_rng(seed)
    tensor = ttb.tensor(array.T, copy=False)  # in Fortran's order, so that it need not copy
    start = ttb.ktensor([rng.random((size, rank)) for size in tensor.shape])
    limits = {"maxiters": n_sweeps or 100, "stoptol": 0 if n_sweeps else 1e-8}
    found = ttb.cp_als(tensor, rank, init=start, printitn=0, **limits)[0]
    return lt.CP(found.weights, found.factor_matrices[::-1])


def planted(shape, rank, cosine=0.0, seed=0):
    return lt.datasets.make_cp(shape, rank, noise=0.01, cosine=cosine, random_state=seed)


def inputs():
    for shape, rank in [((200,) * 3, 20), ((30,) * 3, 5), ((40,) * 4, 10), ((512, 3, 3, 512), 16)]:
        yield "×".join(map(str, shape)), planted(shape, rank).tensor, rank
    for name, rank in [("amino", 3), ("oslo_bike", 8), ("einstein", 30)]:
        yield name, load_array(name), rank


def sweeps(options):
    """Milliseconds a sweep: 20 from a given start, with the checks of the input."""
    for name, array, rank in inputs():
        start = ours(array, rank, n_sweeps=1)
        runs = {
            "ours": partial(lt.cp, array, rank, start=start, max_iter=20, tol=0),
            "TensorLy": partial(tensorly, array, rank, n_sweeps=20),
            "pyttb": partial(pyttb, array, rank, n_sweeps=20),
        }
        times = {who: 50 * median_seconds(run, repeats=7) for who, run in runs.items()}
        ratio = min(times["TensorLy"], times["pyttb"]) / times["ours"]
        yield {"tensor": name, "rank": rank, **times, "times faster": ratio}


def fits(options):
    """The whole call with default limits: seconds and the error over the observed entries."""
    cases = [(*case, False) for case in inputs()]
    cases += [("dorrit", load_array("dorrit"), 4, False)]
    cases += [("oslo_bike, non-negative", load_array("oslo_bike"), 8, True)]
    for name, array, rank, nonnegative in cases:
        runs = {"ours": partial(ours, nonnegative=nonnegative)}
        runs["TensorLy"] = partial(tensorly, nonnegative=nonnegative)
        if not nonnegative and not np.isnan(array).any():
            runs["pyttb"] = pyttb
        runs["ours"](array, rank)
        row, times = {"tensor": name, "rank": rank, "ours": "", "TensorLy": "", "pyttb": "none"}, []
        for who, run in runs.items():
            seconds, found = timed(run, array, rank)
            row[who] = f"{seconds:.3g} s, {relative_error(array, found):.5f}"
            times.append(seconds)
        yield row | {"times sooner": min(times[1:]) / times[0]}


def floor(options):
    """On how many of 20 planted tensors the default fit is no worse than the planted factors."""
    for cosine in 0.0, 0.8:
        seconds, n_reached, scores = [], 0, []
        for seed in range(20):
            case = planted((200,) * 3, 20, cosine, seed)
            taken, found = timed(ours, case.tensor, 20, seed + 100)
            seconds.append(taken)
            n_reached += relative_error(case.tensor, found) <= relative_error(
                case.tensor, case.truth
            )
            scores.append(lt.decompose.factor_match_score(found, case.truth))
        yield {
            "cosine": cosine,
            "at the noise floor": f"{n_reached} of 20",
            "least factor match": f"{min(scores):.4f}",
            "median seconds": float(np.median(seconds)),
        }
