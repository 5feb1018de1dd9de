from types import SimpleNamespace

import numpy as np
import pytest
import sparse

import latent_tensor as lt
from latent_tensor.datasets import make_cp
from latent_tensor.tensors import Dense


def error_of(found, array):
    return np.sqrt(np.nansum((array - found.to_dense()) ** 2) / np.nansum(array**2))


def blocks(seed, size=40, rank=8):
    """Non-negative components on small, random supports, of unequal weight."""
    rng = np.random.default_rng(seed)
    factors = [
        rng.uniform(0.2, 1, (size, rank)) * (rng.random((size, rank)) < 0.2) for _ in range(3)
    ]
    return lt.CP(np.geomspace(1, 0.2, rank), factors).to_dense()


def with_gaps(array, share, seed=0):
    return np.where(np.random.default_rng(seed).random(array.shape) < share, np.nan, array)


@pytest.mark.parametrize("cosine", [0, 0.8])
@pytest.mark.parametrize("seed", range(4))
def test_the_default_fit_reaches_the_noise_floor(cosine, seed):
    planted = make_cp((40, 35, 30), 12, noise=0.01, cosine=cosine, random_state=seed)
    found = lt.cp(planted.tensor, 12, random_state=seed + 9)
    assert found.converged
    assert found.error == pytest.approx(error_of(found, planted.tensor))
    assert found.error < error_of(planted.truth, planted.tensor)


@pytest.mark.parametrize(
    ("shape", "rank"),
    [
        ((6,), 2),
        ((7, 5), 3),
        ((3, 2), 4),
        ((8, 1, 9), 2),
        ((1, 1, 1), 1),
        ((6, 6, 6), 8),
        ((60, 3, 3, 60), 5),
        ((4, 3, 5, 2, 3), 3),
        ((3, 2, 3, 1, 4, 3), 2),
    ],
)
def test_exact_tensors_of_any_shape_are_reproduced(shape, rank):
    array = make_cp(shape, rank).tensor
    found = lt.cp(array, rank, max_iter=2000)
    assert found.shape == shape and found.rank == rank
    assert error_of(found, array) < 1e-11 and found.error < 1e-11


def test_components_are_unit_vectors_by_falling_weight_and_the_history_falls():
    found = lt.cp(np.random.default_rng(0).standard_normal((9, 8, 7)), 4, max_iter=30, tol=0)
    assert len(found.history) == 30 and not found.converged
    assert (np.diff(found.history) <= 0).all() and (np.diff(found.weights) <= 0).all()
    for factor in found.factors:
        np.testing.assert_allclose(np.linalg.norm(factor, axis=0), 1)


def test_a_matrix_gives_its_singular_values():
    matrix = np.random.default_rng(0).standard_normal((20, 9))
    np.testing.assert_allclose(lt.cp(matrix, 3).weights, np.linalg.svdvals(matrix)[:3], 1e-6)


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_sparse_fits_find_every_component(seed, nonnegative):
    array = blocks(seed)
    found = lt.cp(sparse.COO(array), 8, nonnegative=nonnegative, random_state=seed + 9)
    assert error_of(found, array) < 1e-6
    assert not nonnegative or all((factor >= 0).all() for factor in found.factors)


def test_nonnegative_factors_stay_so_on_data_that_are_not():
    array = np.random.default_rng(0).standard_normal((8, 9, 10))
    for data in array, with_gaps(array, 0.3), -abs(array):
        found = lt.cp(data, 3, nonnegative=True)
        assert all((factor >= 0).all() for factor in found.factors) and found.weights.min() >= 0
        assert found.error == pytest.approx(error_of(found, data))


def test_a_tensor_known_only_by_contractions_is_fitted():
    array = make_cp((9, 10, 11), 4).tensor
    found = lt.cp(SimpleNamespace(shape=array.shape, contract=Dense(array).contract), 4)
    assert error_of(found, array) < 1e-4 and np.isnan(found.error)


@pytest.mark.parametrize("share", [0.05, 0.85])
def test_missing_entries_are_predicted_and_do_not_count(share):
    planted = make_cp((25, 26, 27), 4, noise=0.01)
    array = with_gaps(planted.tensor, share)
    found = lt.cp(array, 4)
    assert found.error == pytest.approx(error_of(found, array))
    assert error_of(found, planted.truth.to_dense()) < 0.006


def test_all_ways_to_mark_gaps_agree():
    array = with_gaps(make_cp((12, 13, 14), 2).tensor * (np.arange(14) % 3 > 0), 0.4)
    gaps, expected = np.isnan(array), lt.cp(array, 2).to_dense()
    observed = lt.SparseTensor(np.argwhere(~gaps), array[~gaps], array.shape)
    with_nan = lt.SparseTensor(np.argwhere(array != 0), array[array != 0], array.shape)
    fits = [lt.cp(np.ma.array(np.nan_to_num(array, nan=9), mask=gaps), 2), lt.cp(with_nan, 2)]
    for found in *fits, lt.cp(observed, 2, unlisted="missing"):
        np.testing.assert_allclose(found.to_dense(), expected, atol=1e-5 * abs(expected).max())


