"""Convolutional dictionaries: recovery, heartbeats, and time to equal error beside sporco."""

import math
import time
import warnings
from functools import partial

import numpy as np
from scipy.signal import find_peaks

import latent_tensor as lt
from benchmarks.corpora import data_folder
from benchmarks.timing import median_seconds, timed
from latent_tensor.kernels.blas import single_threaded_blas
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.pairing import best_partners
from latent_tensor.models.convolution.circulant import overlaps, unit
from latent_tensor.models.convolution.exchange import refine_with_offers
from latent_tensor.models.convolution.preparing import prepare
from latent_tensor.models.convolution.reading import read_batch
from latent_tensor.models.convolution.refine import alternate
from latent_tensor.models.convolution.start import with_spares

PLANTED = {
    "3 of 32, 2¹⁴ steps": {"lengths": 2**14},
    "symmetric, 2¹⁵": {"lengths": 2**15, "symmetric": True},
    "8 of 32, crowded, 2¹⁵": {"lengths": 2**15, "n_filters": 8, "overlap": 2},
    "smooth, 4 channels, 2¹⁵": {"lengths": 2**15, "n_channels": 4, "smoothness": 1.5},
    "3 of 128, 2¹⁶": {"lengths": 2**16, "filter_length": 128},
    "3 of 32, 2¹⁸": {"lengths": 2**18},
}
_OTHERS = {
    "2 of 16, 2,000 steps": {"lengths": 2000, "n_filters": 2, "filter_length": 16},
    "24 of 16, 2¹⁶": {"lengths": 2**16, "n_filters": 24, "filter_length": 16},
    "noise 0.2, 2¹⁶": {"lengths": 2**16, "noise": 0.2},
    "1,000 short, 30 channels": {
        "lengths": 5 + np.arange(1000) % 36,
        "n_filters": 10,
        "filter_length": 4,
        "n_channels": 30,
    },
}
_RATE, _MATCH = 360, 54  # samples in a second, and in 150 ms
_FIXED = {"AutoRho": {"Enabled": False}}


