import numpy as np
import pytest

import latent_tensor as lt
from latent_tensor.decompose.trains import sampled
from latent_tensor.tensors.networks.ranks import random_cores

SKETCHES = ["leverage", "gaussian", "sparse-sign", "train"]


def train(shape, rank, seed=1):
    return lt.TensorTrain(random_cores(shape, rank, np.random.default_rng(seed)))


def noisy(shape, rank, noise=0.1):
    array = train(shape, rank, 7).to_dense()
    return array + noise * array.std() * np.random.default_rng(8).standard_normal(shape)


def distance(found, array):
    return np.linalg.norm(found.to_dense() - array) / np.linalg.norm(array)


@pytest.mark.parametrize("kind", [np.asarray, lt.SparseTensor.from_dense])
@pytest.mark.parametrize("shape", [(6, 5), (9, 3, 4), (3, 4, 1, 5, 3), (3,) * 6])
def test_sweeps_match_least_squares_on_whole_design_matrices(shape, kind):
    rng = np.random.default_rng(0)
    array, start = rng.standard_normal(shape) * (rng.random(shape) < 0.6), train(shape, 2)
    cores = list(start.cores)
    for mode in [*range(len(shape)), *range(len(shape) - 2, -1, -1)]:
        units = np.eye(cores[mode].size).reshape(-1, *cores[mode].shape)
        design = [lt.TensorTrain([*cores[:mode], x, *cores[mode + 1 :]]).to_dense() for x in units]
        solution = np.linalg.lstsq(np.reshape(design, (len(units), -1)).T, array.ravel())[0]
        cores[mode] = solution.reshape(cores[mode].shape)
    found = lt.tt_als(kind(array), start=start, max_iter=2)
    assert np.allclose(found.to_dense(), lt.TensorTrain(cores).to_dense())
    assert found.error == pytest.approx(distance(found, array))


def test_the_error_falls_from_that_of_tt_svd():
    array = noisy((6, 5, 6, 5), 5)
    found = lt.tt_als(array, 3)
    assert found.converged
    assert (np.diff([lt.tensor_train(array, 3).error, *found.history]) < 0).all()
    assert not lt.tt_als(array, 3, max_iter=1).converged


@pytest.mark.parametrize("start", [None, train((6, 7, 6, 5), 1), train((6, 7, 6, 5), 6)])
@pytest.mark.parametrize(("noise", "tol"), [(0, 1e-12), (0.01, 0.011)])
def test_a_tolerance_finds_the_planted_ranks(start, noise, tol):
    array = noisy((6, 7, 6, 5), (2, 4, 3), noise)
    found = lt.tt_als(array, tol=tol, start=start)
    assert found.rank == (1, 2, 4, 3, 1)
    assert found.converged
    assert distance(found, array) <= tol


def test_a_tolerance_takes_fewer_parameters_than_tt_svd_and_respects_a_rank():
    array = noisy((6,) * 5, 6)
    found = lt.tt_als(lt.SparseTensor.from_dense(array), tol=0.5)
    assert distance(found, array) <= 0.5
    assert found.n_parameters < lt.tensor_train(array, tol=0.5).n_parameters
    capped = lt.tt_als(array, 2, tol=0.01)
    assert (max(capped.rank), capped.converged) == (2, False)


@pytest.mark.parametrize("sketch", SKETCHES)
def test_sketched_fits_come_within_five_percent_and_recover_exact_trains(sketch):
    array = noisy((9, 10, 8, 9), 2)
    found = lt.tt_als(array, 2, sketch=sketch)
    assert found.error == pytest.approx(distance(found, array))
    assert 1.001 < found.error / lt.tt_als(array, 2).error < 1.05
    exact = noisy((5, 6, 5, 4), 2, 0)
    start = train(exact.shape, 2, 7) + 0.3 * train(exact.shape, 2)
    for data in exact, lt.SparseTensor.from_dense(exact):
        found = lt.tt_als(data, 2, sketch=sketch, n_samples=40, start=start)
        assert distance(found, exact) < 1e-6


def test_sampling_leaves_a_random_start_behind_at_high_order():
    array = noisy((7,) * 6, 3)
    assert lt.tt_als(array, sketch="leverage", start=train(array.shape, 3)).error < 0.105


