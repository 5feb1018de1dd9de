import numpy as np
import pytest

import latent_tensor as lt


def planted(shape, ranks, seed=0):
    rng = np.random.default_rng(seed)
    shapes = zip(ranks, shape, ranks[1:] + ranks[:1], strict=True)
    return lt.TensorRing([rng.standard_normal(x) for x in shapes]).to_dense()


def error_of(found, array):
    return np.linalg.norm(found.to_dense() - array) / np.linalg.norm(array)


@pytest.mark.parametrize(
    ("shape", "ranks"),
    [
        ((5,), [2]),
        ((9, 8), [2, 3]),
        ((9, 10, 11), [2, 3, 2]),
        ((7,) * 5, [2, 3, 2, 1, 3]),
        ((6, 1, 6, 6), [2, 2, 2, 2]),
        ((5,) * 6, [2] * 6),
    ],
)
def test_planted_rings_are_reproduced_at_the_ranks_asked_for(shape, ranks):
    array = planted(shape, ranks)
    found = lt.tensor_ring(array, ranks)
    assert found.rank == (*ranks, ranks[0]) and found.converged
    assert error_of(found, array) < 1e-10


def test_rings_of_order_three_escape_their_poor_minima():
    for array in (planted((10,) * 3, [3] * 3, seed) for seed in range(50, 58)):
        found = lt.tensor_ring(array, 3)
        assert error_of(found, array) < 1e-10 and (np.diff(found.history) <= 1e-12).all()


def test_the_history_holds_true_errors_that_fall():
    array = np.random.default_rng(0).random((5, 6, 7, 4))
    found = lt.tensor_ring(array, 2, max_iter=15, tol=0)
    assert len(found.history) == 15 and (np.diff(found.history) <= 0).all()
    assert found.error == pytest.approx(error_of(found, array))


def test_ranks_too_high_give_the_tensor_itself():
    array = np.random.default_rng(0).standard_normal((2, 3, 4))
    assert error_of(lt.tensor_ring(array, 5), array) < 1e-10


@pytest.mark.parametrize("value", [0, 1e-150, 1, 1e150])
def test_constant_tensors_at_any_scale(value):
    found = lt.tensor_ring(np.full((3, 4, 5), value), 2)
    np.testing.assert_allclose(found.to_dense(), value, rtol=1e-9)


@pytest.mark.parametrize(("noise", "bound"), [(0, 1e-8), (0.1, 0.05)])
def test_a_ring_is_completed_from_a_tenth_of_its_entries(noise, bound):
    rng, array = np.random.default_rng(1), planted((7,) * 5, [2] * 5)
    seen = rng.random(array.shape) < 0.1
    values = array[seen] + noise * array.std() * rng.standard_normal(seen.sum())
    observed = lt.SparseTensor(np.argwhere(seen), values, array.shape)
    assert error_of(lt.tensor_ring(observed, 2, unlisted="missing"), array) < bound


@pytest.mark.parametrize("rank", [0, [2, 2], [2, 2, 2, 3], 10**6])
def test_bad_ranks_are_refused(rank):
    with pytest.raises(ValueError, match=r"rank|limit"):
        lt.tensor_ring(np.ones((2, 3, 4)), rank)
