import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import OptimizeWarning, approx_fprime, basinhopping, minimize, rosen, rosen_der

import latent_tensor as lt

START = -1.2, 1.0


@pytest.fixture(params=["third_order", "continuation"])
def method(request):
    return getattr(lt.optimize, request.param)


@pytest.mark.parametrize("jac", ["paired", "apart", "none"])
def test_minimize_and_a_direct_call_agree_and_count_every_call(method, jac):
    calls = {"fun": 0, "jac": 0}

    def fun(x, shift):
        calls["fun"] += 1
        x -= shift  # a function may write to its argument
        return (rosen(x), rosen_der(x)) if jac == "paired" else rosen(x)

    def gradient(x, shift):
        calls["jac"] += 1
        return rosen_der(x - shift)

    start, given = np.array(START), {"paired": True, "apart": gradient, "none": None}[jac]
    result = method(fun, start, 2.0, jac=given)
    assert result.success and result.x == pytest.approx([3, 3], abs=1e-5)
    assert result.fun == rosen(result.x - 2)
    assert result.nfev == calls["fun"]
    assert jac != "apart" or result.njev == calls["jac"]
    assert tuple(start) == START
    assert (minimize(fun, start, (2.0,), method=method, jac=given).x == result.x).all()


def test_both_kinds_of_callback_see_every_iteration_and_can_stop(method):
    places, values = [], []
    result = minimize(rosen, START, jac=rosen_der, method=method, callback=places.append)
    assert len(places) == result.nit > 3

    def stop(intermediate_result):
        values.append(intermediate_result.fun)
        if len(values) == 3:
            raise StopIteration

    result = minimize(rosen, START, jac=rosen_der, method=method, callback=stop)
    assert values == [rosen(x) for x in places[:3]] == sorted(values, reverse=True)
    assert (result.success, result.status, result.nit, result.fun) == (False, 99, 3, values[-1])


def test_tol_and_maxiter_cut_the_work(method):
    def run(**given):
        return minimize(rosen, np.zeros(20), jac=rosen_der, method=method, **given)

    assert run(tol=1e-3).nfev < run(tol=1e-13).nfev
    short = run(options={"maxiter": 2.0, "disp": False})
    assert not short.success and "maxiter" in short.message


def test_it_serves_inside_basinhopping(method):
    result = basinhopping(lambda x: (x[0] - 2) ** 2, 0, 1, minimizer_kwargs={"method": method})
    assert result.x == pytest.approx([2])


@pytest.mark.parametrize("fun", [np.sum, lambda x: x**3, lambda x: -np.exp(x), lambda x: -x * x])
def test_an_unbounded_function_is_no_success(method, fun):
    result = method(fun, 0.5 if fun(np.ones(1)) == -1 else 0)
    assert not result.success and "without bound" in result.message
    assert np.isfinite(result.x).all() and np.isfinite(result.fun)


def test_nan_and_overflow_are_walls(method):
    result = method(lambda x: (100 * x - np.log(x)).sum(), [5, 0.3])
    assert result.success and result.x == pytest.approx([0.01, 0.01], rel=1e-5)
    assert method(lambda x: math.cosh(200 * x[0]), 0.02).fun == pytest.approx(1)
    assert not method(np.sqrt, 2).success


@pytest.mark.parametrize(("units", "centre"), [(1e-6, 0), (1e-9, 0), ([1e6, 1e-6], 0), (1, 1e6)])
@pytest.mark.parametrize("jac", [True, None])
def test_success_means_the_minimum_in_any_units(method, units, centre, jac):
    def fun(x):
        y = (x - centre) / units
        return (1 + rosen(y), rosen_der(y) / units) if jac else 1 + rosen(y)

    places = []
    result = method(fun, centre + np.multiply(units, START), jac=jac, callback=places.append)
    assert result.success and result.fun == (fun(result.x)[0] if jac else fun(result.x))
    assert (np.array([result.x, places[-1]]) - centre) / units == pytest.approx(1, abs=0.05)
    assert result.fun == pytest.approx(1, abs=1e-7)
    assert not jac or result.jac == pytest.approx(fun(result.x)[1])


def test_a_start_a_million_units_away_is_no_excuse(method):
    assert method(lambda x: rosen(1e6 * x), [1, 1]).fun < 1e-9


def test_a_wrong_gradient_is_no_success(method):
    result = method(rosen, START, jac=lambda x: -rosen_der(x))
    assert result.nfev < 5000
    assert not result.success and "jac" in result.message


def test_single_precision_far_minima_and_constants_are_handled(method):
    assert method(lambda x: np.float32(1 + rosen(x)), START).x == pytest.approx([1, 1], abs=0.02)
    assert method(lambda x: (x - 1e10) ** 2, 0).x == pytest.approx([1e10])
    assert method(lambda x: 1, [1, 2]).x.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"bounds": [(0, 1), (0, 1)]}, "no bounds"),
        ({"constraints": {"type": "eq", "fun": np.sum}}, "or constraints"),
        ({"x0": [np.nan, 1]}, "x0 must"),
        ({"x0": np.ones((2, 2))}, "x0 must"),
        ({"x0": []}, "x0 must"),
        ({"x0": [1j, 1]}, "x0 must"),
        ({"fun": lambda x: np.nan}, "not finite at x0"),
        ({"fun": lambda x: x}, "1 real number"),
        ({"fun": lambda x: None}, "1 real number"),
        ({"jac": True}, "value and the gradient"),
        ({"jac": np.sum}, "2 real numbers"),
        ({"hess": 3}, "hess must"),
        ({"tol": -1}, "tol must"),
        ({"maxiter": 1.5}, "maxiter must"),
        ({"callback": 1}, "callback must"),
    ],
)
def test_bad_input_is_named(method, given, words):
    with pytest.raises((ValueError, TypeError), match=words):
        method(**{"fun": rosen, "x0": START} | given)


def test_an_unknown_option_is_named(method):
    with pytest.warns(OptimizeWarning, match="gtol"):
        minimize(np.square, 1, method=method, options={"gtol": 1e-3})


def test_the_recipe_learns_to_add_with_a_right_gradient():
    names = runpy.run_path(Path(__file__).parents[2] / "models/optimize/recipe.py")
    loss, start, train = names["loss"], 5 * names["start"], names["train"]
    slopes = approx_fprime(start, lambda weights: loss(weights, *train)[0])
    assert loss(start, *train)[1] == pytest.approx(slopes, abs=1e-5)
    assert names["errors"]["Continuation"] < 0.01
