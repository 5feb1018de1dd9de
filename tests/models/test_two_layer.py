import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn import datasets
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import train_test_split

import latent_tensor as lt
from latent_tensor.datasets import make_two_layer
from latent_tensor.kernels.activations import ACTIVATIONS
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.neural.coupling import CoupledChart
from latent_tensor.models.neural.directions import Moments, ScoreMoments
from latent_tensor.models.neural.problem import Net
from latent_tensor.models.neural.space import Space
from latent_tensor.models.neural.targets import Targets
from latent_tensor.moments import GaussianScore, MixtureScore

SMALL = make_two_layer(1500, 6, 3, "tanh")
X, Y = SMALL.data, SMALL.target


def cosines(planted, model):
    return lt.metrics.match_directions(planted.components, model.components_)[1]


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("are_classes", [False, True])
def test_the_kernel_gives_the_plain_loss_and_its_slope(activation, are_classes):
    rng, unit, x = np.random.default_rng(0), ACTIVATIONS[activation], X[:700]
    targets = Targets.of(
        rng.choice(list("abcde"), 700) if are_classes else X[-700:, :5], 700, "auto"
    )
    problem = Space.of(x, Cpu()).problem(x, targets, unit.kind, Cpu(), lambda: None)
    net, move = (Net(*(rng.normal(size=s) for s in ((6, 7), (5, 6), (5, 7)))) for _ in range(2))

    def plain(step):
        first, second, skip = (w + step * m for w, m in zip(net, move, strict=True))
        hidden = unit.gain * unit.function(unit.width * first @ problem.z) + unit.offset
        outputs = second @ hidden + skip @ problem.z
        if are_classes:
            return -(targets.rows * log_softmax(outputs, axis=0)).sum()
        return ((outputs - targets.rows) ** 2).sum() / 2

    loss, gradient = problem.gradient(net)
    assert loss == pytest.approx(plain(0), rel=1e-5)
    slope = (plain(1e-7) - plain(-1e-7)) / 2e-7
    assert sum(map(np.vdot, gradient, move)) == pytest.approx(slope, rel=1e-4)


def test_the_quick_moments_equal_those_of_the_public_scores():
    z = Space.of(X, Cpu()).problem(X, Targets.of(Y, 1500, "auto"), 0, Cpu(), int).z[1:]
    y = Y - Y.mean() - (z @ Y / 1500) @ z
    quick = Moments(z, y, Cpu())
    slow = ScoreMoments(
        z, y, Cpu(), lambda *rest: GaussianScore(np.zeros(6)).cross_moment(z.T, *rest)
    )
    basis = np.linalg.qr(X[:6, :3])[0]
    assert quick.second == pytest.approx(slow.second, abs=1e-5)
    assert quick.matrix(X[0]) == pytest.approx(slow.matrix(X[0]), abs=1e-5)
    for order in (3, 4):
        assert quick.fibres(basis, order) == pytest.approx(slow.fibres(basis, order), abs=1e-5)


@pytest.mark.parametrize(
    ("activation", "bias"), [("relu", 0), ("softplus", 0), ("tanh", 0), ("sigmoid", 0.5)]
)
def test_every_planted_unit_is_recovered(activation, bias):
    planted = make_two_layer(activation=activation, bias=bias)
    model = lt.TwoLayerNetwork(10, activation).fit(planted.data, planted.target)
    assert cosines(planted, model).min() > 0.99
    assert (model.predict(planted.data) - planted.signal).std() < 0.03 * planted.signal.std()


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_moments_alone_improve_with_the_sample(activation):
    planted, errors = make_two_layer(160_000, 8, 3, activation, bias=0.2, random_state=1), []
    for n in (2500, 160_000):
        model = lt.TwoLayerNetwork(3, activation, refine=False)
        model.fit(planted.data[:n], planted.target[:n])
        misfit = (model.predict(planted.data[:5000]) - planted.signal[:5000]).var()
        errors.append([1 - cosines(planted, model).mean(), misfit])
    assert (np.array(errors[1]) < np.array(errors[0]) / 5).all()


