import numpy as np
import pandas as pd
import pytest

import latent_tensor as lt
from latent_tensor.decompose.trains.listed import Listed
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.tensors.networks.ranks import random_cores


def planted(shape, rank, share, seed=0, noise=0.0):
    rng = np.random.default_rng(100 + seed)
    truth = lt.TensorTrain(random_cores(shape, rank, rng)).to_dense()
    noisy = truth + noise * truth.std() * rng.standard_normal(shape)
    return truth, np.where(rng.random(shape) < share, noisy, np.nan)


def distance(found, truth):
    return np.linalg.norm(found.to_dense() - truth) / np.linalg.norm(truth)


def listed(array):
    known = ~np.isnan(array)
    return lt.SparseTensor(np.argwhere(known), array[known], array.shape)


@pytest.mark.parametrize(("shape", "rank"), [((3, 40, 2, 5), (3, 9, 5)), ((9, 2, 1, 7, 9), 4)])
def test_normal_equations_match_a_loop_over_the_entries(shape, rank):
    rng = np.random.default_rng(0)
    cores, tensor = random_cores(shape, rank, rng), listed(planted(shape, 2, 0.4)[1])
    entries = Listed(tensor.indices, tensor.values, shape, Cpu())
    for mode, core in enumerate(cores):
        left, size, right = core.shape
        grams, products = np.zeros((size, left, right, left, right)), np.zeros(core.shape)
        for index, value in zip(tensor.indices, tensor.values, strict=True):
            before, after = np.ones(1), np.ones(1)
            for m in range(mode):
                before = before @ cores[m][:, index[m]]
            for m in range(len(shape) - 1, mode, -1):
                after = cores[m][:, index[m]] @ after
            row = np.outer(before, after)
            products[:, index[mode]] += value * row
            grams[index[mode]] += np.multiply.outer(row, row)
        probe = rng.standard_normal((left, right))
        applied = entries.solve(cores, mode, lambda g, _, probe=probe: np.tensordot(g, probe))
        assert np.allclose(applied, np.tensordot(grams, probe).swapaxes(0, 1), atol=1e-13)
        assert np.allclose(entries.solve(cores, mode), products, atol=1e-13)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("shape", "rank", "share"),
    [((10,) * 5, (2, 4, 3, 3), 0.03), ((4,) * 7, (2,) * 6, 0.08), ((90, 70), (3,), 0.3)],
)
def test_planted_trains_and_their_ranks_are_recovered(shape, rank, share, seed):
    truth, observed = planted(shape, rank, share, seed)
    for given in rank, None:
        found = lt.tt_complete(observed, given)
        assert found.rank == (1, *rank, 1)
        assert found.converged
        assert distance(found, truth) < 1e-6


def test_plentiful_observations_give_the_same_train_at_any_n_jobs():
    truth, observed = planted((12,) * 4, 2, 0.7)
    one, two = (lt.tt_complete(observed, 2, n_jobs=n) for n in (1, 2))
    assert distance(one, truth) < 1e-6
    assert all(map(np.array_equal, one.cores, two.cores))


@pytest.mark.parametrize("rank", [None, 3, 7])
def test_noise_is_averaged_out_even_at_too_high_a_rank(rank):
    truth, observed = planted((12,) * 4, 3, 0.15, noise=0.2)
    found = lt.tt_complete(observed, rank)
    residual = np.nansum((found.to_dense() - observed) ** 2) / np.nansum(observed**2)
    assert found.error == pytest.approx(residual**0.5)
    assert distance(found, truth) < (0.12 if rank == 7 else 0.08)


def test_a_smooth_function_of_high_order_is_learnt_from_a_vanishing_share():
    rng = np.random.default_rng(0)
    indices = rng.integers(5, size=(2500, 16))
    values = 1 / (4 + indices.sum(axis=1))
    found = lt.tt_complete(
        lt.SparseTensor(indices[:2000], values[:2000], (5,) * 16), 2, max_iter=60
    )
    assert np.linalg.norm(found.at(indices[2000:]) - values[2000:]) < 0.01 * np.linalg.norm(
        values[2000:]
    )


