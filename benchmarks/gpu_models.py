"""Communities, the power method and CP on the GPU, beside all of the machine's cores.

Times run from input in host memory to results in host memory, after a first fit has compiled.
"""

from functools import partial

import numpy as np

import latent_tensor as lt
from benchmarks.graph_size import planted_graph
from benchmarks.timing import timed
from latent_tensor.metrics import best_match_f1


def communities(options):
    for n_nodes, k in (10_000, 20), (options.nodes, 100), (options.nodes, 500):
        truth = planted_graph(n_nodes, k)
        yield _compare(
            f"{n_nodes:,} nodes, k={k}",
            lambda device: lt.CommunityModel(k, device=device).fit(truth.graph),  # noqa: B023
            lambda model: best_match_f1(truth.communities(), model.communities()),  # noqa: B023
        )


def decompositions(options):
    for name, fit in _decompositions(np.random.default_rng(0)):
        yield _compare(name, fit, lambda found: found.error)


def _decompositions(rng):
    for size, rank in (50, 50), (200, 400), (500, 300):
        array = lt.CP(None, [rng.standard_normal((size, rank))] * 3).to_dense()
        noise = rng.standard_normal((size,) * 2)
        noise += noise.T
        array += 0.004 * rank**0.5 * (noise + noise[:, None] + noise[:, :, None])
        yield f"power_method, {size}³, rank {rank}", partial(lt.power_method, array, rank)
    for size, rank in (200, 20), (700, 100):
        array = lt.datasets.make_cp((size,) * 3, rank, noise=0.01).tensor
        yield f"cp, {size}³, rank {rank}", partial(lt.cp, array, rank)
    fixed = {"max_iter": 20, "tol": 0}
    yield "the same, non-negative, 20 sweeps", partial(lt.cp, array, 100, nonnegative=True, **fixed)

    shape, rank = (50_000, 20_000, 2000), 32
    truth = lt.CP(None, [rng.standard_normal((size, rank)) for size in shape])
    indices = rng.integers(shape, size=(20_000_000, 3))
    listed = lt.SparseTensor(indices, truth.at(indices), shape)
    yield "cp, 20M entries, rank 32, 20 sweeps", partial(lt.cp, listed, rank, **fixed)
    start = lt.CP(None, [f + 0.5 * rng.standard_normal(f.shape) for f in truth.factors])
    completion = partial(lt.cp, listed, rank, unlisted="missing", start=start, max_iter=5, tol=0)
    yield "the same, completing, 5 sweeps from a start", completion


def _compare(name, fit, score):
    fit(device="cuda")
    (on_gpu, found), (on_cpu, expected) = (timed(partial(fit, device=x)) for x in ("cuda", "cpu"))
    if on_cpu < 5:  # it may have been compiling
        on_cpu = timed(partial(fit, device="cpu"))[0]
    return {
        "Case": name,
        "GPU, s": on_gpu,
        "CPU, s": on_cpu,
        "Ratio": on_cpu / on_gpu,
        "GPU's score": f"{score(found):.6g}",
        "CPU's score": f"{score(expected):.6g}",
    }
