"""Dictionary learning and sparse coding, beside spams and scikit-learn.

Every dictionary is judged by one coder, ours, on samples that no fit saw. A peer runs until it has
the error of our default fit. Its best setting counts, and choosing that is not timed. Errors
flatten out, so its time to come within 2% of ours is given too.
"""

import warnings
from functools import partial
from itertools import product

import numpy as np

import latent_tensor as lt
from benchmarks.timing import median_seconds, timed
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.models.dictionary.batches import Batches
from latent_tensor.models.dictionary.coding import encode
from latent_tensor.models.dictionary.refinement import refine
from latent_tensor.models.dictionary.start import rough_atoms, sampled_atoms

# Samples, features, atoms and non-zeros.
SIZES = (10_000, 32, 64, 3), (20_000, 32, 128, 3), (20_000, 64, 128, 5), (40_000, 64, 256, 5)
_HELD_OUT, _NOISE, _NEAR = 5000, 0.1, 1.02
_PENALTIES = 0.05, 0.1, 0.2  # of the root mean square length of a sample


def planted_inputs():
    """A name, samples to fit and to judge by, the atoms and non-zeros, and the true atoms."""
    for (n, d, k, s), skewed in product(SIZES, (False, True)):
        truth = lt.datasets.make_sparse_codes(
            n + _HELD_OUT, d, k, s, skewed=skewed, noise=_NOISE, random_state=100 + skewed
        )
        name = f"{k} atoms in {d}, {'skewed' if skewed else 'symmetric'}"
        yield name, truth.data[:n], truth.data[n:], k, s, truth.atoms


def real_inputs():
    from skimage import color, data
    from sklearn.datasets import load_digits, load_sample_images
    from sklearn.feature_extraction.image import extract_patches_2d

    def patches(images, side, n, centred=True):
        each = (n + 2 * _HELD_OUT) // len(images)
        cut = [
            extract_patches_2d(x, (side, side), max_patches=each, random_state=0) for x in images
        ]
        rows = np.random.default_rng(0).permutation(np.vstack(cut).reshape(-1, cut[0][0].size))
        return np.split(rows - centred * rows.mean(axis=1, keepdims=True), [n])

    photos = load_sample_images().images
    grey = [color.rgb2gray(x) for x in (*photos, data.chelsea(), data.rocket())]
    yield "8 × 8 patches, 256 atoms", *patches(grey, 8, 100_000), 256, 5, None
    yield "8 × 8 patches, 100 atoms", *patches(grey[:1], 8, 20_000), 100, 3, None
    yield (
        "6 × 6 × 3 patches, 200 atoms",
        *patches([x / 255 for x in photos], 6, 50_000),
        200,
        8,
        None,
    )
    others = [x / 255 for x in (data.moon(), data.coins(), data.brick(), data.text())]
    yield "12 × 12 patches, 288 atoms", *patches(others, 12, 50_000), 288, 6, None
    yield "8 × 8 with brightness, 128 atoms", *patches(others, 8, 50_000, False), 128, 5, None
    digits = np.random.default_rng(0).permutation(load_digits().data)
    yield "digits, 48 atoms", digits[:1400], digits[1400:], 48, 4, None


def against_spams(options, inputs=planted_inputs):
    """Its penalised and greedy modes, on rows as they are and at length one, in float32."""

    def settings(samples, k, s):
        length = np.sqrt((samples**2).sum(axis=1).mean())
        units = samples / np.linalg.norm(samples, axis=1, keepdims=True).clip(1e-3 * length)
        modes = [(3, s), *((2, penalty) for penalty in _PENALTIES)]
        for (mode, weight), size in product(modes, (128, 512)):
            run = partial(_spams, k=k, mode=mode, weight=weight, size=size, cores=options.cores)
            yield f"mode {mode}, {weight}, batch {size}", run(samples / length)
            if size == 512 and weight != _PENALTIES[0]:
                yield f"mode {mode}, {weight}, batch {size}, unit rows", run(units)

    return _race(options, inputs, settings, 8)


def against_sklearn(options, inputs=planted_inputs):
    def settings(samples, k, _):
        samples = samples / np.sqrt((samples**2).sum(axis=1).mean())
        for penalty in _PENALTIES[1:]:
            yield f"minibatch, cd, {penalty}", _minibatch(samples, k, penalty, "cd")
        yield "minibatch, lars, 0.2", _minibatch(samples, k, 0.2, "lars")
        yield "20 samples an atom, cd, 0.2", _whole(samples[: 20 * k], k, 0.2)

    return _race(options, inputs, settings, 25)


def _race(options, inputs, settings, patience):
    """Each setting runs until it has our error, or has taken `patience` times as long."""
    for name, samples, held_out, k, s, truth in inputs():
        model = lt.SparseCoding(k, s, n_jobs=options.cores).fit(samples)
        ours, error = median_seconds(model.fit, samples), _error(held_out, model.components_, s)
        ends, limit, near = [], patience * ours, np.inf
        for setting, stages in settings(samples, k, s):
            spent = 0
            for seconds, atoms in stages:
                spent, theirs = spent + seconds, _error(held_out, atoms, s)
                near = min(near, spent) if theirs <= _NEAR * error else near
                if theirs <= error or spent > limit:
                    break
            missed = theirs > error
            limit = limit if missed else min(limit, spent)
            ends.append((missed, theirs if missed else spent, spent, theirs, setting, atoms))
        missed, _, spent, theirs, setting, atoms = min(ends, key=lambda end: end[:2])
        yield {
            "input": name,
            "ours, s": ours,
            "error, %": 100 * error,
            "found": _found(truth, model.components_),
            "peer's best setting": setting,
            "peer, s": spent,
            "its error, %": 100 * theirs,
            "it found": _found(truth, atoms),
            "ratio": f"over {patience}" if missed else spent / ours,
            "ratio within 2%": near / ours if near < np.inf else "never",
        }