def test_the_right_density_corrects_the_moments_of_clustered_inputs():
    rng, planted = np.random.default_rng(0), make_two_layer(60_000, 3, 2, "tanh", random_state=2)
    means = np.array([[1.5, 1, 0], [-1.5, -1, 0]])
    x = planted.data + means[rng.integers(2, size=60_000)]
    y = np.tanh(x @ planted.components.T + planted.biases) @ planted.output_weights[:, 0]
    errors = [
        1 - cosines(planted, lt.TwoLayerNetwork(2, "tanh", density=p, refine=False).fit(x, y)).min()
        for p in (None, MixtureScore([1, 1], means, [1, 1]))
    ]
    assert errors[1] < min(0.01, errors[0] / 3)


def test_several_outputs_share_more_units_than_inputs():
    planted = make_two_layer(5000, 4, 6, n_outputs=3, noise=0.02)
    model = lt.TwoLayerNetwork(6).fit(planted.data, planted.target)
    assert cosines(planted, model).min() > 0.99
    assert model.score(planted.data, planted.signal) > 0.999


def test_the_signs_of_more_relus_than_inputs_are_found():
    planted = make_two_layer(20_000, 8, 16, bias=0, random_state=202)
    assert cosines(planted, lt.TwoLayerNetwork(16).fit(planted.data, planted.target)).min() > 0.99


@pytest.mark.parametrize(
    ("load", "activation", "least"),
    [
        (datasets.load_diabetes, "tanh", 0.3),
        (datasets.load_digits, "relu", 0.96),
        (datasets.load_breast_cancer, "softplus", 0.94),
    ],
)
def test_wide_networks_generalise_on_real_data(load, activation, least):
    a, b, u, v = train_test_split(*load(return_X_y=True), random_state=0)
    task = "regression" if load is datasets.load_diabetes else "classification"
    assert lt.TwoLayerNetwork(80, activation, task=task).fit(a, u).score(b, v) > least


@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
def test_noise_is_left_alone_and_a_wave_is_followed(activation):
    model, rng = lt.TwoLayerNetwork(32, activation), np.random.default_rng(0)
    assert model.fit(X[:300], rng.normal(size=300)).predict(X).std() < 0.25
    x = rng.uniform(-3, 3, (500, 1))
    assert model.fit(x, np.sin(2 * x[:, 0])).score(x, np.sin(2 * x[:, 0])) > 0.95
    assert model.fit(x, np.sin(5 * x[:, 0])).score(x, np.sin(5 * x[:, 0])) > 0.7


@pytest.mark.parametrize(("column", "value"), [(0, 1e6), (6, 1e6), (6, 10)])
def test_one_mistyped_value_spoils_nothing(column, value):
    table = np.column_stack([X, Y])
    table[7, column] = value
    with pytest.warns(UserWarning, match="Left out 1 .* row 7"):
        model = lt.TwoLayerNetwork(16).fit(table[:, :6], table[:, 6])
    assert model.score(X, SMALL.signal) > 0.99


def test_noiseless_smooth_units_are_found_in_few_passes():
    planted = make_two_layer(4000, 12, 4, "softplus", noise=0)
    model = lt.TwoLayerNetwork(4, "softplus").fit(planted.data, planted.target)
    assert cosines(planted, model).min() > 0.9999
    assert model.n_iter_ < 300


@pytest.mark.parametrize("reach", [1, 7])
def test_the_coupled_chart_carries_slopes_by_the_chain_rule(reach):
    rng, targets = np.random.default_rng(0), Targets.of(X[:, :2], 1500, "auto")
    problem = Space.of(X, Cpu()).problem(X, targets, 2, Cpu(), int)
    net, slope = (
        Net(*(rng.normal(size=s) for s in ((3, 7), (2, 3), (2, reach)))) for _ in range(2)
    )
    chart, x = CoupledChart.at(problem, net, 1, 1), rng.normal(size=sum(w.size for w in net))
    change = sum(
        np.vdot(g, new - old) for g, new, old in zip(slope, chart.net(x), net, strict=True)
    )
    assert chart.slope(slope) @ x == pytest.approx(change)


