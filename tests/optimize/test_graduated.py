import numpy as np
import pytest
from scipy import optimize

from benchmarks.minimisers import landscape, rastrigin
from latent_tensor.optimize import continuation
from latent_tensor.optimize.objective import Objective
from latent_tensor.optimize.smoothing import sampled_minimum


@pytest.mark.parametrize("name", ["Rastrigin", "Rastrigin, rotated", "Ackley", "Griewank"])
@pytest.mark.parametrize(("size", "jac"), [(2, None), (6, True)])
def test_it_finds_the_global_minimum_where_a_local_search_does_not(name, size, jac):
    fun, start, _ = landscape(name, size, seed=100)
    given = fun if jac else lambda x: fun(x)[0]
    assert optimize.minimize(given, start, jac=jac).fun > 1e-3
    assert continuation(given, start, jac=jac, n_stages=0).fun > 1e-3
    result = optimize.minimize(given, start, jac=jac, method=continuation)
    assert result.success and result.fun < 1e-6


@pytest.mark.parametrize("with_gradient", [False, True])
def test_a_closed_form_replaces_the_samples(with_gradient):
    def smoothed(x, width, centre):
        y, ripple = x - centre, 10 * np.exp(-2 * (np.pi * width) ** 2)
        value = (y**2 + width**2 + 10 - ripple * np.cos(2 * np.pi * y)).sum()
        gradient = 2 * y + 2 * np.pi * ripple * np.sin(2 * np.pi * y)
        return (value, gradient) if with_gradient else value

    centre = np.linspace(-3, 3, 20)
    result = continuation(
        lambda x, centre: rastrigin(x - centre), np.full(20, 4), centre, jac=True, smoothed=smoothed
    )
    assert result.x == pytest.approx(centre, abs=1e-6)
    assert result.nfev < 300


def test_a_stage_ends_at_the_minimum_of_the_smoothed_function():
    """E exp(x + wz) = exp(x + w²/2), so smoothing moves the minimum from 0 to −w²/2."""
    objective, rng = Objective(lambda x: np.exp(x[0]) - x[0]), np.random.default_rng(0)
    ends = [sampled_minimum(objective, [np.ones(1)], 0.5, rng)[0] for _ in range(20)]
    assert np.mean(ends) == pytest.approx(-0.125, abs=0.02)


def test_it_is_never_worse_than_its_local_search():
    def well(x):  # smoothing leads away from the narrow well, into the broad one
        return -2 * np.exp(-100 * x @ x) - np.exp(-(x - 3) @ (x - 3) / 4)

    assert continuation(well, [0.05, 0.05]).fun < -2
    for seed in range(3):
        fun, start, _ = landscape("Schwefel", 3, seed)
        local = continuation(fun, start, jac=True, n_stages=0)
        assert continuation(fun, start, jac=True).fun <= local.fun


def test_many_parameters_with_a_gradient_take_few_evaluations():
    """Each coordinate starts in the upper of two wells."""
    result = continuation(
        lambda x: (((x**2 - 1) ** 2 + x).sum(), 4 * x * (x**2 - 1) + 1), np.ones(2000), jac=True
    )
    assert (result.x < -1).all()
    assert result.nfev < 4000


@pytest.mark.parametrize(
    "option", [{"width": 0}, {"width": np.nan}, {"n_stages": -1}, {"smoothed": 1}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises((ValueError, TypeError), match=next(iter(option))):
        continuation(np.sum, [1.0], **option)


def test_too_many_parameters_without_a_gradient_are_refused():
    with pytest.raises(ValueError, match="need jac"):
        continuation(np.sum, np.zeros(100_000))