def _fit(signals, n_filters, length, cores, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return lt.ConvolutionalCoding(n_filters, length, n_jobs=cores, **options).fit(signals)


def _cosines(truth, found):
    truth = np.pad(truth, [(0, 0), (0, found.shape[1] - truth.shape[1]), (0, 0)])
    return best_partners(abs(overlaps(truth, found)).max(axis=0))[1]


def _record(name):
    return np.load(data_folder() / "sequences" / f"ecg_mitdb_{name}.npz")


def starts(options):
    """Filters found (cosine over 0.99) on five seeds. Random starts get the same refinement."""
    for name, settings in (PLANTED | _OTHERS).items():
        cosines, seconds = [], []
        for seed in range(5):
            planted = lt.datasets.make_convolutions(**settings, random_state=seed)
            fit = partial(_fit, planted.signals, *planted.filters.shape[:2], options.cores)
            took, model = timed(fit)
            found = model.components_, fit(refine=False).components_
            found += (_from_random(planted, seed, options.cores),)
            cosines.append([_cosines(planted.filters, each) for each in found])
            seconds.append(took)
        ours, pure, random = np.hstack(cosines)
        yield {
            "input": name,
            "filters": len(ours),
            "found": (ours > 0.99).sum(),
            "from a random start": (random > 0.99).sum(),
            "by moments alone": (pure > 0.99).sum(),
            "worst 1 − cosine": 1 - ours.min(),
            "median, moments alone": 1 - np.median(pure),
            "seconds": np.median(seconds),
        }


def _from_random(planted, seed, cores):
    n_filters, *shape = planted.filters.shape
    signals = prepare(read_batch(planted.signals, np.asarray), shape[0]).signals.sample(2**16)
    rng = np.random.default_rng(100 + seed)

    def propose(_, count):
        return unit(rng.standard_normal((with_spares(count), *shape)))

    with open_cpu(cores) as cpu:
        rounds = partial(alternate, workers=cpu.workers)
        return refine_with_offers(signals, n_filters, propose, rounds).filters


def find_beats(heights):
    """The rule in docs/convolution.md, which uses no labels."""
    usual = np.median(np.maximum.reduceat(heights, np.arange(0, len(heights), 2 * _RATE)))
    return find_peaks(heights, height=usual / 3, distance=_RATE // 4)[0]


def heartbeats(options):
    """Raw converter values. The first row has the default sizes. The last is a control."""
    record = _record("100")
    signal, labels = record["signal"], record["beat_sample"]
    _fit(signal[:5000], 2, 32, options.cores).transform(signal[:5000])

    def scores(heights):  # beats are too far apart for two to claim one label
        near = abs(find_beats(heights)[:, None] - labels) <= _MATCH
        found = min(near.any(axis=0).sum(), near.any(axis=1).sum())
        return {"labelled": len(labels), "found": found, "false": len(near) - found}

    for sizes in (4, 32), (1, 32), (2, 64), (8, 64), (4, 128):
        fitting, model = timed(_fit, signal, *sizes, options.cores)
        coding, activations = timed(model.transform, signal)
        costs = {"events": activations.nnz, "fit, s": fitting, "code, s": coding}
        yield {"filters, length": sizes} | scores(abs(activations).max(axis=1).toarray()) | costs
    slopes = np.linalg.norm(np.diff(signal, axis=0), axis=1)
    yield {"filters, length": "the signal's slope"} | scores(slopes) | dict.fromkeys(costs, "")


def _trace(solver, watch, limit):
    """Run a sporco solver until `watch` is true: its seconds, less the watching, at each step."""
    seconds, clock = [0.0], time.perf_counter()

    def callback(solver):
        nonlocal clock
        seconds.append(seconds[-1] + time.perf_counter() - clock)
        done = watch(solver) or seconds[-1] > limit
        clock = time.perf_counter()
        return done

    with single_threaded_blas():  # sporco is up to five times slower with more
        solver(callback).solve()
    return seconds[1:]


def _plan(solver, cores):
    """Have sporco plan its FFTs, and keep the faster of one thread and all."""
    import sporco.fft

    seconds = {}
    for threads in {1, cores}:
        sporco.fft.pyfftw_threads = threads
        watch = partial(next, iter([False, False, False, True]))
        steps = _trace(solver, watch, math.inf)
        seconds[threads] = np.diff(steps).min()
    sporco.fft.pyfftw_threads = min(seconds, key=seconds.get)


def _learner(signal, n_filters, length, penalty, method, rho, step, cores, margin=0):
    """sporco's learner in float32, with its FFTs planned. `step` is its filter update's setting."""
    from sporco.dictlrn.cbpdndl import ConvBPDNDictLearn

    start = np.random.default_rng(1).standard_normal((length, signal.shape[1], n_filters))
    start[:margin] = start[length - margin :] = 0
    start, signal = start.astype(np.float32).squeeze(), signal.astype(np.float32).squeeze()
    update = {"L": step} if method == "pgm" else {"rho": step, **_FIXED}
    methods = {"xmethod": "admm", "dmethod": method}

    def solver(callback):
        settings = {"CBPDN": {"rho": rho, **_FIXED}, "CCMOD": update, "Callback": callback}
        chosen = ConvBPDNDictLearn.Options({"MaxMainIter": 10**4, **settings}, **methods)
        return ConvBPDNDictLearn(start, signal, penalty, chosen, **methods, dimN=1, dimK=0)

    _plan(solver, cores)
    return solver


def _filters_of(learner):
    filters = learner.getdict().astype(float)
    return unit(filters.reshape(len(filters), -1, filters.shape[-1]).transpose(2, 0, 1))


def planted(options, inputs=PLANTED):
    """Seconds until the worst filter is near its truth, at which moment sporco is stopped.

    sporco gets windows twice as long with its start in their middle, as it cannot move a filter
    that one cuts off, and the best of four tuned settings, each for up to 12 times our seconds.
    """
    for name, settings in inputs.items():
        truth = lt.datasets.make_convolutions(**settings, random_state=11)
        (signal,), (n_filters, length, _) = truth.signals, truth.filters.shape
        fit = partial(_fit, signal, n_filters, length, options.cores)
        error, ours = (
            1 - _cosines(truth.filters, fit().components_).min(),
            median_seconds(fit, repeats=5),
        )
        energy = truth.activations[0].power(2).sum() / n_filters
        best, least = dict.fromkeys([1e-2, 1e-3], math.inf), 1.0
        for penalty in 0.1, 0.25:
            for setting in ("cns", 2.0, 0.3 * energy), ("pgm", 0.5, energy):
                errors = []

                def watch(learner, errors=errors, truth=truth):
                    errors.append(1 - _cosines(truth.filters, _filters_of(learner)).min())
                    return errors[-1] < 1e-3

                solver = _learner(
                    signal, n_filters, 2 * length, penalty, *setting, options.cores, length // 2
                )
                for seconds, reached in zip(_trace(solver, watch, 12 * ours), errors, strict=True):
                    best = {k: min(v, seconds) if reached < k else v for k, v in best.items()}
                least = min(least, *errors)
        yield {
            "input": name,
            "ours, s": ours,
            "our 1 − cosine": error,
            "sporco's least": least,
            **{
                f"times ours, to {k}": v / ours if v < math.inf else "> 12" for k, v in best.items()
            },
        }


def _describe(model, signal):
    """Relative error, events, and ‖residual‖² + threshold² × events."""
    activations, steady = model.transform(signal), signal - model.drift(signal)
    error = np.linalg.norm(steady - model.inverse_transform(activations))
    cost = error**2 + model.threshold_**2 * activations.nnz
    return error / np.linalg.norm(steady - model.offset_), activations.nnz, cost


def recordings(options, cases=(("100", 2**16), ("208_excerpt", 2**16))):
    """Seconds until sporco's filters, under our coder and threshold, cost within 5% of ours.

    Its own codes of that error are several times denser, so they give no point of equal sparsity.
    It gets the signal less our baseline, in millivolts, and the best of four tuned settings.
    """
    for name, n_steps in cases:
        signal = _record(name)["signal"][:n_steps].reshape(n_steps, -1) / 200
        for threshold in 0.05, 0.25:
            fit = partial(_fit, signal, 4, 32, options.cores, threshold=threshold)
            model, ours = fit(), median_seconds(fit, repeats=5)
            (error, n_events, cost), best = _describe(model, signal), (math.inf, math.inf, "", "")
            steady = signal - model.offset_ - model.drift(signal)
            energy = (steady**2).sum() / 4
            for penalty in threshold, 2.5 * threshold:
                for setting in ("cns", 0.5, 0.05 * energy), ("pgm", 0.5, energy):
                    seen = []

                    def watch(learner, seen=seen, model=model, signal=signal, cost=cost):
                        model.components_ = _filters_of(learner)
                        seen.append(learner.j % 5 == 4 and _describe(model, signal)[2] / cost)
                        seen[-1] = seen[-1] or math.inf, learner
                        return seen[-1][0] <= 1.05

                    solver = _learner(steady, 4, 32, penalty, *setting, options.cores)
                    seconds = _trace(solver, watch, min(4 * ours, best[1]))[-1]
                    ratio, learner = max(min(ratio for ratio, _ in seen), 1.05), seen[-1][1]
                    own = np.linalg.norm(learner.reconstruct().reshape(steady.shape) - steady)
                    own = float(own / np.linalg.norm(steady)), np.count_nonzero(learner.getcoef())
                    best = min(best, (ratio, seconds if ratio == 1.05 else math.inf, *own))
            yield {
                "record": name,
                "threshold": threshold,
                "ours, s": ours,
                "error": error,
                "events": n_events,
                "sporco's cost over ours": best[0],
                "times ours": best[1] / ours if best[1] < math.inf else "> 4",
                "its own error": best[2],
                "its own events": best[3],
            }


def coder(options, inputs=PLANTED):
    """Seconds until sporco's coder, on our filters, has 1.1 × our error and 5 × our events."""
    from sporco.admm.cbpdn import ConvBPDN

    for name, settings in inputs.items():
        truth = lt.datasets.make_convolutions(**settings, random_state=11)
        (signal,), best = truth.signals, (math.inf, "", "")
        model = _fit(signal, *truth.filters.shape[:2], options.cores)
        error, n_events, _ = _describe(model, signal)
        ours, single = (
            median_seconds(model.transform, signal, repeats=9),
            signal.astype(np.float32).squeeze(),
        )
        filters = model.components_.transpose(1, 2, 0).astype(np.float32).squeeze()

        def state(solver, single=single):
            left = np.linalg.norm(solver.reconstruct().squeeze() - single) / np.linalg.norm(single)
            return float(left), np.count_nonzero(solver.Y)

        for penalty, rho in [(p, r) for p in (0.04, 0.06) for r in (0.1, 0.3, 1.0)]:
            states = []

            def solver(callback, problem=(filters, single, penalty), rho=rho):
                chosen = {"rho": rho, "Callback": callback, "FastSolve": True, **_FIXED}
                return ConvBPDN(*problem, ConvBPDN.Options(chosen), dimK=0, dimN=1)

            def watch(solver, states=states, goal=(1.1 * error, 5 * n_events)):
                states.append((*(now := state(solver)), np.all(np.less_equal(now, goal))))
                return states[-1][2]

            if (penalty, rho) == (0.04, 0.1):
                _plan(solver, options.cores)
            seconds = _trace(solver, watch, min(12 * ours, best[0]))[-1]
            best = min(best, (seconds, *states[-1][:2])) if states[-1][2] else best
        yield {
            "input": name,
            "ours, s": ours,
            "error": error,
            "events": n_events,
            "times ours": best[0] / ours if best[0] < math.inf else "> 12",
            "sporco's error": best[1],
            "its events": best[2],
        }