def test_a_slice_without_observations_is_zero_and_one_with_few_stays_tame():
    planted = make_cp((20, 20, 20), 4, noise=0.2)
    array = planted.tensor.copy()
    array[0], array[1, 1:], array[1, 0, 4:] = np.nan, np.nan, np.nan
    found = lt.cp(array, 4).to_dense()
    assert not found[0].any() and abs(found[1]).max() < abs(planted.tensor).max()


@pytest.mark.parametrize("convert", [np.asarray, sparse.COO])
@pytest.mark.parametrize("value", [0.0, 1.0])
def test_constant_tensors_give_valid_fits(convert, value):
    found = lt.cp(convert(np.full((4, 5, 6), value)), 2)
    np.testing.assert_allclose(found.to_dense(), value, atol=1e-6)
    assert found.error < 1e-6


@pytest.mark.parametrize("scale", [1e-200, 1e-150, 1e-25, 1e25, 1e150, 1e200])
def test_scale_changes_nothing_but_the_weights(scale):
    planted = make_cp((8, 9, 10), 3, noise=0.05)
    for data in planted.tensor, with_gaps(planted.tensor, 0.2):
        plain, scaled = lt.cp(data, 3), lt.cp(data * scale, 3)
        assert scaled.error == pytest.approx(plain.error)
        np.testing.assert_allclose(scaled.weights / scale, plain.weights, 1e-3)
    factored = lt.CP(planted.truth.weights * scale, planted.truth.factors)
    assert lt.cp(factored, 2).error == pytest.approx(lt.cp(planted.truth, 2).error, 1e-5)


def test_any_real_type_and_layout_gives_the_right_error_and_is_left_alone():
    counts = np.random.default_rng(0).integers(256, size=(12, 9, 10), dtype=np.uint8)
    for array in counts, counts > 99, counts.astype("f4")[::2], np.asfortranarray(counts, float):
        before, found = array.copy(), lt.cp(array, 2)
        assert found.error == pytest.approx(error_of(found, array.astype(float)))
        np.testing.assert_array_equal(array, before)


def test_two_entries_in_a_vast_tensor_are_two_components():
    tensor = lt.SparseTensor([[0, 5, 99_999, 7], [3, 3, 3, 3]], [2.0, -1.0], (100_000,) * 4)
    np.testing.assert_allclose(lt.cp(tensor, 2).at(tensor.indices), [2, -1], 1e-6)


def test_threads_do_not_change_the_result():
    array = make_cp((2000, 30, 20), 9, noise=0.3).tensor
    for data in array, with_gaps(array[:200], 0.1):
        one, three = (lt.cp(data, 9, max_iter=5, n_jobs=n) for n in (1, 3))
        np.testing.assert_array_equal(one.factors[0], three.factors[0])


def test_a_fit_goes_on_from_a_start():
    array = np.random.default_rng(0).random((10, 11, 12))
    first = lt.cp(array, 3, nonnegative=True, max_iter=4)
    second = lt.cp(array, 3, nonnegative=True, start=first)
    assert first.error >= second.history[0] > second.error


@pytest.mark.parametrize(
    ("array", "options", "message"),
    [
        (np.ones((2, 2), complex), {}, "real"),
        (np.full((2, 2), np.inf), {}, "infinity"),
        (np.full((2, 2), np.nan), {}, "missing"),
        (np.ones((2, 0)), {}, "empty"),
        (np.ones((2, 2)), {"rank": 0}, "rank"),
        (np.ones((2, 2)), {"rank": 1.5}, "rank"),
        (np.ones((2, 2)), {"tol": -1}, "tol"),
        (np.ones((2, 2)), {"unlisted": "missing"}, "sparse"),
        (np.ones((2, 2)), {"symmetric": True, "nonnegative": True}, "symmetric"),
        (np.ones((2, 2)), {"start": lt.CP(None, [np.ones((3, 1))] * 2)}, "start"),
        (lt.SparseTensor([[0, 0]], [1], (10**12, 2)), {}, "limit"),
    ],
)
def test_bad_input_names_its_fault(array, options, message):
    with pytest.raises(ValueError, match=message):
        lt.cp(array, **{"rank": 1} | options)


def test_amino_acids_are_unmixed(corpora):
    data = np.load(corpora.parent / "tensors" / "amino.npz")
    found = lt.cp(data["X"], 3)
    assert round(found.error, 5) == 0.02505
    correlations = np.corrcoef(found.factors[0].T, data["concentrations"].T)[:3, 3:]
    assert (correlations.max(axis=0) > 0.998).all()


def test_fluorescence_with_gaps_is_fitted_on_what_was_measured(corpora):
    array = np.load(corpora.parent / "tensors" / "dorrit.npz")["X"]
    found = lt.cp(array, 4)
    assert found.error == pytest.approx(error_of(found, array)) and found.error < 0.2951


def test_a_tiny_vector_in_a_format_is_its_own_component():
    assert lt.cp(lt.CP([1e-100], [np.ones(4)]), 1).weights / 1e-100 == pytest.approx([2])
