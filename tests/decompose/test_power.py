import numpy as np
import pytest
import sparse

import latent_tensor as lt
from latent_tensor.decompose.symmetric.orthogonal import orthogonal_components
from latent_tensor.sketching import TensorSketch
from latent_tensor.tensors import DenseSymmetric, OuterSum
from tests.decompose.planted import (
    Opaque,
    incoherent,
    orthogonal,
    true_error,
    with_noise,
    worst_cosine,
)

both_forms = pytest.mark.parametrize("simultaneous", [True, False])


@both_forms
@pytest.mark.parametrize(("seed", "magnitude"), [(0, 1e-150), (1, 1), (2, 1e150)])
def test_orthogonal_components_come_back_exactly(seed, magnitude, simultaneous):
    truth = orthogonal(magnitude * np.linspace(5, 1, 12), 12, seed)
    for tensor in truth.to_dense(), truth, Opaque(truth):
        found = lt.power_method(tensor, 12, simultaneous=simultaneous, random_state=seed)
        np.testing.assert_allclose(found.weights, truth.weights, rtol=1e-9)
        np.testing.assert_allclose(found.factors[0], truth.factors[0], atol=1e-8)
        assert found.converged


@both_forms
def test_weights_keep_their_signs_at_order_four(simultaneous):
    truth = orthogonal([-4, 3, -2, 1, -1e-4], 7, order=4)
    found = lt.power_method(truth.to_dense(), 5, simultaneous=simultaneous)
    np.testing.assert_allclose(found.weights, truth.weights, rtol=1e-7)
    assert found.error < 1e-9


@both_forms
@pytest.mark.parametrize("seed", range(5))
def test_restarts_find_the_heaviest_of_many(seed, simultaneous):
    truth = orthogonal(np.linspace(3, 1, 40), 40, seed)
    found = lt.power_method(truth.to_dense(), 3, simultaneous=simultaneous, random_state=seed)
    np.testing.assert_allclose(found.weights, truth.weights[:3])


def test_the_models_steps_find_the_heaviest_orthonormal_components():
    truth = orthogonal(np.linspace(3, 1, 40), 40)
    tensor, rng = DenseSymmetric(truth.to_dense()), np.random.default_rng(0)
    found = orthogonal_components(tensor, 3, 100, 1e-8, rng)
    np.testing.assert_allclose(found.factors[0], truth.factors[0][:, :3], atol=1e-8)


@both_forms
@pytest.mark.parametrize("truth", [orthogonal(np.ones(10), 10), incoherent(20, 20)])
def test_the_error_is_below_the_noise_and_truly_reported(truth, simultaneous):
    array = with_noise(truth, 0.01)
    found = lt.power_method(array, truth.rank, simultaneous=simultaneous)
    assert true_error(truth.to_dense(), found) < 0.008
    assert found.error == pytest.approx(true_error(array, found), rel=1e-6)
    assert np.diff(found.history).max() < 1e-9


@pytest.mark.parametrize(
    ("size", "rank", "order", "seed"),
    [*((16, 32, 3, seed) for seed in range(4)), (32, 96, 3, 0), (16, 64, 4, 0), (6, 9, 5, 0)],
)
def test_every_overcomplete_component_is_found(size, rank, order, seed):
    truth = incoherent(size, rank, seed, order)
    found = lt.power_method(with_noise(truth, 0.001), rank)
    assert worst_cosine(truth.factors[0], found.factors[0]) > 0.999
    assert found.error < 0.001


def test_sparse_and_implicit_tensors_give_the_dense_answer():
    truth = orthogonal([3, 2, 1], 5)
    implicit = OuterSum((truth.factors[0] * np.cbrt(truth.weights)).T)
    for tensor in implicit, sparse.COO.from_numpy(truth.to_dense()):
        np.testing.assert_allclose(lt.power_method(tensor, 3).weights, truth.weights)


def test_a_huge_sparse_tensor_stays_sparse():
    tensor = lt.SparseTensor([[5] * 4, [19_999] * 4], [2.0, -3.0], (20_000,) * 4)
    found = lt.power_method(tensor, 2)
    np.testing.assert_allclose(found.weights, [-3, 2])
    assert found.factors[0].argmax(axis=0).tolist() == [19_999, 5]


