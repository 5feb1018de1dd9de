import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.sparse.linalg import aslinearoperator

from benchmarks.minimisers import MONKEY_MINIMUM, gradient_descent, monkey, newton
from latent_tensor.optimize import third_order
from latent_tensor.optimize.curvature import krylov_spectrum
from latent_tensor.optimize.objective import Objective


@pytest.mark.parametrize("size", [2, 50])
@pytest.mark.parametrize("along_ridge", [0, 0.1])
def test_it_leaves_the_monkey_saddle_where_descent_and_newton_stay(size, along_ridge):
    fun, hess, plane = monkey(size)
    start = along_ridge * plane[:, 0]
    assert abs(gradient_descent(fun, hess, start).fun) < 1e-6
    assert abs(newton(fun, hess, start).fun) < 1e-6
    result = third_order(fun, start, jac=True)
    assert result.success
    assert result.fun == pytest.approx(MONKEY_MINIMUM)


@pytest.mark.parametrize("size", [5, 320])
@pytest.mark.parametrize("kind", [None, np.array, sparse.csr_array, aslinearoperator, "product"])
def test_every_kind_of_hessian_serves(size, kind):
    fun, hess, _ = monkey(size)
    given = {"hess": lambda x: kind(hess(x))} if callable(kind) else {}
    if kind == "product":
        given = {"hessp": lambda x, u: hess(x) @ u}
    result = optimize.minimize(fun, np.zeros(size), jac=True, method=third_order, **given)
    assert result.fun == pytest.approx(MONKEY_MINIMUM)
    assert result.n_escapes == 1
    assert (result.nhev > 0) == bool(given)


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e6), (1, -1e6)])
@pytest.mark.parametrize("jac", [True, None])
def test_the_units_and_the_offset_of_the_function_do_not_matter(scale, offset, jac):
    fun = monkey(4)[0]

    def changed(x):
        value, gradient = fun(x)
        return (scale * value + offset, scale * gradient) if jac else scale * value + offset

    assert fun(third_order(changed, np.zeros(4), jac=jac).x)[0] < 0.9999 * MONKEY_MINIMUM


@pytest.mark.parametrize("unit", [1e-9, 1e-6, 1e6])
@pytest.mark.parametrize("given", [None, "hess", "hessp"])
def test_it_leaves_the_saddle_in_any_units(unit, given):
    fun, hess, _ = monkey(5)
    second = {
        "hess": lambda x: hess(x / unit) / unit**2,
        "hessp": lambda x, u: hess(x / unit) @ u / unit**2,
    }
    result = third_order(
        lambda x: (1 + fun(x / unit)[0], fun(x / unit)[1] / unit),
        np.zeros(5),
        jac=True,
        **({given: second[given]} if given else {}),
    )
    assert result.success and result.fun == pytest.approx(1 + MONKEY_MINIMUM)


@pytest.mark.parametrize("size", [200, 1000])
def test_power_steps_find_the_one_cubic_direction_of_a_large_null_space(size):
    """A random null direction gains less than the rounding of the value."""
    stiffness = np.r_[np.zeros(size // 2), np.linspace(1, 10, size // 2)]
    way = np.random.default_rng(1).standard_normal(size) * (stiffness == 0)
    way /= np.linalg.norm(way)

    def fun(x):
        value = 1000 + (way @ x) ** 3 + (x @ x) ** 2 + stiffness @ x**2 / 2
        return value, 3 * (way @ x) ** 2 * way + 4 * (x @ x) * x + stiffness * x

    assert third_order(fun, np.zeros(size), jac=True).x @ way == pytest.approx(-0.75, abs=1e-4)


def test_it_leaves_a_saddle_that_is_flat_along_every_axis():
    result = third_order(lambda x: x[:3].prod() + (x[:3] ** 4).sum() + x[3] ** 2, np.zeros(4))
    assert result.fun == pytest.approx(-1 / 256)


def test_it_fits_a_product_of_three_factors_from_zeros():
    factors = np.linalg.qr(np.random.default_rng(0).standard_normal((3, 3, 2)))[0]
    target = np.einsum("ir,jr,kr->ijk", *factors)

    def misfit(x):
        return np.square(np.einsum("ir,jr,kr->ijk", *x.reshape(3, 3, 2)) - target).sum()

    assert optimize.minimize(misfit, np.zeros(18)).fun == misfit(np.zeros(18))
    assert third_order(misfit, np.zeros(18), maxiter=500).fun < 1e-10


def test_it_leaves_an_ordinary_saddle_and_stays_at_a_flat_minimum():
    assert third_order(lambda x: x[0] ** 2 + np.cos(x[1]), [1, 0]).fun == pytest.approx(-1)
    result = third_order(lambda x: (x**4).sum(), [0, 0])
    assert result.success and result.nit == 0 and not result.x.any()


def test_differences_match_the_derivatives_of_a_cubic():
    rng = np.random.default_rng(0)
    rows, x, u = rng.standard_normal((5, 3)), rng.standard_normal(3), np.array([0.6, 0, 0.8])
    objective = Objective(lambda x: ((rows @ x) ** 3).sum())
    point = objective.at(x)
    assert point.gradient == pytest.approx(3 * (rows @ x) ** 2 @ rows)
    second, third = 6 * ((rows @ x) * (rows @ u)) @ rows, 6 * (rows @ u) ** 2 @ rows
    assert objective.hessian_product(point)(u) == pytest.approx(second, abs=1e-2)
    assert objective.third_derivative(point, u) == pytest.approx(third, abs=1e-2)


def test_lanczos_projects_its_start_on_the_null_space():
    curvatures = np.r_[np.zeros(7), np.linspace(1, 50, 493)]
    start = np.random.default_rng(0).standard_normal(500)
    flat, null = krylov_spectrum(lambda u: curvatures * u, start).flatten(start, 1e-6), start[:7]
    assert flat == pytest.approx(np.r_[null / np.linalg.norm(null), np.zeros(493)], abs=1e-4)
