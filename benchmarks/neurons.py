"""Two-layer networks: recovery, and the race against scikit-learn's MLP, on planted and real data.

The peer gets standardised data, and the best of its settings by the test error itself.
"""

import time
import warnings
from functools import partial
from unittest import mock

import numpy as np
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import latent_tensor as lt
from benchmarks.timing import timed
from latent_tensor.kernels.activations import ACTIVATIONS
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.models.neural import fitting
from latent_tensor.models.neural.descent import descend, starting
from latent_tensor.models.neural.problem import Problem
from latent_tensor.models.neural.regression import regress
from latent_tensor.models.neural.space import Space
from latent_tensor.models.neural.targets import Targets

TRAIN, TEST, SEEDS = 20_000, 10_000, 20
# Adam's first learning rate, or None for L-BFGS; the width; the epochs; and the batch.
SETTINGS = (
    (0.03, 10, 50, 1000),
    (0.01, 20, 30, 200),
    (0.03, 20, 25, 500),
    (0.03, 20, 50, 1000),
    (None, 20, 200, TRAIN),
)


def _planted(activation, seed, n=TRAIN, d=50, k=10, **options):
    """Even seeds have zero biases."""
    options = {"bias": 0.5 * (seed % 2), "random_state": seed} | options
    truth = lt.datasets.make_two_layer(n + TEST, d, k, activation, **options)
    return truth, (truth.data[:n], truth.target[:n]), (truth.data[n:], truth.target[n:])


def _error(predicted, truth):
    """The test error as a multiple of the noise's."""
    wanted = truth.target[-TEST:]
    return np.mean((predicted - wanted) ** 2) / np.mean((truth.signal[-TEST:] - wanted) ** 2)


def _cosines(truth, components):
    return lt.metrics.match_directions(truth.components, components)[1]


def recovery(options):
    """Seeds on which every unit has a cosine above 0.99."""
    for activation in ACTIVATIONS:
        results = []
        for seed in range(SEEDS):
            truth, train, test = _planted(activation, seed)
            model = lt.TwoLayerNetwork(10, activation, n_jobs=options.cores)
            seconds = timed(model.fit, *train)[0]
            error = _error(model.predict(test[0]), truth)
            results.append((_cosines(truth, model.components_).min(), error, seconds))
        worst, errors, seconds = np.transpose(results)
        yield {
            "activation": activation,
            "all recovered": f"{(worst > 0.99).sum()} of {SEEDS}",
            "worst cosine": f"{worst.min():.4f}",
            "test error / noise": f"{np.median(errors):.3f}",
            "seconds": np.median(seconds),
        }


def _from_random(activation, train, search):
    """Our descent from random units: alone, or with the spare units and the residual's offers."""
    rng, unit = np.random.default_rng(0), ACTIVATIONS[activation]
    with open_cpu(-1) as cpu:
        space, targets = Space.of(train[0], cpu), Targets.of(train[1], TRAIN, "auto")
        problem = space.problem(train[0], targets, unit.kind, cpu, lambda: None)

        def start(count, reach=51):
            return regress(problem, fitting.random_units(problem, count, rng), reach, 1.0)

        if search:
            state = fitting.polish(problem, problem, start, 10, rng)
        else:
            state = descend(problem, starting(problem, start(10, 1)), 20, 0.004)
    return state.net.first[:, 1:] @ space.matrix.T


def starts(options):
    """What the moments give alone, and what they add to the descent."""
    for activation in ACTIVATIONS:
        model = partial(lt.TwoLayerNetwork, 10, activation)
        ways = {
            "moments alone": lambda train, m=model: m(refine=False).fit(*train).components_,
            "random, descent": partial(_from_random, activation, search=False),
            "random, search": partial(_from_random, activation, search=True),
            "moments, search": lambda train, m=model: m().fit(*train).components_,
        }
        cases = [_planted(activation, seed)[:2] for seed in range(2 * options.seeds)]
        for name, way in ways.items():
            runs = [(*timed(way, train), truth) for truth, train in cases]
            cosines = np.array([_cosines(truth, found) for _, found, truth in runs])
            yield {
                "activation": activation,
                "start": name,
                "median cosine": f"{np.median(cosines):.4f}",
                "all recovered": f"{(cosines.min(axis=1) > 0.99).sum()} of {len(runs)}",
                "seconds": np.median([run[0] for run in runs]),
            }


