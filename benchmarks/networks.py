"""Norms, inner products and entries of general networks, and hierarchical Tucker."""

from functools import partial
from itertools import pairwise

import numpy as np

import latent_tensor as lt
from benchmarks.tensors import relative_error
from benchmarks.timing import median_seconds, timed

N_ENTRIES = 20_000
TENSORLY_CELLS = 2**24  # it has no other way to a ring's norm or entries than the whole array


def _ring(order, rank):
    return dict.fromkeys([*pairwise(range(order)), (0, order - 1)], rank)


def _grid(side, rank):
    cells = np.arange(side**2).reshape(side, side)
    return {pair: rank for line in [*cells.tolist(), *cells.T.tolist()] for pair in pairwise(line)}


def _tree(order, rank):
    return {(core, order + core // 2): rank for core in range(2 * order - 2)}


NETWORKS = {
    "ring 14⁵, rank 4": ([14] * 5, _ring(5, 4)),
    "ring 4³⁰, rank 12": ([4] * 30, _ring(30, 12)),
    "grid 5×5, rank 3": ([2] * 25, _grid(5, 3)),
    "tree 50¹⁶, rank 12": ([50] * 16, _tree(16, 12)),
}


def _by_opt_einsum(terms, output):
    """The call, with its order found beforehand, as ours is kept from the first call."""
    from opt_einsum import contract_expression, get_symbol

    names = {}

    def spelt(legs):
        return "".join(names.setdefault(leg, get_symbol(len(names))) for leg in legs)

    equation = ",".join(spelt(legs) for _, legs in terms) + "->" + spelt(output)
    return contract_expression(equation, *(array.shape for array, _ in terms), optimize="auto")


def _peer_inner(one, other):
    twins = [(x, [f"{n}'" if isinstance(n, str) else n for n in legs]) for x, legs in other.nodes]
    terms = [*one.nodes, *twins]
    return partial(_by_opt_einsum(terms, []), *(array for array, _ in terms))


def _peer_entries(network, indices, block=1000):
    """In blocks, which is quicker for it too."""

    def gathered(rows):
        return [
            (x[rows[:, legs[0]]], ["e", *legs[1:]]) if isinstance(legs[0], int) else (x, legs)
            for x, legs in network.nodes
        ]

    contract, blocks = _by_opt_einsum(gathered(indices[:block]), ["e"]), len(indices) // block
    return lambda: np.concatenate(
        [contract(*(x for x, _ in gathered(rows))) for rows in np.split(indices, blocks)]
    )


def _tensorly(one, other, indices):
    from tensorly import tr_to_tensor

    def cores(ring):
        after = [*(f"{m}-{m + 1}" for m in range(ring.order - 1)), f"0-{ring.order - 1}"]
        return [x.arranged((after[m - 1], m, after[m])) for m, x in enumerate(ring.nodes)]

    dense, twin = (partial(tr_to_tensor, cores(ring)) for ring in (one, other))
    return {
        "norm": lambda: np.linalg.norm(dense()),
        "inner": lambda: np.vdot(dense(), twin()),
        "entries": lambda: dense()[tuple(indices.T)],
    }


def readings(options):
    """Milliseconds, and the largest relative difference between our answer and a peer's."""
    for name, (shape, edges) in NETWORKS.items():
        one, other = (lt.datasets.make_network(shape, edges, random_state=s) for s in (0, 1))
        indices = np.random.default_rng(0).integers(shape, size=(N_ENTRIES, len(shape)))
        is_small_ring = name.startswith("ring") and one.size <= TENSORLY_CELLS
        tensorly = _tensorly(one, other, indices) if is_small_ring else {}
        squared = _peer_inner(one, one)
        for job, ours, peer in [
            ("inner", partial(one.inner, other), _peer_inner(one, other)),
            ("norm", one.norm, lambda squared=squared: squared() ** 0.5),
            ("entries", partial(one.at, indices), _peer_entries(one, indices)),
        ]:
            first, found = timed(ours)
            peers = [peer, tensorly[job]] if tensorly else [peer]
            yield {
                "network": name,
                "job": job,
                "first call": 1e3 * first,
                "ours": 1e3 * median_seconds(ours),
                "opt_einsum": 1e3 * median_seconds(peer),
                "TensorLy": 1e3 * median_seconds(tensorly[job]) if tensorly else "–",
                "difference": max(
                    float(np.max(abs(found - x())) / np.max(abs(found))) for x in peers
                ),
            }


def hierarchical(options):
    """No peer has the format, so our own train stands beside it."""
    planted = lt.datasets.make_network([8] * 8, _tree(8, 8)).to_dense()
    planted += 1e-3 * planted.std() * np.random.default_rng(0).standard_normal(planted.shape)
    smooth = 1 / (1 + sum(np.ix_(*[np.linspace(0, 1, 24)] * 5)))
    for name, array, limits in [
        ("tree 8⁸", planted, {"rank": 8}),
        ("tree 8⁸", planted, {"tol": 2e-3}),
        ("1/(1+Σx), 24⁵", smooth, {"tol": 1e-6}),
        ("1/(1+Σx), 24⁵", smooth, {"tol": 1e-12}),
    ]:
        for method in lt.hierarchical_tucker, lt.tensor_train:
            fit = partial(method, array, **limits, n_jobs=options.cores)
            found = fit()
            yield {
                "tensor": name,
                "limit": ", ".join(f"{key}={value}" for key, value in limits.items()),
                "method": method.__name__,
                "seconds": median_seconds(fit),
                "error": relative_error(array, found),
                "parameters": found.n_parameters,
            }