def _spams(samples, k, mode, weight, size, cores):
    """Seconds and atoms after each stage of one run."""
    import spams

    rng, state, done = np.random.default_rng(0), {}, 0
    common = {"mode": mode, "lambda1": weight, "batchsize": size, "numThreads": cores}
    train = partial(spams.trainDL, K=k, return_model=True, verbose=False, **common)
    while True:
        n_steps = max(8192 // size, done // 3)
        # Every call reads its columns in the same order.
        columns = samples[rng.permutation(len(samples))].astype(np.float32).T
        seconds, (atoms, model) = timed(partial(train, columns, iter=n_steps, **state))
        state, done = {"D": atoms, "model": model}, done + n_steps
        yield seconds, atoms.T


def _minibatch(samples, k, penalty, algorithm):
    from sklearn.decomposition import MiniBatchDictionaryLearning

    rng = np.random.default_rng(0)
    model = MiniBatchDictionaryLearning(k, alpha=penalty, fit_algorithm=algorithm, random_state=0)
    while True:
        batches = samples[rng.integers(len(samples), size=(4, 256))]
        with warnings.catch_warnings(action="ignore"):
            seconds = sum(timed(model.partial_fit, batch)[0] for batch in batches)
        yield seconds, model.components_


def _whole(samples, k, penalty):
    from sklearn.decomposition import dict_learning  # the work of DictionaryLearning.fit

    start = {}
    while True:
        fit = partial(
            dict_learning, alpha=penalty, max_iter=2, method="cd", random_state=0, **start
        )
        with warnings.catch_warnings(action="ignore"):
            seconds, (codes, atoms, _) = timed(fit, samples, k)
        start = {"code_init": codes, "dict_init": atoms}
        yield seconds, atoms


def transform(options):
    """10,000 samples. scikit-learn's greedy rule is the simpler one, so its error is higher."""
    import spams
    from sklearn.decomposition import SparseCoder

    for _, d, k, s in (*SIZES, (0, 256, 1024, 16)):
        truth = lt.datasets.make_sparse_codes(10_000, d, k, s, noise=_NOISE)
        samples, model = truth.data, lt.SparseCoding(k, s, n_jobs=options.cores)
        model.components_, model.notes_ = truth.atoms, []
        coder = partial(SparseCoder, truth.atoms, transform_n_nonzero_coefs=s)
        coder(n_jobs=options.cores).transform(samples[:100])  # starts its processes
        runs = [timed(coder(n_jobs=n).transform, samples) for n in (1, options.cores)]
        omp = partial(spams.omp, samples.T, truth.atoms.T, L=s, numThreads=options.cores)
        ours, theirs = median_seconds(model.transform, samples), min(run[0] for run in runs)
        left = ((runs[0][1] @ truth.atoms - samples) ** 2).sum() / (samples**2).sum()
        yield {
            "input": f"{s} of {k} atoms in {d}",
            "ours, s": ours,
            "scikit-learn, s": theirs,
            "ratio": theirs / ours,
            "error, %": 100 * (1 - model.score(samples)),
            "its error, %": 100 * left,
            "ours sparse, s": median_seconds(model.sparse_transform, samples),
            "spams, s": median_seconds(omp),
        }


def starts(options):
    """The same refinement from each start, as means over the seeds; and the moments alone."""
    kinds = {
        "moments": rough_atoms,
        "samples": sampled_atoms,
        "random": lambda batches, k: batches.rng.standard_normal((k, batches.samples.shape[1])),
    }
    for name, samples, held_out, k, s, truth in (*planted_inputs(), *real_inputs()):

        def fit(start, seed, samples=samples, k=k, s=s):
            with open_cpu(options.cores) as device:
                batches = Batches(samples, s, np.random.default_rng(seed), device)
                return refine(batches, lambda *sizes: _unit(start(*sizes)), k)

        fit(rough_atoms, 0)
        for kind, start in kinds.items():
            seconds, fits = zip(*(timed(fit, start, i) for i in range(options.seeds)), strict=True)
            atoms = [each.atoms[:, : samples.shape[1]] for each in fits]
            steps = np.mean([each.n_steps for each in fits])
            yield _start_row(name, kind, np.mean(seconds), steps, atoms, held_out, s, truth)
        if k <= 128:
            seconds, pure = timed(lt.SparseCoding(k, s, refine=False).fit, samples)
            yield _start_row(
                name, "moments alone", seconds, 0, [pure.components_], held_out, s, truth
            )


def _start_row(name, kind, seconds, steps, fits, held_out, s, truth):
    return {
        "input": name,
        "start": kind,
        "seconds": seconds,
        "steps": steps,
        "error, %": 100 * np.mean([_error(held_out, atoms, s) for atoms in fits]),
        "found": "" if truth is None else np.mean([_found(truth, atoms) for atoms in fits]),
    }


def _error(samples, atoms, n_nonzero):
    atoms = _unit(atoms[atoms.any(axis=1)].astype(float))
    with open_cpu(-1) as device:
        residuals = encode(samples, atoms, n_nonzero, device) @ atoms - samples
    return float((residuals**2).sum() / (samples**2).sum())


def _found(truth, atoms):
    return "" if truth is None else int((lt.metrics.match_directions(truth, atoms)[1] > 0.99).sum())


def _unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def patches_against_spams(options):
    return against_spams(options, real_inputs)


def patches_against_sklearn(options):
    return against_sklearn(options, real_inputs)