@pytest.mark.parametrize("kind", [np.asarray, lt.SparseTensor.from_dense])
def test_sampling_finds_small_blocks_that_uniform_fibres_would_miss(kind):
    array = np.zeros((24,) * 4)
    array[:2, :2, :2, :2], array[-2:, -2:, -2:, -2:] = 1, 5
    assert distance(lt.tt_als(kind(array), 2, sketch="leverage"), array) < 1e-7


def test_a_large_array_is_judged_on_a_probe_unless_a_few_entries_carry_it(monkeypatch):
    monkeypatch.setattr(sampled, "_READ_WHOLE", 1000)
    array = noisy((14,) * 4, 3).astype(np.float32)
    one, two = (lt.tt_als(array, 3, sketch="leverage", n_jobs=n) for n in (1, 2))
    assert all(map(np.array_equal, one.cores, two.cores))
    assert 1e-5 < abs(one.error / distance(one, array) - 1) < 0.05
    array[3, 3, 3, :2] = 100 * array.max()
    array[4:] = 0
    array[:3] = 0
    array[3, 4:] = 0
    found = lt.tt_als(array, 3, sketch="leverage")
    assert found.error == pytest.approx(distance(found, array), rel=1e-5)
    array[5] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        lt.tt_als(array, 3, sketch="leverage")


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_entry_of_a_probed_array_is_refused_or_changes_nothing(bad, monkeypatch):
    monkeypatch.setattr(sampled, "_READ_WHOLE", 1000)
    array, outcomes = noisy((20,) * 4, 2), set()
    clean = lt.tt_als(array, 2, sketch="leverage")
    for cell in np.random.default_rng(1).integers(array.size, size=12):
        (spoilt := array.copy()).flat[cell] = bad
        try:
            found = lt.tt_als(spoilt, 2, sketch="leverage")
            outcomes.add(all(map(np.array_equal, found.cores, clean.cores)))
        except ValueError as error:
            outcomes.add("refused" if "NaN" in str(error) or "infinity" in str(error) else error)
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize("sketch", [None, *SKETCHES])
@pytest.mark.parametrize(
    "array", [np.zeros((3, 4, 2)), np.ones((4, 1, 5), np.uint8), np.arange(4), noisy((4, 5, 6), 4)]
)
def test_plain_tensors_and_excess_ranks_are_reproduced(array, sketch):
    assert np.allclose(lt.tt_als(array, 9, sketch=sketch).to_dense(), array)


@pytest.mark.parametrize("sketch", [None, "leverage"])
@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_scale_changes_no_relative_error(scale, sketch):
    array = noisy((5, 6, 7), 2)
    found = lt.tt_als(array * scale, 2, sketch=sketch, start=train(array.shape, 2))
    assert distance(found / scale, array) == pytest.approx(found.error)
    assert found.error < 0.105


@pytest.mark.parametrize("sketch", [None, "leverage"])
def test_a_vast_sparse_tensor_is_never_densified(sketch):
    tensor = lt.SparseTensor([[0, 1, 2, 3], [99_999] * 4], [1.0, 2.0], (100_000,) * 4)
    assert np.allclose(lt.tt_als(tensor, 2, sketch=sketch).at(tensor.indices), [1, 2])


@pytest.mark.parametrize(
    ("tensor", "options", "message"),
    [
        (np.ones((3, 3)), {}, "Give a rank"),
        (np.array([[1, np.nan]]), {"rank": 1}, "tt_complete"),
        (train((3, 3), 1), {"rank": 1}, "tensor_train"),
        (np.ones((3, 3)), {"start": train((3, 4), 1)}, "shape"),
        (np.ones((3, 3)), {"rank": 1, "sketch": "fft"}, "one of"),
        (np.ones((3, 3)), {"tol": 0.1, "sketch": "train"}, "rank alone"),
        (np.ones((3, 3)), {"rank": 1, "n_samples": 9}, "needs a sketch"),
        (np.ones((3, 3)), {"rank": 3, "sketch": "leverage", "n_samples": 2}, "from 6 up"),
        (lt.SparseTensor([[0, 0]], [1], (3, 3)), {"tol": 1e-9}, "no tol under"),
        (
            lt.SparseTensor([[0] * 4], [1], (999,) * 4),
            {"rank": 1, "sketch": "gaussian"},
            "more than",
        ),
    ],
)
def test_bad_input_is_refused(tensor, options, message):
    with pytest.raises(ValueError, match=message):
        lt.tt_als(tensor, **options)
