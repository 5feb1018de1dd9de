"""Gaussian mixtures beside scikit-learn's, with one start and with ten."""

import warnings

import numpy as np
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import latent_tensor as lt
from benchmarks import corpora
from benchmarks.timing import timed
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.models.gaussians.fitting import Problem

KINDS = ["spherical", "diag", "full"]


def _planted(seed):
    return lt.datasets.make_gaussians(50_000, 40, 25, separation=0.7, random_state=seed).data


def _fits(data, k, kind, seed, cores):
    """Seconds and model: ours, one start of scikit-learn's, and its best of ten."""
    models = [lt.GaussianMixture(k, covariance_type=kind, n_jobs=cores)]
    models += [GaussianMixture(k, covariance_type=kind, n_init=n) for n in (1, 10)]
    with warnings.catch_warnings(action="ignore"):
        for model in models[:2]:  # loads the kernels and the thread pools
            model.set_params(random_state=seed).fit(data[: 2 * k])
        return [timed(model.set_params(random_state=seed).fit, data) for model in models]


def planted(options):
    """25 components in 40 dimensions, for each of `--seeds` and `--covariances`."""
    for kind in options.covariances:
        n_reached = 0
        for seed in range(options.seeds):
            data = _planted(seed)
            seconds, models = zip(*_fits(data, 25, kind, seed, options.cores), strict=True)
            ours, one, ten = (model.score(data) for model in models)
            n_reached += ours >= ten
            yield {
                "covariance": kind,
                "seed": seed,
                "seconds": seconds[0],
                "one start, s": seconds[1],
                "ten starts, s": seconds[2],
                "sooner than ten": seconds[2] / seconds[0],
                "log-likelihood over one": ours - one,
                "over ten": ours - ten,
                "at least ten's": f"{n_reached} of {seed + 1}",
            }


def starts(options):
    """The same refinement from the moments and from random samples: EM alone, and the search."""
    for kind in options.covariances:
        results = {}
        for seed in range(options.seeds):
            for name, seconds, score in _from_starts(_planted(seed), 25, kind, seed, options.cores):
                results.setdefault(name, []).append((seconds, score))
        best = np.array(list(results.values()))[:, :, 1].max(axis=0)
        for (start, refinement), runs in results.items():
            seconds, scores = np.transpose(runs)
            yield {
                "covariance": kind,
                "start": start,
                "refinement": refinement,
                "seconds": np.median(seconds),
                "log-likelihood below the best": np.mean(best - scores),
                "within 1e-4 of it": f"{(best - scores < 1e-4).sum()} of {len(best)}",
            }


def _from_starts(data, k, kind, seed, cores):
    rng, d = np.random.default_rng(seed), data.shape[1]
    with open_cpu(cores) as cpu:

        def refined(start, searching):
            problem = Problem.of(data, k, kind, kind == "spherical", 1e-6, cpu)
            samples = problem.samples
            if start == "moments":
                mixture = problem.start(rng)
            else:
                mixture = np.full(k, 1 / k), rng.choice(samples, k, False), np.ones((k, 1, d))
            if searching:
                return problem.refined(mixture, 1e-5, 100, rng).score
            return problem.family.climb(samples, problem.completed(mixture, rng), 1e-5, 100).score

        for refinement in ("EM", "search"):
            for start in ("moments", "random"):
                yield (start, refinement), *timed(refined, start, refinement == "search")


def _other_data():
    for name, k in [("iris", 3), ("wine", 3), ("breast_cancer", 2), ("digits", 10)]:
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True), k
    digits, labels = datasets.load_digits(return_X_y=True)
    yield "binary digits", (digits > 7) * 1.0, labels, 10
    with np.load(corpora.data_folder() / "images" / "mnist.npz") as mnist:
        images, labels = mnist["x_train"][:10_000].reshape(-1, 784) / 255, mnist["y_train"][:10_000]
    yield (
        "MNIST, 40 principal components",
        PCA(40, random_state=0).fit_transform(images),
        labels,
        10,
    )
    pixels = datasets.load_sample_image("flower.jpg").reshape(-1, 3)[::7].astype(float)
    yield "pixels", pixels, None, 16
    for n, d, k, separation in [(1000, 2, 5, 6), (200_000, 2, 8, 10), (4000, 150, 4, 0.4)]:
        drawn = lt.datasets.make_gaussians(
            n, d, k, separation=separation, covariance_type="full", variation=0.7, random_state=7
        )
        yield "planted", drawn.data, drawn.labels, k


def others(options):
    """Real and planted data. Each triple is ours, one start, ten starts; a quarter is held out."""
    for name, data, labels, k in _other_data():
        held = np.random.default_rng(1).permutation(len(data)) < len(data) // 4
        for kind in options.covariances:
            seconds, models = zip(*_fits(data[~held], k, kind, 0, options.cores), strict=True)
            figures = {
                "seconds": seconds,
                "log-likelihood": [model.score(data[~held]) for model in models],
                "held out": [model.score(data[held]) for model in models],
                "adjusted Rand": [
                    np.nan if labels is None else adjusted_rand_score(labels, model.predict(data))
                    for model in models
                ],
            }
            row = {"data": f"{name}, {len(data):,} × {data.shape[1]}, k = {k}", "covariance": kind}
            yield row | {key: " / ".join(f"{x:.3f}" for x in xs) for key, xs in figures.items()}
