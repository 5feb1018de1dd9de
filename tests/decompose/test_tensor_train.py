import numpy as np
import pytest

import latent_tensor as lt
from latent_tensor.tensors.networks.ranks import random_cores, train_ranks

SHAPES = [(5,), (4, 3), (3, 1, 4), (1, 1, 1), (4, 5, 6), (2, 1, 3, 2, 2), (2, 3, 2, 2, 3, 1)]


def normal(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def train(shape, rank, seed=0):
    return lt.TensorTrain(random_cores(shape, rank, np.random.default_rng(seed)))


def smooth(shape):
    return 1 / (1 + sum(np.ix_(*(np.linspace(0, 3, size) for size in shape))))


def error(array, found):
    return np.linalg.norm(array - found.to_dense()) / np.linalg.norm(array)


def textbook_error(array, rank):
    rest, lost = array.reshape(1, -1), 0
    for size in array.shape[:-1]:
        _, values, rows = np.linalg.svd(rest.reshape(len(rest) * size, -1), full_matrices=False)
        rest, lost = values[:rank, None] * rows[:rank], lost + np.sum(values[rank:] ** 2)
    return lost**0.5 / np.linalg.norm(array)


# Each reaches the same truncations by another route.
FORMS = [np.asarray, lt.SparseTensor.from_dense, lambda x: lt.tensor_train(x, 999)]
by_form = pytest.mark.parametrize("form", FORMS, ids=["dense", "sparse", "train"])


@by_form
@pytest.mark.parametrize("shape", SHAPES)
def test_ranks_too_high_are_clipped_and_lose_nothing(shape, form):
    found = lt.tensor_train(form(array := normal(shape)), 99)
    assert found.rank == train_ranks(99, shape) and error(array, found) < 1e-14
    assert error(array, lt.tensor_train(form(array), tol=0)) < 1e-14


@by_form
@pytest.mark.parametrize("scale", [1, 1e-150, 1e150])
def test_a_rank_gives_the_textbook_error_at_any_scale(scale, form):
    array = normal((5, 6, 4, 5))
    found = lt.tensor_train(form(array * scale), 3)
    assert found.error == pytest.approx(textbook_error(array, 3))
    assert found.error == pytest.approx(error(array, found / scale))


@by_form
@pytest.mark.parametrize("tol", [2, 0.3, 1e-3, 1e-6, 1e-9, 1e-12])
def test_a_tolerance_is_met_at_low_ranks(tol, form):
    array = smooth((14, 15, 14, 13))
    found = lt.tensor_train(form(array), tol=tol)
    assert found.converged and error(array, found) <= tol
    assert found.error == pytest.approx(error(array, found), rel=1e-3, abs=1e-14)
    assert max(found.rank) == 1 or textbook_error(array, max(found.rank) - 1) > tol / 2


@pytest.mark.parametrize("shape", [(8,) * 6, (2,) * 17, (300, 400), (64, 3, 3, 200)])
def test_large_arrays_meet_the_least_tolerance_and_the_textbook_error(shape):
    array = (truth := train(shape, 6)).to_dense()
    found = lt.tensor_train(array, tol=1e-12)
    assert found.rank == truth.rank and error(array, found) < 1e-12
    array += normal(shape) * (0.01 * array.std())
    for randomised, slack in (False, 1e-6), (True, 1e-3):
        found = lt.tensor_train(array, 6, randomised=randomised)
        assert error(array, found) == pytest.approx(textbook_error(array, 6), rel=slack)
    alone = lt.tensor_train(array, 6, n_jobs=1)
    assert all(map(np.array_equal, alone.cores, found.cores))


def test_a_rank_too_low_for_the_tolerance_is_used_in_full_and_reported():
    found = lt.tensor_train(array := smooth((9,) * 4), 2, tol=1e-9)
    assert not found.converged and found.error == pytest.approx(textbook_error(array, 2))


@by_form
@pytest.mark.parametrize("limit", [{"rank": 2}, {"tol": 1e-3}])
@pytest.mark.parametrize("value", [0, 1])
def test_constant_tensors_come_back(value, limit, form):
    found = lt.tensor_train(form(array := np.full((3, 4, 5), value)), **limit)
    np.testing.assert_allclose(found.to_dense(), array)
    assert found.converged and found.error < 1e-14


def test_any_real_type_and_layout_is_read_and_left_unchanged():
    array = np.random.default_rng(0).integers(256, size=(4, 5, 12))
    for x in array.astype("u1"), array > 99, array.astype("f4").T, (1.0 * array)[:, ::-1, ::2]:
        x.flags.writeable = False
        assert lt.tensor_train(x, 2).error == pytest.approx(textbook_error(x.astype(float), 2))
    vector = np.ones(3)
    assert not np.shares_memory(lt.tensor_train(vector, 1).cores[0], vector)


def test_two_entries_in_a_vast_shape_need_no_dense_array():
    indices = [[1, 2, 3, 4], [99_999, 5, 6, 7]]
    found = lt.tensor_train(lt.SparseTensor(indices, [1, -2], (100_000,) * 4), tol=1e-12)
    assert found.rank == (1, 2, 2, 2, 1) and found.norm() == pytest.approx(5**0.5)
    np.testing.assert_allclose(found.at([*indices, [1, 5, 6, 7]]), [1, -2, 0], atol=1e-14)


def test_a_large_sparse_tensor_is_cut_by_iteration_with_a_true_error():
    rng, shape = np.random.default_rng(0), (600, 40, 500)
    indices = rng.integers(shape, size=(3000, 3))
    tensor = lt.SparseTensor(indices, rng.permutation(np.arange(1, 3001) ** -1.0), shape)
    exact = lt.tensor_train(tensor, 5, randomised=False)
    assert lt.tensor_train(tensor, 5).error == pytest.approx(exact.error, rel=1e-3)
    found = lt.tensor_train(tensor, tol=0.2)
    squares = tensor.norm() ** 2 - 2 * found.inner(tensor) + found.norm() ** 2
    assert 0.15 < found.error <= 0.2 and found.error == pytest.approx(squares**0.5 / tensor.norm())


def test_a_large_sparse_matrix_of_low_rank_meets_the_least_tolerance():
    array = np.zeros((600, 700))
    array[0], array[:, 0], array[5, 5] = normal(700), normal(600, 1), 1e-9
    found = lt.tensor_train(lt.SparseTensor.from_dense(array), tol=1e-12)
    assert found.rank == (1, 3, 1) and error(array, found) < 1e-12


def test_other_formats_give_what_their_arrays_do_and_keep_their_labels():
    factors, labels = [normal((n, 3), n) for n in (4, 2, 6)], ["abcd", "ef", "ghijkl"]
    labels = [list(x) for x in labels]
    cp = lt.CP([1, 2, 3], factors, labels=labels)
    tucker = lt.Tucker(normal((3, 3, 3)), factors, labels=labels)
    ring = lt.TensorRing([normal((2, n, 2), n) for n in (4, 2, 6)], labels=labels)
    for tensor in cp, tucker, ring, lt.TensorNetwork.from_format(cp), lt.tensors.implicit(cp):
        found, array = lt.tensor_train(tensor, 2), tensor.to_dense()
        assert error(array, found) == pytest.approx(textbook_error(array, 2)) == found.error
        assert found.labels[1].tolist() == ["e", "f"]
    large = lt.CP(None, [normal((1000, 3), m) for m in range(12)])
    assert lt.tensor_train(large, tol=1e-12).norm() == pytest.approx(large.norm())


def test_missing_entries_are_estimated():
    array = train((8,) * 4, 2).to_dense()
    gaps = np.where(normal(array.shape) > 0.5, np.nan, array)
    for data in gaps, np.ma.masked_invalid(gaps), lt.SparseTensor.from_dense(gaps):
        assert error(array, lt.tensor_train(data, 2)) < 1e-3


@pytest.mark.parametrize(
    ("data", "limits", "message"),
    [
        (np.ones((2, 2)), {}, "Give a rank"),
        (np.ones((2, 2)), {"tol": -1}, "tol"),
        (np.ones((2, 2)), {"rank": [1, 2]}, "rank"),
        (np.ones((2, 2), complex), {"rank": 1}, "real"),
        (np.full((2, 2), np.inf), {"rank": 1}, "infinity"),
    ],
)
def test_bad_input_is_named(data, limits, message):
    with pytest.raises(ValueError, match=message):
        lt.tensor_train(data, **limits)


@pytest.mark.parametrize("small", [0, 1e-3, 1e-10])
def test_rounding_a_large_train_finds_what_was_added(small):
    x, y = (train((40,) * 5, 20, seed) for seed in (0, 1))
    z = x + x + small * y
    found = z.round(20)
    distance = (z - found).norm() / z.norm()
    assert found.rank == x.rank and distance <= small * y.norm() / z.norm() + 1e-14
    assert found.error == pytest.approx(distance, rel=1e-4, abs=1e-14)
    assert all(map(np.array_equal, found.cores, z.round(20, n_jobs=1).cores))
    assert max(z.round().rank) == (40 if small else 20)
    sketched = z.round(20, randomised=True)
    assert sketched.rank == x.rank and (z - sketched).norm() / z.norm() < 5 * distance + 1e-13


def test_rounding_a_difference_keeps_to_the_difference_s_own_norm():
    x, y = (train((40,) * 4, 12, seed) for seed in (0, 1))
    found = ((x + 1e-9 * y) - x).round(tol=1e-4)
    assert found.rank == y.rank and (found * 1e9 - y).norm() < 1e-4


@pytest.mark.parametrize("limits", [{}, {"tol": 0.1}, {"rank": 2}, {"rank": 2, "randomised": True}])
@pytest.mark.parametrize("shape", [(4,), (4, 1, 5), (40,) * 4])
def test_a_zero_train_rounds_to_zero(shape, limits):
    found = (0 * train(shape, 15)).round(**limits)
    assert found.norm() == 0 and found.converged and max(found.rank) <= limits.get("rank", 1)


def test_randomised_rounding_promises_no_tolerance():
    with pytest.raises(ValueError, match="cannot keep to a tol"):
        train((3, 3), 2).round(2, tol=0.1, randomised=True)


def test_a_tolerance_that_data_with_gaps_miss_is_not_called_converged():
    array = train((8,) * 4, 2).to_dense()
    array += 0.2 * array.std() * normal(array.shape, 1)
    array[0, 0, 0, 0] = np.nan
    assert not lt.tensor_train(array, tol=0.01).converged
    assert lt.tensor_train(array, tol=0.5).converged


@pytest.mark.parametrize(("noise", "scale"), [(0, 1), (0.05, 1e150)])
def test_gaps_in_a_huge_sparse_tensor_are_filled_without_forming_it(noise, scale):
    block = train((6,) * 4, 2).to_dense().ravel()
    indices, gaps = np.indices((6,) * 4).reshape(4, -1).T * 1000, normal(block.shape, 1) > 1
    values = np.where(gaps, np.nan, block + noise * block.std() * normal(block.shape, 2))
    data = lt.SparseTensor(indices, values * scale, (6000,) * 4)
    found = lt.tensor_train(data, 2)
    fitted = found.at(indices) / scale
    assert found.converged
    assert np.linalg.norm((fitted - block)[gaps]) < (noise + 1e-6) * np.linalg.norm(block[gaps])
    observed = np.linalg.norm((fitted - values)[~gaps]) / np.linalg.norm(values[~gaps])
    assert found.error == pytest.approx(observed, abs=1e-6)
    with pytest.raises(ValueError, match="needs a rank"):
        lt.tensor_train(data, tol=0.1)


@pytest.mark.parametrize("fit", [lt.tensor_train, lt.tt_als])
def test_a_tolerance_that_needs_huge_ranks_of_sparse_data_is_refused_early(fit):
    indices = np.random.default_rng(0).integers(9000, size=(9000, 3))
    with pytest.raises(ValueError, match="no low ranks at this tol"):
        fit(lt.SparseTensor(indices, np.ones(9000), (9000,) * 3), tol=0.1)
