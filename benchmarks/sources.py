"""ICA beside FastICA and Picard, on planted mixtures and on real data."""

import time
import warnings
from functools import partial

import numpy as np

import latent_tensor as lt
from benchmarks.corpora import data_folder
from benchmarks.timing import timed
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.models.ica.fitting import subsample, whitened
from latent_tensor.models.ica.likelihood import maximise
from latent_tensor.models.ica.start import START, by_moments

MIXED = "laplace", "uniform", "exponential", "bimodal", "student"
PLANTED = [
    (2_000, 3, MIXED),
    (20_000, 10, MIXED),
    (50_000, 10, ("laplace", "uniform")),
    (100_000, 20, MIXED),
    (100_000, 20, ("laplace",)),
    (100_000, 20, ("logistic",)),
    (1_000_000, 4, MIXED),
    (300_000, 64, MIXED),
]
FUNS = "logcosh", "exp", "cube"
_LARGE = 5_000_000  # numbers, from which a case runs once and without the slowest peers


def planted(options):
    """Medians over seeds. FastICA's time is its quickest `fun`'s, and its error its best one's."""
    for n_samples, size, kinds in PLANTED:
        is_large, runs = n_samples * size > _LARGE, []
        for seed in range(1 if is_large else options.seeds):
            truth = lt.datasets.make_sources(n_samples, size, kinds=kinds, random_state=seed)
            fitters = _fitters(truth.data, None, options.cores)
            if is_large:
                del fitters["cube"], fitters["Picard"]
            results = [_measure(fit) for fit in fitters.values()]
            runs.append([(s, lt.metrics.amari_error(w, truth.mixing)) for s, w in results])
        name = f"{n_samples:,} × {size}, {'mixed' if kinds == MIXED else ' and '.join(kinds)}"
        yield _row(name, dict(zip(fitters, np.median(runs, axis=0), strict=True)), "Amari")


def real(options):
    """The dependence left among the sources, in nats up to a constant: less is better."""
    for name, data, size in _real_data():
        results = {k: _measure(fit) for k, fit in _fitters(data, size, options.cores).items()}
        results = {k: (seconds, _dependence(data, w)) for k, (seconds, w) in results.items()}
        yield _row(name, results, "dependence")


def starts(options):
    """The same refinement from the cumulant's components and from a random rotation."""
    lt.ICA().fit(lt.datasets.make_sources().data)  # loads the kernels
    for n_samples, size, kinds in [
        (5_000, 4, ("bimodal",)),
        (1_000, 15, MIXED),
        (20_000, 10, MIXED),
        (20_000, 10, ("sparse",)),
        (100_000, 20, MIXED),
    ]:
        runs = {"moments": [], "random": []}
        for seed in range(10):
            truth = lt.datasets.make_sources(n_samples, size, kinds=kinds, random_state=seed)
            for name, steps in ("moments", START), ("random", (0, 0.0)):
                seconds, (w, passes) = timed(_from_start, truth.data, steps, seed, options.cores)
                runs[name].append((1e3 * seconds, passes, lt.metrics.amari_error(w, truth.mixing)))
        row = {"input": f"{n_samples:,} × {size}, {'mixed' if kinds == MIXED else kinds[0]}"}
        for name, run in runs.items():
            milliseconds, passes, error = np.median(run, axis=0)
            row |= {f"{name}, ms": milliseconds, f"{name}, passes": passes, f"{name}, Amari": error}
            row[f"{name}, worst"] = np.max(run, axis=0)[2]
        yield row


def _from_start(data, steps, seed, n_jobs):
    rng = np.random.default_rng(seed)
    with open_cpu(n_jobs) as device:
        space, panels = whitened(data, None, rng, device)
        some = subsample(panels, rng)
        found = maximise(panels, some, by_moments(some, steps, rng, int).unmixing, int)
    return found.unmixing @ space.whitening.matrix.T, found.n_iter


def _fitters(data, size, n_jobs):
    """Each gives an unmixing. Ours and FastICA get float32, in which FastICA is the quickest."""
    from picard import picard
    from sklearn.decomposition import FastICA

    def by_picard():
        whitening, rotation, _ = picard(
            data.T, n_components=size, max_iter=200, tol=1e-4, random_state=0
        )
        return rotation @ whitening

    single = data.astype(np.float32)
    lt.ICA(1).fit(single[:1000])  # loads the kernels
    models = {
        "ours": lt.ICA(size, n_jobs=n_jobs),
        "moments": lt.ICA(size, refine=False, n_jobs=n_jobs),
        **{fun: FastICA(size, fun=fun, whiten_solver="eigh", random_state=0) for fun in FUNS},
    }
    fitters = {k: partial(lambda m: m.fit(single).components_, m) for k, m in models.items()}
    return fitters | {"Picard": by_picard}


def _measure(fit):
    """The median seconds of the runs that fit in a fifth of a second, and the result."""
    time.sleep(0.1)  # lets the last contender's BLAS threads stop spinning
    with warnings.catch_warnings(action="ignore"):
        runs = [timed(fit)]
        while sum(seconds for seconds, _ in runs) < 0.2:
            runs.append(timed(fit))
    return np.median([seconds for seconds, _ in runs]), runs[0][1]


def _row(name, results, measure):
    peers = np.array([results[fun] for fun in FUNS if fun in results])
    results = {"FastICA": peers.min(axis=0), **results}
    row = {"input": name, "times sooner": results["FastICA"][0] / results["ours"][0]}
    for method in "ours", "FastICA", "Picard", "moments":
        seconds, error = results.get(method, (np.nan, np.nan))
        row |= {f"{method}, ms": 1e3 * seconds, f"{method}, {measure}": error}
    return row


def _dependence(data, unmixing):
    """Mutual information, from the spacings of each source's order statistics (Vasicek 1976)."""
    sources = (data - data.mean(axis=0)) @ unmixing.T
    sources /= sources.std(axis=0)
    volume, gap = np.linalg.slogdet(np.cov(sources.T))[1] / 2, int(len(data) ** 0.5 / 2)
    sources.sort(axis=0)
    entropies = np.log((sources[gap:] - sources[:-gap]) * len(data) / gap).mean(axis=0)
    return float((entropies - np.log(2 * np.pi * np.e) / 2).sum() - volume)


def _real_data():
    """Whole numbers are dithered: repeated values have no density, and FastICA needs full rank."""
    from sklearn.datasets import load_sample_image
    from sklearn.feature_extraction.image import extract_patches_2d

    rng = np.random.default_rng(0)
    image = load_sample_image("flower.jpg").mean(axis=2)
    patches = extract_patches_2d(image, (8, 8), max_patches=30_000, random_state=0).reshape(-1, 64)
    yield "patches, 30,000 × 64", patches + rng.random(patches.shape), None
    digits = np.load(data_folder() / "images" / "mnist.npz")["x_train"].reshape(-1, 784)
    digits = digits + rng.random(digits.shape)
    yield "MNIST, 60,000 × 784, 50 sources", digits, 50
    leads = np.load(data_folder() / "sequences" / "ecg_mitdb_100.npz")["signal"]
    beats = np.hstack(np.split(leads + rng.random(leads.shape), 5))
    yield "ECG, 5 stretches of 2 leads, mixed", beats @ rng.standard_normal((10, 10)), None
