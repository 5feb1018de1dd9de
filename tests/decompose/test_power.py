import numpy as np
import pytest
import sparse

import latent_tensor as lt
from latent_tensor.tensors import OuterSum


def orthogonal(weights, size, seed=0):
    vectors = np.linalg.qr(np.random.default_rng(seed).standard_normal((size, len(weights))))[0]
    return lt.CP(np.asarray(weights, float), (vectors,) * 3)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("magnitude", [1e-150, 1, 1e150])
def test_orthogonal_components_come_back_exactly(seed, magnitude):
    truth = orthogonal(magnitude * np.linspace(5, 1, 12), 12, seed)
    found = lt.power_method(truth.to_dense(), 12, random_state=seed)
    np.testing.assert_allclose(found.weights, truth.weights, rtol=1e-9)
    np.testing.assert_allclose(found.factors[0], truth.factors[0], atol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_restarts_find_the_heaviest_of_many(seed):
    truth = orthogonal(np.linspace(3, 1, 40), 40, seed)
    found = lt.power_method(truth.to_dense(), 3, random_state=seed)
    np.testing.assert_allclose(found.weights, truth.weights[:3])


def test_error_is_of_the_order_of_the_noise():
    truth, rng = orthogonal(np.ones(10), 10), np.random.default_rng(0)
    noise = OuterSum(rng.standard_normal((200, 10))).to_dense()
    found = lt.power_method(truth.to_dense() + 0.01 * noise / np.linalg.norm(noise), 10)
    assert np.linalg.norm(found.to_dense() - truth.to_dense()) < 0.01


def test_sparse_and_implicit_tensors_give_the_dense_answer():
    truth = orthogonal([3, 2, 1], 5)
    implicit = OuterSum((truth.factors[0] * np.cbrt(truth.weights)).T)
    for tensor in implicit, sparse.COO.from_numpy(truth.to_dense()):
        np.testing.assert_allclose(lt.power_method(tensor, 3).weights, truth.weights)


def test_excess_components_get_zero_weight():
    weights = lt.power_method(orthogonal([2, 1], 6).to_dense(), 5).weights
    np.testing.assert_allclose(weights, [2, 1, 0, 0, 0])
    assert not lt.power_method(np.zeros((3, 3, 3)), 2).weights.any()


@pytest.mark.parametrize(
    ("tensor", "rank", "message"),
    [
        (np.arange(27).reshape(3, 3, 3), 2, "not symmetric"),
        (np.ones((3, 3, 4)), 2, "shape"),
        (np.full((2, 2, 2), np.nan), 2, "NaN"),
        (np.ones((2, 2, 2), complex), 2, "real"),
        (np.ones((2, 2, 2)), 3, "rank"),
        (sparse.zeros((10**5,) * 3), 2, "limit"),
    ],
)
def test_bad_input_is_refused(tensor, rank, message):
    with pytest.raises(ValueError, match=message):
        lt.power_method(tensor, rank)