@pytest.mark.parametrize("rank", [None, 4])
def test_a_large_offset_hides_nothing(rank):
    truth, observed = planted((12,) * 4, 3, 0.15, noise=0.2)
    found = lt.tt_complete(observed + 1000 * truth.std(), rank).to_dense() - 1000 * truth.std()
    assert np.linalg.norm(found - truth) < 0.1 * np.linalg.norm(truth)


def test_an_unobserved_slice_is_the_mean_slice_and_a_thin_one_stays_tame():
    truth, observed = planted((12, 10, 10), 2, 0.5, noise=0.1)
    observed[0], observed[1, 1:] = np.nan, np.nan
    found = lt.tt_complete(observed + 1, 3).to_dense()
    assert abs(found[0] - found.mean(axis=0)).max() < 0.3 * truth.std()
    assert abs(found[1] - 1).max() < 2 * abs(truth).max()


def test_every_kind_of_input_gives_the_same_train():
    _, observed = planted((6, 7, 8), 2, 0.6)
    observed[0, 0, 0] = 0.0
    sparse, kept = listed(observed), observed.copy()
    table = pd.DataFrame(sparse.indices, columns=list("abc")).assign(value=sparse.values)
    expected = lt.tt_complete(observed, 2).to_dense()
    for data in sparse, np.ma.masked_invalid(observed), np.asfortranarray(observed), table:
        found = lt.tt_complete(data, 2)
        assert np.allclose(found.to_dense(), expected, rtol=0, atol=1e-10)
    assert [labels.name for labels in found.labels] == list("abc")
    assert np.array_equal(observed, kept, equal_nan=True)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_scale_changes_no_relative_error(scale):
    truth, observed = planted((6, 7, 8), 2, 0.6)
    assert distance(lt.tt_complete(observed * scale, 2) / scale, truth) < 1e-6


@pytest.mark.parametrize("rank", [None, 2])
@pytest.mark.parametrize("value", [0.0, 3.0])
@pytest.mark.parametrize("shape", [(5,), (1, 4), (4, 1, 5), (6, 6, 6)])
def test_constants_are_completed(shape, value, rank):
    observed = np.full(shape, value)
    observed.flat[1::3] = np.nan
    assert np.allclose(lt.tt_complete(observed, rank).to_dense(), value)


def test_full_ranks_reproduce_a_fully_observed_tensor():
    array = np.random.default_rng(0).standard_normal((4, 5, 6))
    assert distance(lt.tt_complete(array, 9), array) < 1e-6


def test_two_entries_of_a_vast_tensor_are_fitted():
    observed = lt.SparseTensor([[0, 1, 2, 3], [9999] * 4], [1.0, 2.0], (10_000,) * 4)
    assert np.allclose(lt.tt_complete(observed).at(observed.indices), [1, 2], atol=1e-3)


def test_noise_alone_is_reported_and_estimated_by_its_mean():
    rng = np.random.default_rng(0)
    observed = np.where(rng.random((12,) * 3) < 0.3, 5 + rng.standard_normal((12,) * 3), np.nan)
    with pytest.warns(UserWarning, match="no better than their mean"):
        found = lt.tt_complete(observed)
    assert not found.converged
    assert abs(found.to_dense() - 5).max() < 0.2


@pytest.mark.parametrize(
    ("observed", "options", "message"),
    [
        (lt.SparseTensor([], [], (3, 3)), {}, "No entry"),
        (np.full((3, 3), np.nan), {}, "missing"),
        (lt.CP(None, [np.ones((3, 1))] * 2), {}, "array or a sparse"),
        (np.ones((3, 3)), {"rank": 0}, "rank"),
        (lt.SparseTensor([[0] * 3], [1], (99,) * 3), {"rank": 99}, "4,096"),
    ],
)
def test_bad_input_is_refused(observed, options, message):
    with pytest.raises(ValueError, match=message):
        lt.tt_complete(observed, **options)
