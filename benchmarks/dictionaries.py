"""Dictionary learning and sparse coding, beside spams and scikit-learn.

Every dictionary is judged by one coder, ours, on samples that no fit saw. A peer runs for longer
and longer until it has the error of our default fit. Its best setting counts, and choosing that is
not timed. Errors flatten out, so its times to come within 2% of ours, and to find every planted
atom, are given too. Each ratio is such a time over that of our whole fit.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import compress, islice, product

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
_HARDER = (
    ((20_000, 64, 128, 12), {}),
    ((20_000, 64, 128, 12), {"skewed": True}),
    ((20_000, 32, 128, 6), {}),
    ((20_000, 32, 64, 3), {"noise": 0.8}),
    ((10_000, 32, 64, 3), {"zipf": 1}),
)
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
        each = (n + _HELD_OUT) // len(images)
        cut = [
            extract_patches_2d(x, (side, side), max_patches=each, random_state=0) for x in images
        ]
        rows = np.random.default_rng(0).permutation(np.vstack(cut).reshape(-1, cut[0][0].size))
        rows -= centred * rows.mean(axis=1, keepdims=True)
        return rows[:n], rows[n : n + _HELD_OUT]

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


def harder_inputs():
    """For the starts: two of the usual inputs, five that are harder, and two small real ones."""
    yield from islice(planted_inputs(), 2, 4)
    for (n, d, k, s), changes in _HARDER:
        truth = lt.datasets.make_sparse_codes(n + _HELD_OUT, d, k, s, **{"noise": _NOISE} | changes)
        name = f"{s} of {k} atoms in {d}" + "".join(f", {a}={b}" for a, b in changes.items())
        yield name, truth.data[:n], truth.data[n:], k, s, truth.atoms
    yield from (each for each in real_inputs() if each[3] <= 100)


def against_spams(options, inputs=planted_inputs, rungs=(1, 2, 3, 4.5, 7, 10)):
    """Its penalised and greedy modes, on rows as they are and at length one, in float32."""

    def settings(samples, k, s):
        length = np.sqrt((samples**2).sum(axis=1).mean())
        units = samples / np.linalg.norm(samples, axis=1, keepdims=True).clip(1e-3 * length)
        scaled, units = (samples / length).astype(np.float32), units.astype(np.float32)
        modes = [(3, s), *((2, penalty) for penalty in _PENALTIES)]
        for (mode, weight), size in product(modes, (128, 512)):
            run = partial(_spams, k=k, mode=mode, weight=weight, size=size, cores=options.cores)
            yield f"mode {mode}, {weight}, batch {size}", run(scaled)
            if size == 512 and weight != _PENALTIES[0]:
                yield f"mode {mode}, {weight}, batch {size}, unit rows", run(units)

    return _race(options, inputs, settings, rungs)


def against_sklearn(options, inputs=planted_inputs):
    def settings(samples, k, _):
        samples = samples / np.sqrt((samples**2).sum(axis=1).mean())
        for penalty in _PENALTIES[1:]:
            yield f"minibatch, cd, {penalty}", _resumed(_minibatch(samples, k, penalty, "cd"))
        yield "minibatch, lars, 0.2", _resumed(_minibatch(samples, k, 0.2, "lars"))
        if k <= 128:  # above that, one stage is over the limit
            yield "20 samples an atom, cd, 0.2", _resumed(_whole(samples[: 20 * k], k, 0.2))

    return _race(options, inputs, settings, (2.5, 5, 10, 15))


@dataclass
class _Entrant:
    setting: str
    run_for: Callable  # from the seconds allowed, those taken and the atoms
    error: float = np.inf
    atoms: np.ndarray | None = None


def _race(options, inputs, settings, rungs):
    """Settings run for each rung, a multiple of our time, and then the worst third drop out."""
    for name, samples, held_out, k, s, truth in inputs():
        model = lt.SparseCoding(k, s, n_jobs=options.cores).fit(samples)
        ours, error = median_seconds(model.fit, samples), _error(held_out, model.components_, s)
        entrants = [_Entrant(*each) for each in settings(samples, k, s)]
        first = dict.fromkeys(("all atoms", "within 2%", "equal error"), np.inf)
        for rung in rungs:
            for peer in entrants:
                seconds, peer.atoms = peer.run_for(rung * ours)
                peer.error = _error(held_out, peer.atoms, s)
                met = _found(truth, peer.atoms) == k, peer.error <= _NEAR * error
                for goal in compress(first, (*met, peer.error <= error)):
                    first[goal] = min(first[goal], seconds)
            entrants = _survivors(entrants, 1 if truth is None else len(_PENALTIES) + 1)
            if first["equal error"] < np.inf:
                break
        ratios = {goal: t / ours if t < np.inf else f"over {rung}" for goal, t in first.items()}
        yield {
            "input": name,
            "ours, s": ours,
            "error, %": 100 * error,
            "found": _found(truth, model.components_),
            "peer's best setting": entrants[0].setting,
            "its error, %": 100 * entrants[0].error,
            "it found": _found(truth, entrants[0].atoms),
            "ratio, all atoms": "" if truth is None else ratios["all atoms"],
            "within 2%": ratios["within 2%"],
            "equal error": ratios["equal error"],
        }


def _survivors(entrants, least):
    """Two thirds. The best of each penalty comes first, as a slow one may end with more atoms."""
    entrants = sorted(entrants, key=lambda peer: peer.error)
    kinds = [peer.setting.partition(", batch")[0] for peer in entrants]
    order = sorted(range(len(kinds)), key=lambda i: kinds[:i].count(kinds[i]))
    return [entrants[i] for i in order[: max(least, 2 * len(order) // 3)]]


def _spams(samples, k, mode, weight, size, cores):
    """Each run starts afresh, since spams does worse when it resumes from a saved model."""
    import spams

    common = {"mode": mode, "lambda1": weight, "batchsize": size, "numThreads": cores}
    train = partial(spams.trainDL, samples.T, K=k, verbose=False, **common)
    pace = timed(partial(train, iter=2048 // size))[0] / (2048 // size)

    def run_for(allowed):
        nonlocal pace
        n_steps = math.ceil(allowed / pace)
        seconds, atoms = timed(partial(train, iter=n_steps))
        pace = seconds / n_steps
        return seconds, atoms.T

    return run_for


def _resumed(stages):
    """Runs that go on from the last, given the seconds and atoms of each stage."""
    spent, atoms = 0, None

    def run_for(allowed):
        nonlocal spent, atoms
        while spent < allowed:
            seconds, atoms = next(stages)
            spent += seconds
        return spent, atoms

    return run_for


def _minibatch(samples, k, penalty, algorithm):
    from sklearn.decomposition import MiniBatchDictionaryLearning

    rng = np.random.default_rng(0)
    model = MiniBatchDictionaryLearning(k, alpha=penalty, fit_algorithm=algorithm, random_state=0)
    while True:
        batches = samples[rng.integers(len(samples), size=(2, 256))]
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
    """scikit-learn's greedy rule is the simpler one, so its error is higher."""
    import spams
    from sklearn.decomposition import SparseCoder

    for n, d, k, s in (*SIZES, (2000, 256, 1024, 16)):
        truth = lt.datasets.make_sparse_codes(min(n, 10_000), d, k, s, noise=_NOISE)
        samples, model = truth.data, lt.SparseCoding(k, s, n_jobs=options.cores)
        model.components_, model.notes_ = truth.atoms, []
        coder = partial(SparseCoder, truth.atoms, transform_n_nonzero_coefs=s)
        coder(n_jobs=options.cores).transform(samples[:100])  # starts its processes
        runs = [timed(coder(n_jobs=j).transform, samples) for j in (1, options.cores)]
        omp = partial(spams.omp, samples.T, truth.atoms.T, L=s, numThreads=options.cores)
        ours, theirs = median_seconds(model.transform, samples), min(run[0] for run in runs)
        left = ((runs[0][1] @ truth.atoms - samples) ** 2).sum() / (samples**2).sum()
        yield {
            "input": f"{len(samples):,} samples, {s} of {k} atoms in {d}",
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
    for name, samples, held_out, k, s, truth in harder_inputs():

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
        if s <= 4:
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
    return against_spams(options, real_inputs, (0.5, 1, 1.5, 2, 3, 4.5))


def patches_against_sklearn(options):
    return against_sklearn(options, real_inputs)
