"""Latent classes beside StepMix, and what the moment start adds."""

import os
import statistics
import warnings
from pathlib import Path

import numpy as np
from sklearn import datasets

import latent_tensor as lt
from benchmarks.timing import median_seconds, timed
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.models.views.fitting import Design
from latent_tensor.models.views.reading import read_views, split_views
from latent_tensor.models.views.refine import Climber
from latent_tensor.models.views.start import moment_start

# StepMix's default of 1e-10 takes it many times as long for the same four decimals.
_PEER_TOL = 1e-5


def _planted(n_samples, k, missing=0.0, **options):
    table = np.column_stack(lt.datasets.make_views(n_samples, k, random_state=7, **options).views)
    if missing:
        table = np.where(np.random.default_rng(0).random(table.shape) < missing, np.nan, table)
    return table, k


def _mnist():
    with np.load(Path(os.environ["LATENT_TENSOR_DATA"]) / "images" / "mnist.npz") as file:
        return file["x_train"][:10_000].reshape(-1, 784) > 127, 10


_MIXED = {
    "labels": {"model": "categorical", "n_columns": 8},
    "numbers": {"model": "gaussian_diag", "n_columns": 8},
}
# Each input, and StepMix's model for it.
INPUTS = {
    "8 binary items, 500 rows": (lambda: _planted(500, 3, n_labels=[2] * 8), "binary"),
    "20 binary items, 20,000": (lambda: _planted(20_000, 5, n_labels=[2] * 20), "binary"),
    "3 views of 30 labels, 20,000": (lambda: _planted(20_000, 6, n_labels=[30] * 3), "categorical"),
    "15 items of 5, 30% missing, 5,000": (
        lambda: _planted(5000, 8, 0.3, n_labels=[5] * 15),
        "categorical_nan",
    ),
    "8 items, 8 numbers, 10,000": (
        lambda: _planted(10_000, 8, n_labels=[3] * 8, n_columns=[1] * 8),
        _MIXED,
    ),
    "30 numbers, 20,000": (
        lambda: _planted(20_000, 8, n_labels=[], n_columns=[10] * 3, separation=0.7),
        "gaussian_diag",
    ),
    "wine": (lambda: (datasets.load_wine().data, 3), "gaussian_diag"),
    "binary digits": (lambda: (datasets.load_digits().data > 7, 10), "binary"),
}


def _compare(name, table, k, measurement, options, n_starts=10):
    from stepmix import StepMix

    warnings.simplefilter("ignore")
    ours = lt.MultiViewMixture(k, n_jobs=options.cores).fit(table)
    seconds, numbers, runs = median_seconds(ours.fit, table), table.astype(float), []
    for seed in range(n_starts):
        peer = StepMix(
            k, measurement=measurement, abs_tol=_PEER_TOL, random_state=seed, progress_bar=0
        )
        runs.append((timed(peer.fit, numbers)[0], peer.score(numbers)))
    times, scores = zip(*runs, strict=True)
    return {
        "data": name,
        "classes": k,
        "ours, s": seconds,
        "log-likelihood": f"{(score := ours.score(table)):.4f}",
        "one start, s": statistics.mean(times),
        "its median, less ours": f"{statistics.median(scores) - score:+.4f}",
        "starts": n_starts,
        "all starts, s": sum(times),
        "their best, less ours": f"{max(scores) - score:+.4f}",
    }


def peers(options):
    """Mean log-likelihoods of a row, and times, beside one start of StepMix and ten."""
    for name, (make, measurement) in INPUTS.items():
        yield _compare(name, *make(), measurement, options)


def mnist(options):
    """The same on 10,000 binary images, where StepMix is given three starts."""
    yield _compare("binary MNIST, 10,000", *_mnist(), "binary", options, n_starts=3)


def starts(options):
    """Log-likelihoods below the best seen, and EM steps, from moments and from random shares."""
    for name, (make, _) in INPUTS.items():
        table, k = make()
        runs = {}
        with open_cpu(options.cores) as device:
            design = Design(read_views(split_views(table), None), k, device)
            sample = design.sample([])
            for rng in map(np.random.default_rng, range(options.seeds)):
                steps = []
                climber = Climber(sample, sample.prior(k), rng, lambda s=steps: s.append(1))
                shares = rng.dirichlet(np.ones(k), len(sample.weights))
                moments = moment_start(sample, design.widths, k, rng).sums
                for start, sums in (("moments", moments), ("random", sample.sums(shares))):
                    sums = climber.grow(sums + climber.prior, k)
                    alone = climber.ascend(sums)
                    runs.setdefault(f"{start}, EM", []).append((alone.score, alone.n_iter))
                    steps.clear()
                    score = climber.refine(sums, k).score
                    runs.setdefault(f"{start}, search", []).append((score, len(steps)))
        best = max(score for each in runs.values() for score, _ in each)
        means = {key: np.mean(each, axis=0) for key, each in runs.items()}
        yield {"data": name} | {k: f"{s - best:.4f} in {n:.0f}" for k, (s, n) in means.items()}


def size(options):
    """Inputs too large or too wide for StepMix, scored on as many held-out rows."""
    from sklearn.metrics import adjusted_rand_score

    for name, n_rows, k, shape in (
        ("40 items of 4", 500_000, 10, {"n_labels": [4] * 40}),
        ("3 views of 20,000 labels", 200_000, 5, {"n_labels": [20_000] * 3, "concentration": 0.1}),
        ("3 views of 50 columns", 50_000, 30, {"n_labels": [], "n_columns": [50] * 3}),
    ):
        planted = lt.datasets.make_views(2 * n_rows, k, **shape)
        model = lt.MultiViewMixture(k, n_jobs=options.cores)
        fitting, _ = timed(model.fit, [view[:n_rows] for view in planted.views])
        predicting, found = timed(model.predict, [view[n_rows:] for view in planted.views])
        yield {
            "data": name,
            "rows": n_rows,
            "classes": k,
            "fit, s": fitting,
            "predict, s": predicting,
            "adjusted Rand index": adjusted_rand_score(planted.classes[n_rows:], found),
        }