@pytest.mark.parametrize(
    ("y", "task", "classifies"),
    [
        (Y > 0, "auto", True),
        (np.where(Y > 0, "up", "down"), "auto", True),
        (pd.Series(np.sign(Y) / 2, dtype="category"), "auto", True),
        (np.where(Y > 0, 70, -3), "auto", True),
        (np.sign(Y), "auto", True),
        ((1000 * Y).astype(int), "auto", False),
        (Y.round().astype(int), "regression", False),
        (np.sign(Y), "classification", True),
        (np.where(Y > 0, 70, -3), "regression", False),
    ],
)
def test_the_type_of_y_tells_the_task_and_a_file_keeps_it(y, task, classifies, tmp_path):
    lt.TwoLayerNetwork(3, "tanh", task=task).fit(X, y).save(tmp_path / "model.lt")
    model = lt.load(tmp_path / "model.lt")
    assert is_classifier(model) == hasattr(model, "predict_proba") == classifies
    assert is_regressor(model) != hasattr(model, "classes_")
    assert model.score(X, y) > 0.8
    if classifies:
        assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()


def test_units_offsets_and_idle_columns_change_nothing():
    expected = lt.TwoLayerNetwork(3, "tanh").fit(X, Y).predict(X)
    x = (X + 100) * np.geomspace(1e-6, 1e6, 6)
    x = np.column_stack([x, np.full(1500, 7), 3 * x[:, 0]])
    x.flags.writeable = False
    found = lt.TwoLayerNetwork(3, "tanh").fit(x, 1e6 * Y + 5).predict(x)
    assert (found - 5) / 1e6 == pytest.approx(expected, abs=0.02)


def test_threads_and_pickling_change_nothing():
    planted = make_two_layer(40_000, 20, 5)
    one, two = (lt.TwoLayerNetwork(5, n_jobs=n).fit(planted.data, planted.target) for n in (1, 3))
    assert np.array_equal(one.components_, pickle.loads(pickle.dumps(two)).components_)


def test_a_minimiser_goes_on_from_the_moments_and_cannot_spoil_them(tmp_path):
    def score(polish):
        model = lt.TwoLayerNetwork(3, "tanh", refine=False, polish=polish).fit(X, Y)
        model.save(tmp_path / "model.lt")
        return model.score(X, SMALL.signal)

    assert score(minimize) > 0.999 > score(None)
    assert score(lambda fun, x0, **_: pd.Series({"x": x0 + 9})) == score(None)


def test_constant_data_give_the_mean():
    assert lt.TwoLayerNetwork().fit(X, np.full(1500, 0.1)).predict(X) == pytest.approx(0.1)
    with pytest.warns(UserWarning, match="No feature varies"):
        model = lt.TwoLayerNetwork().fit(np.ones((1500, 2)), Y)
    assert model.predict([[1, 1], [5, 5]]) == pytest.approx(Y.mean(), abs=1e-3)


@pytest.mark.parametrize(
    ("options", "y", "cause"),
    [
        ({"activation": "gelu"}, Y, "relu, softplus"),
        ({"n_hidden": 10**9}, Y, "n_hidden"),
        ({"polish": "bfgs"}, Y, "minimiser"),
        ({"density": "normal"}, Y, "GaussianScore"),
        ({"task": "classification"}, Y, "continuous"),
        ({}, Y.round(), "classes or quantities"),
        ({}, np.arange(1500) % 100, "classes or quantities"),
        ({}, Y.astype(str), "Convert it to numbers"),
        ({}, Y[1:], "1,500 samples"),
        ({}, np.r_[np.nan, Y[1:]], "NaN"),
        ({}, ["a"] * 1500, "1 class"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_no_model(options, y, cause):
    model = lt.TwoLayerNetwork(**options)
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y)
    assert not hasattr(model, "n_features_in_")


def test_the_first_format_still_opens():
    model = lt.load(Path(__file__).parents[1] / "storage/two_layer_network_v1.lt")
    assert model.score(X, np.where(Y > 0, "up", "down")) > 0.95


def test_gentle_softplus_units_are_told_apart():
    rng, planted = np.random.default_rng(0), make_two_layer(10_000, 20, 6, "softplus", bias=0)
    weights = planted.components / np.linalg.norm(planted.components, axis=1, keepdims=True)
    y = np.logaddexp(0, planted.data @ weights.T).sum(axis=1) + 0.03 * rng.normal(size=10_000)
    assert cosines(planted, lt.TwoLayerNetwork(6, "softplus").fit(planted.data, y)).min() > 0.99
