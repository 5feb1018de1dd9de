"""The power method beside TensorLy's, and its recovery of overcomplete tensors."""

import statistics
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import latent_tensor as lt
from benchmarks.timing import median_seconds, timed
from latent_tensor.decompose.symmetric.whitened import symmetrised

# Dimension, rank, order, and whether the Gaussian factors are made orthonormal.
SHAPES = [
    (50, 50, 3, True),
    (50, 50, 3, False),
    (10, 5, 3, True),
    (100, 20, 3, True),
    (100, 20, 3, False),
    (150, 3, 3, False),
    (20, 20, 4, True),
    (30, 15, 4, False),
]
OVERCOMPLETE = [(16, 32, 3), (32, 64, 3), (32, 128, 3), (64, 256, 3), (16, 64, 4), (32, 128, 4)]
NOISE, FOUND = 0.01, 0.95  # a component counts as found above this cosine


def planted(size, rank, order, orthogonal=False, seed=0):
    """A symmetric tensor with relative noise, and its unit vectors."""
    rng = np.random.default_rng([seed, 1])
    vectors = rng.standard_normal((size, rank))
    lengths = np.linalg.norm(vectors, axis=0)
    vectors = np.linalg.qr(vectors)[0] if orthogonal else vectors / lengths
    array = lt.CP(lengths**order, [vectors] * order).to_dense()
    noise = symmetrised(rng.standard_normal(array.shape))
    return array + NOISE * np.linalg.norm(array) / np.linalg.norm(noise) * noise, vectors


def error(array, weights, vectors):
    rest = array - lt.CP(weights, [vectors] * array.ndim).to_dense()
    return f"{np.linalg.norm(rest) / np.linalg.norm(array):.6f}"


def count_found(truth, vectors):
    return int((abs(truth.T @ vectors).max(axis=1) > FOUND).sum())


def power(options):
    """TensorLy has its default restarts and steps, and the quicker of one thread and all."""
    from tensorly.decomposition import symmetric_parafac_power_iteration as peer

    def run_peer(array, rank, n_threads):
        np.random.seed(0)  # noqa: NPY002 (TensorLy draws from the global state)
        with threadpool_limits(n_threads):
            return timed(peer, array, rank)

    for size, rank, order, orthogonal in SHAPES:
        array, truth = planted(size, rank, order, orthogonal)
        ours = partial(lt.power_method, array, rank, n_jobs=options.cores)
        found, seconds = ours(), median_seconds(ours, repeats=5)
        one_at_a_time = median_seconds(partial(ours, simultaneous=False))
        runs = (run_peer(array, rank, n_threads) for n_threads in {1, options.cores})
        peer_seconds, (weights, vectors) = min(runs, key=lambda run: run[0])
        yield {
            "tensor": f"{size}^{order}, rank {rank}" + ", orthogonal" * orthogonal,
            "seconds": seconds,
            "one at a time": one_at_a_time,
            "TensorLy": peer_seconds,
            "ratio": peer_seconds / seconds,
            "error": error(array, found.weights, found.factors[0]),
            "TensorLy error": error(array, weights, vectors),
            "found": count_found(truth, found.factors[0]),
            "TensorLy found": count_found(truth, vectors),
        }


def overcomplete(options):
    for size, rank, order in OVERCOMPLETE:
        times, counts = [], []
        for seed in range(options.seeds):
            array, truth = planted(size, rank, order, seed=seed)
            seconds, found = timed(partial(lt.power_method, array, rank, n_jobs=options.cores))
            times.append(seconds)
            counts.append(count_found(truth, found.factors[0]))
        yield {
            "tensor": f"{size}^{order}, rank {rank}",
            "seconds": statistics.median(times),
            "seeds with all found": f"{counts.count(rank)} of {len(counts)}",
            "fewest found": min(counts),
        }
