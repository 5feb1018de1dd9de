"""Ring ALS beside TensorLy, and the structure search on planted networks and on a photograph."""

from functools import partial

import numpy as np

import latent_tensor as lt
from benchmarks.tensors import load_array, relative_error
from benchmarks.timing import median_seconds, timed

TARGETS = {
    "train 2,3,6,5": {(0, 1): 2, (1, 2): 3, (2, 3): 6, (3, 4): 5},
    "ring 2,3,4,5,5": {(0, 1): 2, (1, 2): 3, (2, 3): 4, (3, 4): 5, (0, 4): 5},
    "triangle with two arms": {(0, 1): 5, (1, 2): 2, (2, 3): 5, (1, 4): 2, (2, 4): 2},
    "Tucker 2,3,4,3,2": {(m, 5): rank for m, rank in enumerate([2, 3, 4, 3, 2])},
}
IMAGE_SHAPE, IMAGE_BUDGET = (6, 10, 10, 6, 10, 10, 3), 17_820


def tensorly_ring(array, rank):
    """By normal equations, its faster solver."""
    from tensorly.decomposition import tensor_ring_als

    options = {"ls_solve": "normal_eq", "n_iter_max": 20, "tol": 0, "random_state": 0}
    return lt.TensorRing(tensor_ring_als(array, rank, **options).factors)


def ring_inputs():
    rng = np.random.default_rng(1)
    for size, order, rank in (14, 5, 4), (6, 4, 2), (100, 3, 5), (4, 9, 3):
        array = lt.TensorRing(rng.standard_normal((order, rank, size, rank))).to_dense()
        noise = 0.01 * array.std() * rng.standard_normal(array.shape)
        yield f"{size}^{order}", array + noise, rank
    yield "amino", load_array("amino"), 2
    yield "oslo_bike", load_array("oslo_bike"), 4


def ring(options):
    """The whole call with 20 sweeps at the full rank."""
    for name, array, rank in ring_inputs():
        ours = partial(lt.tensor_ring, array, rank, max_iter=20, tol=0)
        theirs = partial(tensorly_ring, array, rank)
        errors = [f"{relative_error(array, run()):.5f}" for run in (ours, theirs)]
        seconds = [median_seconds(run, repeats=5) for run in (ours, theirs)]
        yield {
            "tensor": name,
            "rank": rank,
            "ours, s": seconds[0],
            "TensorLy, s": seconds[1],
            "ratio": seconds[1] / seconds[0],
            "errors": " / ".join(errors),
        }


def planted(options):
    """Ten 7⁵ targets of each kind, as they are and with their modes shuffled, to error 1e-6."""
    for name, edges in TARGETS.items():
        for shuffled in False, True:
            counts, seconds, worst = [], [], 0.0
            for seed in range(100, 110):
                truth = lt.datasets.make_network((7,) * 5, edges, random_state=seed)
                modes = np.random.default_rng(seed).permutation(5) if shuffled else range(5)
                array = truth.to_dense().transpose(modes)
                taken, found = timed(lt.search_structure, array, 1e-6)
                counts.append(found.n_parameters)
                seconds.append(taken)
                worst = max(worst, relative_error(array, found))
            yield {
                "target": name + ", shuffled" * shuffled,
                "planted": truth.n_parameters,
                "median found": float(np.median(counts)),
                "most found": max(counts),
                "worst error": worst,
                "median s": float(np.median(seconds)),
                "most s": max(seconds),
            }


def image(options):
    """einstein from a tenth of its entries. The error is over the whole image."""
    array = load_array("einstein").reshape(IMAGE_SHAPE, order="F")
    fits = {"search": partial(lt.search_structure, max_parameters=IMAGE_BUDGET)}
    for seed in range(2, 2 + options.seeds):
        observed = np.full(array.shape, np.nan)
        seen = np.random.default_rng(seed).choice(array.size, array.size // 10, replace=False)
        observed.flat[seen] = array.flat[seen]
        for name, fit in (
            fits | {"ring": partial(lt.tensor_ring, rank=18)} if seed == 2 else fits
        ).items():
            seconds, found = timed(fit, observed)
            error = f"{relative_error(array, found):.2%}"
            yield {
                "method": name,
                "mask": seed,
                "parameters": found.n_parameters,
                "error": error,
                "seconds": seconds,
            }
