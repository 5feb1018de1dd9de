from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import latent_tensor as lt
from latent_tensor.moments import DensityScore, GaussianScore, MixtureScore

WEIGHTS, MEANS = np.array([0.3, 0.7]), np.array([[1.0, -0.5], [-0.4, 0.6]])
COVARIANCES = np.array([[[1.0, 0.4], [0.4, 0.8]], [[1.5, -0.3], [-0.3, 0.7]]])
PARTS = [multivariate_normal(*pair) for pair in zip(MEANS, COVARIANCES, strict=True)]


def log_mixture(x):
    return logsumexp(
        [part.logpdf(x) + np.log(w) for w, part in zip(WEIGHTS, PARTS, strict=True)], 0
    )


def log_logistic(x):
    return -2 * np.log(np.cosh(x / 2)).sum(axis=-1)


def by_differences(log_density, point, order, step=2e-3):
    """(−1)ᵐ ∇ᵐp / p, an entry at a time."""
    signs, result = np.array([*product((1, -1), repeat=order)]), np.zeros((2,) * order)
    for index in np.ndindex(result.shape):
        moved = point + step * signs @ np.eye(2)[list(index)]
        result[index] = signs.prod(axis=1) @ np.exp(log_density(moved) - log_density(point))
    return result / (-2 * step) ** order


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("score", "log_density"),
    [
        (GaussianScore(MEANS[0], COVARIANCES[0]), PARTS[0].logpdf),
        (GaussianScore(MEANS[0], [2, 0.5]), multivariate_normal(MEANS[0], [2, 0.5]).logpdf),
        (GaussianScore(MEANS[0], 2), multivariate_normal(MEANS[0], 2).logpdf),
        (MixtureScore(WEIGHTS, MEANS, COVARIANCES), log_mixture),
        (DensityScore(log_mixture), log_mixture),
        (DensityScore(gradient=lambda x: -np.tanh(x / 2)), log_logistic),
    ],
)
def test_scores_equal_finite_differences_of_the_density(score, log_density, order):
    point = np.array([0.3, -0.8])
    expected = by_differences(log_density, point, order)
    assert score.at(point, order).to_dense() == pytest.approx(expected, abs=3e-4)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_cross_moments_obey_steins_identity(order):
    """For y = exp(w·x), E[y Sₘ] = E[y] w⊗…⊗w. Quadrature takes the place of samples."""
    grid = np.stack(np.meshgrid(*[np.linspace(-10, 10, 81)] * 2), axis=-1).reshape(-1, 2)
    w, vectors = np.array([0.3, -0.5]), np.random.default_rng(0).normal(size=(order, 2, 3))
    y = np.exp(grid @ w + log_mixture(grid))
    found = MixtureScore(WEIGHTS, MEANS, COVARIANCES).cross_moment(grid, y, order)
    expected = y.mean() * np.outer(w, (w @ vectors[1:]).prod(axis=0))
    assert found.contract(list(vectors), 0) == pytest.approx(
        expected[:, : 3 if order > 1 else 1], rel=1e-6
    )


def test_the_power_method_finds_a_unit_under_correlated_inputs():
    x, w = PARTS[0].rvs(20_000, random_state=0), np.array([0.6, -0.8])
    third = GaussianScore(MEANS[0], COVARIANCES[0]).cross_moment(x, np.tanh(x @ w - 1), 3)
    assert abs(lt.power_method(third, 1).factors[0][:, 0] @ w) > 0.99


def test_wide_moments_are_never_formed():
    x = np.random.default_rng(0).normal(size=(5, 20_000))
    moment = GaussianScore(np.zeros(20_000)).cross_moment(x, np.ones(5), 4)
    v = np.eye(20_000, 1)
    hermite = x[:, 0] ** 4 - 6 * x[:, 0] ** 2 + 3
    assert moment.contract([v] * 4, 0)[0, 0] == pytest.approx(hermite.mean())


@pytest.mark.parametrize(
    ("kind", "given", "full"),
    [
        ("tied", COVARIANCES[0], COVARIANCES[[0, 0]]),
        ("diag", np.array([[1, 2.0], [3, 4]]), [np.diag([1, 2]), np.diag([3, 4])]),
        ("spherical", np.array([1, 2.0]), [np.eye(2), 2 * np.eye(2)]),
    ],
)
def test_a_fitted_mixture_of_any_kind_gives_its_scores(kind, given, full):
    fitted = SimpleNamespace(
        weights_=WEIGHTS, means_=MEANS, covariances_=given, covariance_type=kind
    )
    expected = MixtureScore(WEIGHTS, MEANS, full).at([1, 2], 3).to_dense()
    assert MixtureScore.of(fitted).at([1, 2], 3).to_dense() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: GaussianScore([0, 0], np.ones((2, 2))), "positive definite"),
        (lambda: GaussianScore([0, 0], np.eye(3)), "shape"),
        (lambda: GaussianScore([0, 0]).at([1, 2, 3], 2), r"\(samples, 2\)"),
        (lambda: GaussianScore([0, 0]).at([1, 2], 5), "order"),
        (lambda: GaussianScore([0]).cross_moment([[1], [2]], [1], 2), "each of the 2"),
        (lambda: MixtureScore([1], MEANS, COVARIANCES), "needs a mean"),
        (lambda: MixtureScore.of(lt.GaussianMixture()), "fitted"),
        (DensityScore, "log_density or gradient"),
        (lambda: DensityScore(gradient=lambda x: x * np.nan).at([1], 1), "not finite"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_a_density_s_moments_are_right_in_any_units(scale):
    x = scale * np.random.default_rng(0).standard_normal((50, 3))
    given = DensityScore(lambda points: ((points / scale) ** 2).sum(axis=1) / -2)
    found, wanted = (
        score.cross_moment(x, x[:, 0], 4).to_dense() * scale**3
        for score in (given, GaussianScore(np.zeros(3), scale**2))
    )
    assert found == pytest.approx(wanted, abs=1e-4)