def _peer_curve(activation, rate, width, epochs, batch, train, test, truth):
    """Seconds and test error after each epoch of Adam, whose rate falls thrice; or of L-BFGS."""
    inputs, outputs = StandardScaler().fit(train[0]), (train[1].mean(), train[1].std())
    x, held = (inputs.transform(part[0]).astype(np.float32) for part in (train, test))
    y = ((train[1] - outputs[0]) / outputs[1]).astype(np.float32)
    name = {"sigmoid": "logistic", "softplus": "relu"}.get(activation, activation)
    peer = partial(MLPRegressor, hidden_layer_sizes=width, activation=name, random_state=0)

    def error(model):
        return _error(model.predict(held) * outputs[1] + outputs[0], truth)

    if rate is None:
        for n_steps in (epochs // 4, epochs):
            seconds, model = timed(peer(solver="lbfgs", max_iter=n_steps, tol=0).fit, x, y)
            yield seconds, error(model)
        return
    model, total = peer(learning_rate_init=rate, batch_size=batch), 0.0
    for epoch in range(epochs):
        total += timed(model.partial_fit, x, y)[0]
        if epoch in (epochs // 2, 3 * epochs // 4, 7 * epochs // 8):
            model._optimizer.learning_rate_init /= 3
        yield total, error(model)


def _time_to(goal, model, case):
    """Seconds into a fit at which its network first has that test error."""
    (truth, train, test), trace, gradient = case, [], Problem.gradient

    def watched(problem, net):
        trace.append((time.perf_counter() - start, net))
        return gradient(problem, net)

    with mock.patch.object(Problem, "gradient", watched):
        start = time.perf_counter()
        model.fit(*train)
    with open_cpu(1) as cpu:
        space, targets = (
            Space.of(train[0], cpu),
            Targets.of(train[1], len(train[1]), "auto"),
        )
        held = space.problem(test[0], targets, ACTIVATIONS[model.activation].kind, cpu, None)
        for seconds, net in trace:
            outputs = held.predictions(net, held.hidden(net.first)[0]).T
            if _error((targets.centre + targets.scale * outputs).squeeze(), truth) <= goal:
                return seconds
    return np.inf


def _race(activation, case, settings, cores):
    """The peer's soonest time within 1% of its least error, our time to that, and our whole fit."""
    truth, train, test = case
    model = lt.TwoLayerNetwork(len(truth.components), activation, n_jobs=cores)
    ours = min(timed(model.fit, *train)[0] for _ in range(2))
    with warnings.catch_warnings(), threadpool_limits(cores):
        warnings.simplefilter("ignore", ConvergenceWarning)
        curves = [(s, _peer_curve(activation, *s, train, test, truth)) for s in settings]
        points = [(*point, setting) for setting, curve in curves for point in curve]
    least = min(error for _, error, _ in points)
    seconds, error, (rate, width, _, batch) = min(
        (point for point in points if point[1] <= 1.01 * least), key=lambda point: point[0]
    )
    reached = min(_time_to(error, model, case) for _ in range(2))
    return {
        "our error / noise": f"{_error(model.predict(test[0]), truth):.3f}",
        "MLP's": f"{error:.3f}",
        "its setting": f"{f'adam {rate}, batch {batch}' if rate else 'lbfgs'}, {width} units",
        "its s": seconds,
        "our s to its error": reached,
        "ratio": seconds / reached,
        "our whole fit, s": ours,
        "ratio of that": seconds / ours,
    }


def race(options):
    """The MLP has no softplus, and meets that with ReLU."""
    for activation in ACTIVATIONS:
        for seed in range(2):
            row = _race(activation, _planted(activation, seed), SETTINGS, options.cores)
            yield {"activation": activation, "biases": ("zero", "random")[seed]} | row


def shapes(options):
    """Planted networks of other sizes."""
    for activation, n, d, k, c in (
        ("relu", 2000, 10, 4, 1),
        ("tanh", 20_000, 8, 16, 1),
        ("relu", 20_000, 30, 12, 5),
        ("tanh", 50_000, 200, 20, 1),
    ):
        case = _planted(activation, 1, n, d, k, n_outputs=c)
        row = _race(
            activation, case, ((0.01, 2 * k, 30, 200), (0.03, 2 * k, 40, n // 20)), options.cores
        )
        yield {"network": f"{activation}, {n:,} × {d}, {k} units, {c} outputs"} | row


def _real_sets():
    yield "diabetes", datasets.load_diabetes(return_X_y=True)
    yield "Friedman 1", datasets.make_friedman1(2000, noise=1, random_state=1)
    yield "Friedman 2", datasets.make_friedman2(1000, noise=50, random_state=1)
    yield "breast cancer", datasets.load_breast_cancer(return_X_y=True)
    yield "digits", datasets.load_digits(return_X_y=True)
    yield "wine", datasets.load_wine(return_X_y=True)
    yield "moons", datasets.make_moons(1000, noise=0.25, random_state=1)


def real(options):
    """R² or accuracy with 32 ReLUs: our defaults, the MLP's, and the best of five MLPs."""
    settings = [{}, {"learning_rate_init": 0.01, "early_stopping": True}]
    settings += [{"solver": "lbfgs", "alpha": alpha} for alpha in (0.1, 1, 10)]
    for name, (x, y) in _real_sets():
        kind, results = MLPRegressor if y.dtype.kind == "f" else MLPClassifier, []
        x = StandardScaler().fit_transform(x)
        y = (y - y.mean()) / y.std() if kind is MLPRegressor else y
        for seed in range(10, 10 + options.seeds):
            a, b, u, v = train_test_split(x, y, random_state=seed)
            task = "regression" if kind is MLPRegressor else "classification"
            models = [lt.TwoLayerNetwork(32, task=task, n_jobs=options.cores)]
            models += [
                kind(hidden_layer_sizes=32, random_state=0, **setting) for setting in settings
            ]
            with warnings.catch_warnings(), threadpool_limits(options.cores):
                warnings.simplefilter("ignore", ConvergenceWarning)
                results.append([(timed(m.fit, a, u)[0], m.score(b, v)) for m in models])
        ours, *peers = np.mean(results, axis=0)
        row = {"ours": ours, "default MLP": peers[0], "best MLP": max(peers, key=lambda p: p[1])}
        yield {"data": name} | {k: f"{score:.3f} in {s:.3f} s" for k, (s, score) in row.items()}
