"""What a sketch costs in accuracy, and where it saves time over the exact methods."""

from functools import partial

import numpy as np

import latent_tensor as lt
from benchmarks.timing import timed

RANK, NOISE = 10, 0.05
# Cells in a repetition for each index of a mode: about the fewest that find all ten components.
CELLS = {"power": 32, "cp": 64}


def _length(size, name="power"):
    return 1 << (CELLS[name] * size - 1).bit_length()


def _planted(size, symmetric):
    """A noisy array with unit components of weights from 1 to 1/2, and its first factor."""
    rng = np.random.default_rng(0)
    factors = [np.linalg.qr(rng.standard_normal((size, RANK)))[0] for _ in range(3)]
    truth = lt.CP(np.linspace(1, 0.5, RANK), factors[:1] * 3 if symmetric else factors)
    # Many faint components make noise that is symmetric without a second copy of the array.
    faint = [rng.standard_normal((size, 100)) for _ in range(3)]
    noise = lt.CP(None, faint[:1] * 3 if symmetric else faint)
    weights = np.append(truth.weights, noise.weights * NOISE * truth.norm() / noise.norm())
    both = [np.hstack(pair) for pair in zip(truth.factors, noise.factors, strict=True)]
    return lt.CP(weights, both).to_dense(), factors[0]


def _distance(truth, found):
    """From a true unit vector to the nearest one found, at worst."""
    return float(abs(2 - 2 * abs(truth.T @ found.factors[0]).max(axis=1).min()) ** 0.5)


def _methods(options):
    """Each is run once on a small tensor and its sketch, to load the kernels."""
    for name, method in (("power", lt.power_method), ("cp", lt.cp)):
        array = _planted(12, name == "power")[0]
        method(array, 2), method(lt.TensorSketch.from_tensor(array, 512), 2)
        yield name, partial(method, rank=RANK, n_jobs=options.cores)


def error(options, size=100):
    """Against the length of eight repetitions."""
    for name, method in _methods(options):
        array, truth = _planted(size, name == "power")
        vectors = [np.linalg.qr(np.random.default_rng(1).standard_normal((size, 8)))[0]] * 3
        exact, norm = lt.tensors.Dense(array).contract(vectors, 0), np.linalg.norm(array)
        for length in (2**9, 2**10, 2**11, 2**12, 2**14, 2**16, None):
            tensor, noise = array, 0.0
            if length:
                tensor = lt.TensorSketch.from_tensor(array, length, n_jobs=options.cores)
                noise = np.linalg.norm(tensor.contract(vectors, 0) - exact, axis=0).mean() / norm
            seconds, found = timed(method, tensor)
            yield {
                "method": name,
                "length": length or "exact",
                "contraction error": noise,
                "worst component": _distance(truth, found),
                "true error": np.linalg.norm(found.to_dense() - array) / norm,
                "stated error": found.error,
                "seconds": seconds,
            }


def _race(case, size, exact, build, method, distance):
    exact_seconds, best = timed(exact)
    build_seconds, sketch = timed(build)
    seconds, found = timed(method, sketch)
    return {
        "input": case,
        "dimension": size,
        "length": sketch.length,
        "exact s": exact_seconds,
        "build s": build_seconds,
        "on sketch s": seconds,
        "speed-up": exact_seconds / seconds,
        "with build": exact_seconds / (build_seconds + seconds),
        "exact distance": distance(best),
        "sketch distance": distance(found),
    }


def dense(options, sizes=(100, 200, 400, 800)):
    """A whole array is given. The largest takes 4 GB, and the exact method some more."""
    for name, method in _methods(options):
        for size in sizes:
            array, truth = _planted(size, name == "power")
            length = _length(size, name)
            build = partial(lt.TensorSketch.from_tensor, array, length, n_jobs=options.cores)
            exact, distance = partial(method, array), partial(_distance, truth)
            yield _race(f"array, {name}", size, exact, build, method, distance)


def samples(options, sizes=((30, 5000), (100, 5000), (100, 100_000), (300, 5000), (1000, 1000))):
    """Samples of a mixture are given. The exact method contracts them as they are."""
    _, method = next(_methods(options))
    method(lt.moments.moment(np.eye(RANK), 3)), lt.TensorSketch.from_samples(np.eye(RANK), 2)
    for size, n_samples in sizes:
        rng = np.random.default_rng(0)
        truth = np.linalg.qr(rng.standard_normal((size, RANK)))[0]
        rows = truth.T[rng.integers(RANK, size=n_samples)]
        rows += 0.3 / size**0.5 * rng.standard_normal(rows.shape)
        build = partial(lt.TensorSketch.from_samples, rows, _length(size), n_jobs=options.cores)

        def exact(rows=rows):
            return method(lt.moments.moment(rows, 3))

        yield _race(f"{n_samples:,} samples", size, exact, build, method, partial(_distance, truth))


def topics(options, sizes=(10, 25, 50, 100)):
    """From a whitening to topics. The distance is the mean one to the planted topics."""
    next(_methods(options))
    for k in sizes:
        truth = lt.datasets.make_topics(20_000, 3000, k)
        moments = lt.WordMoments(truth.counts)
        third, whitening = moments.third, lt.whiten(moments.second, k)
        method = partial(lt.power_method, rank=k, n_jobs=options.cores)
        third(whitening)  # loads the kernels

        def exact(third=third, whitening=whitening, method=method):
            return method(third(whitening))

        def distance(found, whitening=whitening, truth=truth):
            found = whitening.undo(found.factors[0] * found.weights).T
            return float(lt.metrics.match_topics(truth.topics, found)[1].mean())

        yield _race("topic moment", k, exact, partial(third.sketch, whitening), method, distance)
