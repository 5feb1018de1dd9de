"""Many cores and the GPU, on a planted corpus of 100 million tokens."""

from functools import cache

import numpy as np

import latent_tensor as lt
from benchmarks.timing import median_seconds, timed
from latent_tensor.datasets import make_topics
from latent_tensor.kernels.device import Sweep, padded
from latent_tensor.kernels.devices import open_device
from latent_tensor.kernels.threads import count_threads
from latent_tensor.metrics import match_topics

N_DOCUMENTS, N_HELD_OUT, N_WORDS, N_TOPICS = 1_000_000, 2000, 30_000, 100


@cache
def planted():
    """Training counts, held-out counts, true topics."""
    truth = make_topics(N_DOCUMENTS + N_HELD_OUT, N_WORDS, N_TOPICS, length=100, zipf=0.7)
    return truth.counts[:N_DOCUMENTS], truth.counts[N_DOCUMENTS:], truth.topics


def threads(options):
    train, one = planted()[0], None
    lt.TopicModel(5).fit(train[:500])
    for n_threads in (n for n in (1, 2, 4, 8, 16, 32, 64) if n <= count_threads(-1)):
        model = lt.TopicModel(N_TOPICS, n_jobs=n_threads)
        seconds = median_seconds(model.fit, train, repeats=1 if n_threads < 8 else 3)
        one = one or (seconds, model.components_)
        same = np.array_equal(model.components_, one[1])
        yield {
            "Threads": n_threads,
            "Seconds": seconds,
            "Speed-up": one[0] / seconds,
            "Identical": same,
        }


def gpu(options):
    """From counts in host memory to topics in host memory."""
    train, held_out, truth = planted()
    for device in ("cuda", "cpu"):
        model = lt.TopicModel(N_TOPICS, device=device)
        first = timed(model.fit, train)[0]
        seconds = median_seconds(model.fit, train)
        model.transform(held_out)
        yield {
            "Device": _card() if device == "cuda" else f"CPU, {count_threads(-1)} threads",
            "First fit, s": first,
            "Fit, s": seconds,
            "Passes": model.n_iter_,
            "Perplexity": f"{model.perplexity(held_out):.2f}",
            "Distance to truth": float(match_topics(truth, model.components_)[1].mean()),
            "transform, s": timed(model.transform, train)[0],
        }


def gpu_kernels(options):
    """Bytes that must cross device memory, and bytes asked of the caches, over the time taken."""
    import cupy
    from cupyx.profiler import benchmark

    def row(name, function, least, asked):
        seconds = float(np.median(benchmark(function, n_repeat=7, n_warmup=1).gpu_times))
        shares = {"Compulsory": least, "Requested": asked}
        shares = {f"{kind}, % of peak": 100 * n / seconds / peak for kind, n in shares.items()}
        return {"Kernel": name, "ms": 1e3 * seconds, **shares}

    attributes = cupy.cuda.Device().attributes
    peak = 2e3 * attributes["MemoryClockRate"] * attributes["GlobalMemoryBusWidth"] / 8
    train, _, truth = planted()
    with open_device("cuda", -1) as device:
        (shard,) = device.shards(train, N_TOPICS)
        block, entries = (
            cupy.random.default_rng(0).random((N_WORDS, 160), np.float32),
            8 * train.nnz,
        )
        projected = shard.times(block)
        copy = cupy.empty_like(projected)
        yield row(
            f"plain copy (peak {peak / 1e12:.2f} TB/s)",
            lambda: cupy.copyto(copy, projected),
            *[2 * copy.nbytes] * 2,
        )
        least, gathered = entries + projected.nbytes + block.nbytes, train.nnz * block[0].nbytes
        yield row("X·Q", lambda: shard.times(block), least, least + gathered)
        yield row("Xᵀ·Y", lambda: shard.transposed_times(projected), least, least + gathered)

        table = device.pad(truth.T * train.sum() / N_TOPICS + 0.04)
        inverse, prior = (device.pad(np.full(N_TOPICS, x)) for x in (N_TOPICS / train.sum(), 0.01))
        sweep, weights = (
            Sweep(table, inverse, prior, 1.2, 0.5, 0.04),
            cupy.ones(N_DOCUMENTS, np.float32),
        )
        shard.reset(padded(N_TOPICS))
        least, gathered = (
            entries + 4 * shard.current.nbytes + table.nbytes,
            train.nnz * table[0].nbytes,
        )
        yield row(
            "sweep", lambda: shard.sweep(sweep, weights), least + table.nbytes, least + 2 * gathered
        )
        yield row("sweep of transform", lambda: shard.sweep(sweep), least, least + gathered)
        yield row("describe", shard.describe, entries, entries)


def _card():
    import cupy

    return cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
