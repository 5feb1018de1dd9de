import numpy as np
import pytest

import latent_tensor as lt


def true_error(fit, array):
    return np.linalg.norm(fit.to_dense() - array) / np.linalg.norm(array)


@pytest.mark.parametrize(
    "shape", [(30, 25, 20), (9, 8, 1, 7, 6), (200, 3, 40), (300, 400)], ids=str
)
def test_a_sample_comes_near_the_exact_fit_and_reports_the_true_error(shape):
    array = lt.datasets.make_cp(shape, 3, noise=0.05).tensor
    fit = lt.cp(array, 3, n_samples=150)
    assert fit.converged and fit.error < 1.05 * lt.cp(array, 3).error
    assert fit.error == pytest.approx(true_error(fit, array), rel=1e-8)
    assert list(fit.history) == sorted(fit.history, reverse=True)


def test_a_tensor_without_noise_is_fitted_to_rounding():
    case = lt.datasets.make_cp((20, 20, 20), 3)
    array, start = case.tensor, lt.CP(None, [f + 0.5 * f[::-1] for f in case.truth.factors])
    fit = lt.cp(array, 3, n_samples=40, start=start)
    assert fit.converged and max(fit.error, true_error(fit, array)) < 1e-12


@pytest.mark.parametrize("nonnegative", [False, True])
def test_sparse_and_dense_input_take_the_same_steps_on_any_threads(nonnegative):
    rng = np.random.default_rng(0)
    factors = [rng.random((n, 3)) * (rng.random((n, 3)) < 0.5) for n in (20, 30, 25)]
    array = lt.CP(None, factors).to_dense() * rng.uniform(0.9, 1.1, (20, 30, 25))
    start = lt.CP(None, [factor + 0.3 * rng.random(factor.shape) for factor in factors])
    options = {"n_samples": 200, "nonnegative": nonnegative, "start": start, "max_iter": 2}
    dense, threaded = (lt.cp(array, 3, n_jobs=n_jobs, **options) for n_jobs in (1, 3))
    listed = lt.cp(lt.SparseTensor.from_dense(array), 3, **options)
    assert dense.history == threaded.history and dense.error < 0.07 and not dense.converged
    assert np.allclose(listed.to_dense(), dense.to_dense())
    assert not nonnegative or min(factor.min() for factor in dense.factors) >= 0


def test_samples_that_miss_every_entry_still_give_a_valid_fit():
    tensor = lt.SparseTensor([[1, 2, 3], [40, 50, 60]], [3, 4], (70, 70, 70))
    fit = lt.cp(tensor, 2, n_samples=4)
    assert fit.error <= 1 and fit.error == pytest.approx(true_error(fit, tensor.to_dense()))


def test_an_implicit_tensor_has_no_fibres_to_sample():
    with pytest.raises(ValueError, match="array or a sparse tensor"):
        lt.cp(lt.datasets.make_cp((5, 5, 5), 2).truth, 2, n_samples=10)
