"""Moments of data beside einsum, opt_einsum, TensorLy and matrix products written by hand."""

import math
from functools import partial

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import latent_tensor as lt
from benchmarks.timing import timed

# Samples, and the width of each mode. Modes of equal width are one view.
SHAPES = [
    (1_000, (10,) * 2),
    (200_000, (100,) * 2),
    (1_000, (10,) * 3),
    (1_000_000, (5,) * 3),
    (100_000, (30,) * 3),
    (10_000, (150,) * 3),
    (1_000, (10,) * 4),
    (200_000, (10,) * 4),
    (10_000, (40,) * 4),
    (1_000, (8, 10, 12)),
    (100_000, (20, 30, 40)),
]
# Peers get the data in batches too, whose intermediate arrays hold about this many numbers.
BATCH_NUMBERS = 2**21
# Peers that take no matrix product run up to this many multiplications.
SLOW_LIMIT = 2 * 10**8


def einsum(views, contract):
    modes = "ijkl"[: len(views)]
    return contract(",".join(f"n{m}" for m in modes) + f"->{modes}", *views)


def by_tensorly(views):
    """The steps of `higher_order_moment`, which itself raises a TypeError in TensorLy 0.10."""
    from tensorly.tenalg import batched_outer

    return batched_outer(views).sum(axis=0)


def by_hand(views):
    """One matrix product of row-wise outer products, of which BLAS sums half where it can."""
    left, right = views[0], views[-1]
    if len(views) > 2:
        left = np.einsum("ni,nj->nij", *views[:2]).reshape(len(left), -1)
    return (left.T @ (left if len(views) == 4 else right)).reshape([v.shape[1] for v in views])


def batched(function, views, width):
    step = max(1, BATCH_NUMBERS // width)
    batches = ({id(v): v[i : i + step] for v in views} for i in range(0, len(views[0]), step))
    return sum(function([batch[id(v)] for v in views]) for batch in batches) / len(views[0])


def best_time(function):
    """The least of as many runs as fit in a third of a second, and the result."""
    seconds, result = timed(function)
    return min([seconds, *(timed(function)[0] for _ in range(min(50, int(0.3 / seconds))))]), result


def compare(case, ours, peers, hand):
    ours()  # loads any kernel
    seconds, result = best_time(ours)
    times = {name: best_time(peer)[0] for name, peer in peers.items()}
    hand_seconds, expected = best_time(hand)
    best = min(times, key=times.get)
    return {
        "case": case,
        "ours, ms": 1e3 * seconds,
        "best peer": best,
        "its ms": 1e3 * times[best],
        "ratio": times[best] / seconds,
        "NumPy or SciPy by hand, ms": 1e3 * hand_seconds,
        "difference": float(abs(result - expected).max() / abs(expected).max()),
    }


def formed(n_samples, shape, cores):
    import opt_einsum

    rng = np.random.default_rng(0)
    data = {width: rng.exponential(size=(n_samples, width)) for width in shape}
    views, cells = [data[width] for width in shape], math.prod(shape)
    width = math.prod(shape[: (len(shape) + 1) // 2])
    peers = {
        "opt_einsum": partial(batched, partial(einsum, contract=opt_einsum.contract), views, width)
    }
    if len(shape) == 4:  # the best path: two pairs, and then one matrix product
        path = partial(opt_einsum.contract, optimize=[(0, 1)] * 3)
        peers["opt_einsum"] = partial(batched, partial(einsum, contract=path), views, width)
    if n_samples * cells <= SLOW_LIMIT:
        peers["einsum"] = partial(einsum, views, np.einsum)
        peers["TensorLy"] = partial(batched, by_tensorly, views, cells)
    return compare(
        f"{n_samples:,} samples, {'×'.join(map(str, shape))}",
        lambda: lt.moments.cross_moment(views, n_jobs=cores).to_dense(),
        peers,
        partial(batched, by_hand, views, width),
    )


def contracted(cores):
    import opt_einsum

    rng = np.random.default_rng(0)
    data, vectors = rng.exponential(size=(200_000, 200)), rng.standard_normal((200, 20))
    tensor = lt.moments.moment(data, 3, central=True, n_jobs=cores)
    centred = data - data.mean(axis=0)
    operands = "ni,nj,nk,jr,kr->ir", centred, centred, centred, vectors, vectors
    return compare(
        "200,000 samples, central 200³ with 20 vectors",
        lambda: lt.tensors.along(tensor, vectors),
        {"opt_einsum": lambda: opt_einsum.contract(*operands)},
        lambda: centred.T @ (centred @ vectors) ** 2 / len(data),
    )


def sparse_rows(cores):
    import opt_einsum

    data = sparse.random_array((50_000, 60), density=0.05, format="csr", rng=0)
    views, columns = [data.toarray()] * 3, data.tocsc()

    def slices():
        return np.array([(data.T @ (data * columns[:, [i]])).toarray() for i in range(60)]) / 50_000

    return compare(
        "50,000 samples, 60×60×60, 5% filled",
        lambda: lt.moments.moment(data, 3, n_jobs=cores).to_dense(),
        {
            "opt_einsum": partial(
                batched, partial(einsum, contract=opt_einsum.contract), views, 3600
            )
        },
        slices,
    )


def moments(options):
    with threadpool_limits(options.cores):
        for n_samples, shape in SHAPES:
            yield formed(n_samples, shape, options.cores)
        yield contracted(options.cores)
        yield sparse_rows(options.cores)