def test_float32_contractions_converge():
    truth = incoherent(12, 6)
    rows = (truth.factors[0] * np.cbrt(truth.weights)).T.astype(np.float32)
    found = lt.power_method(Opaque(OuterSum(rows)), 6)
    assert found.converged
    assert true_error(truth.to_dense(), found) < 1e-3


@both_forms
def test_a_sketch_gives_the_components_and_an_honest_error(simultaneous):
    truth = orthogonal([3, 2, 1], 20)
    array = with_noise(truth, 0.05)
    found = lt.power_method(TensorSketch.from_tensor(array, 512), 3, simultaneous=simultaneous)
    assert found.converged
    assert worst_cosine(truth.factors[0], found.factors[0]) > 0.99
    assert found.error == pytest.approx(true_error(array, found), rel=0.3)


@both_forms
@pytest.mark.parametrize(
    ("truth", "rank"),
    [(orthogonal([2, 1], 6), 5), (incoherent(8, 5, order=4), 12), (incoherent(16, 20), 30)],
)
def test_excess_components_get_zero_weight(truth, rank, simultaneous):
    found = lt.power_method(truth.to_dense(), rank, simultaneous=simultaneous)
    np.testing.assert_allclose(np.sort(found.weights[: truth.rank]), np.sort(truth.weights))
    assert found.weights[truth.rank :].tolist() == [0] * (rank - truth.rank)
    np.testing.assert_allclose(np.linalg.norm(found.factors[0], axis=0), 1)


@both_forms
@pytest.mark.parametrize("size", [1, 3])
def test_zeros_and_ones_give_valid_results(size, simultaneous):
    for value in 0, 1:
        array = np.full((size,) * 3, value, np.uint8)
        found = lt.power_method(array, 2, simultaneous=simultaneous)
        np.testing.assert_allclose(found.weights, [value * size**1.5, 0])
        assert found.error < 1e-9


def test_threads_change_nothing_and_the_input_is_kept():
    array = with_noise(incoherent(72, 6), 0.1)
    array.flags.writeable = False
    one, many = (lt.power_method(array, 6, n_jobs=n_jobs) for n_jobs in (1, 3))
    np.testing.assert_array_equal(one.factors[0], many.factors[0])


def test_running_out_of_steps_is_reported():
    with pytest.warns(UserWarning, match="did not converge"):
        assert not lt.power_method(incoherent(8, 12).to_dense(), 12, max_iter=1).converged


def test_a_symmetric_matrix_gives_its_eigenvalues_of_greatest_size():
    truth = orthogonal([5, -4, 3, *np.linspace(-1, 1, 57)], 60, order=2)
    found = lt.cp(truth.to_dense(), 3, symmetric=True)
    np.testing.assert_allclose(found.weights, [5, -4, 3], rtol=1e-6)


def test_symmetric_cp_goes_on_from_a_start():
    truth = incoherent(6, 8, order=4)
    start = lt.CP(None, [truth.factors[0] + 0.03] * 4)
    assert lt.cp(1e150 * truth.to_dense(), 8, symmetric=True, start=start).error < 1e-9


@pytest.mark.parametrize(
    ("tensor", "rank", "message"),
    [
        (np.arange(27).reshape(3, 3, 3), 2, "not symmetric"),
        (lt.CP(None, [np.eye(3), np.eye(3), np.eye(3)[::-1]]), 2, "not symmetric"),
        (np.multiply.outer(np.eye(3), np.eye(3)), 2, "not symmetric"),
        (lt.SparseTensor([[0, 1, 2], [1, 2, 0], [2, 0, 1]], [1] * 3, (99,) * 3), 2, "not symm"),
        (np.ones((3, 3, 4)), 2, "shape"),
        (np.eye(3), 2, "three modes"),
        (np.reshape([np.nan, *[1] * 7], (2, 2, 2)), 2, "NaN"),
        (Opaque(DenseSymmetric(np.full((2, 2, 2), np.nan))), 2, "NaN"),
        (np.ones((2, 2, 2), complex), 2, "real"),
        (np.ones((2, 2, 2)), 0, "rank"),
        (np.ones((2, 2, 2)), 10**6, "rank"),
        (lt.SparseTensor([[0, 0, 0]], [1], (10**10,) * 3), 2, "limit"),
    ],
)
def test_bad_input_is_refused(tensor, rank, message):
    with pytest.raises(ValueError, match=message):
        lt.power_method(tensor, rank)
