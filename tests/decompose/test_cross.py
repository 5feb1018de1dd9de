import numpy as np
import pytest

import latent_tensor as lt
from latent_tensor.decompose.trains.cross_function import BlackBox
from latent_tensor.tensors.networks.ranks import random_cores


def inverse(points):
    return 1 / (1 + points.sum(axis=1) / 7)


def noise(points):
    return np.sin(1e3 * (points @ np.sqrt(np.arange(2, 2 + points.shape[1]))) ** 2)


def quantised(function, order=16):
    return lambda points: function(points @ 0.5 ** np.arange(1, order + 1)), (2,) * order


def true_error(function, found):
    """On every cell, or on random ones where there are too many."""
    if found.size <= 2**18:
        points = np.indices(found.shape).reshape(found.order, -1).T
    else:
        points = np.random.default_rng(7).integers(0, found.shape, (3000, found.order))
    values = function(points)
    top = abs(values).max()
    return np.linalg.norm((found.at(points) - values) / top) / np.linalg.norm(values / top)


class Recorded:
    def __init__(self, function):
        self.function, self.batches = function, []

    def __call__(self, points):
        self.batches.append(points.copy())
        values = self.function(points)
        points[:] = -1  # the array is the function's own
        return values

    @property
    def points(self):
        return np.vstack(self.batches)


FUNCTIONS = {
    "smooth": (inverse, (8,) * 12),
    "order 120": (inverse, (3,) * 120),
    "huge": (lambda x: 1e150 * inverse(x), (8,) * 6),
    "tiny": (lambda x: 1e-150 * inverse(x), (8,) * 6),
    "uneven": (inverse, (1, 300, 1, 2, 40, 1)),
    "oscillating": (lambda x: np.cos(np.sqrt((x**2).sum(axis=1))), (16,) * 4),
    "peaked": (lambda x: (0.1 + ((x - 7.3) ** 2).sum(axis=1)) ** -2, (20,) * 4),
    "far modes": (lambda x: np.sin(x[:, 0] * x[:, -1] / 9) + x[:, 1:-1].sum(axis=1), (6,) * 9),
    "rare corner": (lambda x: x.max(axis=1), (8,) * 6),
    "chirp": quantised(lambda x: np.sin(300 * x**2)),
    "jump": quantised(lambda x: np.exp(x) * (x > 0.3137)),
    "cusp": quantised(lambda x: abs(x - 0.7123) ** 0.5),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_tolerance_is_met_and_the_estimate_is_near_the_truth(name):
    function, shape = FUNCTIONS[name]
    found = lt.tt_cross(function, shape, tol=1e-8)
    error = true_error(function, found)
    assert found.converged and error <= 1e-8
    assert error < 1e-12 or 1 / 3 < found.error / error < 3


@pytest.mark.parametrize(("shape", "rank"), [((12,) * 8, 6), ((3,) * 100, 3), ((7,) * 6, 30)])
def test_a_train_is_found_at_its_own_ranks(shape, rank):
    truth = lt.TensorTrain(random_cores(shape, rank, np.random.default_rng(0)))
    found = lt.tt_cross(truth.at, shape, tol=1e-10)
    assert found.rank == truth.rank and (found - truth).norm() < 1e-10 * truth.norm()


def test_a_sweep_reads_about_order_times_size_times_rank_squared():
    truth = lt.TensorTrain(random_cores((40,) * 10, 10, np.random.default_rng(0)))
    assert lt.tt_cross(truth.at, truth.shape).n_evaluations < 1.5 * 10 * 40 * 10**2


def test_the_estimate_sees_a_peak_that_uniform_points_miss():
    grid = np.arange(12) / 11
    bumps = np.exp(-12 * (grid[:, None] - np.linspace(0.4, 0.6, 6)) ** 2)
    truth = lt.CP(None, [bumps] * 30)
    diagonal = np.eye(6)[:, None] * bumps
    train = lt.TensorTrain([bumps[None], *[diagonal] * 28, bumps.T[:, :, None]])
    found = lt.tt_cross(truth.at, truth.shape, 3)
    assert max(found.rank) == 3
    assert found.error == pytest.approx((found - train).norm() / train.norm(), rel=0.3)


def test_points_come_in_batches_and_once_each():
    function = Recorded(FUNCTIONS["peaked"][0])
    found = lt.tt_cross(function, (20,) * 4)
    points = function.points
    assert len(np.unique(points, axis=0)) == len(points) == found.n_evaluations
    assert points.dtype == np.int64 and points.min() == 0 and points.max() == 19
    assert len(function.batches) < len(points) / 100 and f"={len(points)}" in repr(found)


def test_the_cache_keeps_its_values_as_it_grows():
    box, points = BlackBox(noise, 3), np.random.default_rng(0).integers(60, size=(200_000, 3))
    for part in (points[:50_000], points):
        np.testing.assert_allclose(box.at(part), noise(part), atol=1e-6)
    assert box.n_evaluations == len(np.unique(points @ [3600, 60, 1]))


@pytest.mark.parametrize("shape", [(6,) * 8, (2,) * 30, (40, 3, 90, 5)])
@pytest.mark.parametrize("budget", [410, 1000, 3333, 20_000])
def test_the_budget_is_never_passed_and_a_miss_is_told(shape, budget):
    function = Recorded(noise)
    with pytest.warns(UserWarning, match="max_evaluations"):
        found = lt.tt_cross(function, shape, max_evaluations=budget)
    assert len(function.points) <= budget and not found.converged and found.error > 0.3


def test_a_tolerance_under_the_noise_is_said_to_be_missed():
    with pytest.warns(UserWarning, match="noisy"):
        found = lt.tt_cross(lambda x: inverse(x) + 1e-6 * noise(x), (5,) * 9, 6, tol=1e-9)
    assert not found.converged and 1e-7 < found.error < 1e-4


@pytest.mark.parametrize("shape", [(1,), (9000,), (3, 4), (2, 1, 5), (1,) * 70, (2,) * 1100])
def test_any_shape_works(shape):
    found = lt.tt_cross(lambda x: 1 + (x[:, 0] > 0), shape)
    assert found.shape == shape and max(found.rank) == 1
    np.testing.assert_allclose(found.at([[0] * len(shape)]), 1)


def test_the_same_seed_gives_the_same_train_which_saves(tmp_path):
    first, second = (lt.tt_cross(inverse, (8,) * 6) for _ in range(2))
    first.save(tmp_path / "x.lt")
    loaded = lt.load(tmp_path / "x.lt")
    assert loaded.n_evaluations == second.n_evaluations > 0
    for a, b in zip(loaded.cores, second.cores, strict=True):
        np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize("seed", [3, 5, 7])
def test_one_sweep_resolves_a_peak_at_a_corner(seed):
    found = lt.tt_cross(lambda x: 1 / (1 + x.sum(axis=1)), (32,) * 20, tol=1e-8, random_state=seed)
    assert found.converged and found.n_evaluations < 257_280


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_named_by_its_index(bad):
    function = Recorded(lambda x: np.where((x == 8).all(axis=1), bad, 1.0))
    with pytest.raises(ValueError, match=rf"{bad} at the index \(8, 8, 8, 8, 8\)"):
        lt.tt_cross(function, (9,) * 5)


def test_zeros_at_the_first_points_give_no_zero_train():
    def block(points):
        return ((points >= 3) & (points < 5)).all(axis=1) * (1.0 + points[:, 0])

    assert true_error(block, lt.tt_cross(block, (8,) * 6)) < 1e-12
    with pytest.raises(ValueError, match=r"zero at all .* start="):
        lt.tt_cross(block, (8,) * 30, max_evaluations=10_000)
    found = lt.tt_cross(block, (8,) * 30, start=[3] * 30)
    assert found.norm() == pytest.approx((2**29 * (16 + 25)) ** 0.5)
    assert lt.tt_cross(lambda x: 0 * x[:, 0], (4, 5)).norm() == 0  # every cell was read


def test_every_spike_that_is_given_is_kept():
    spikes = np.random.default_rng(0).integers(9, size=(12, 10))
    truth = lt.SparseTensor(spikes, np.arange(1, 13), (9,) * 10)
    found = lt.tt_cross(truth.at, truth.shape, start=spikes)
    np.testing.assert_allclose(found.at(spikes), np.arange(1, 13))
    assert found.norm() == pytest.approx(truth.norm())


@pytest.mark.parametrize(
    ("function", "options", "cause"),
    [
        (lambda x: x.sum(), {}, r"must return \d+ values; it returned shape \(\)"),
        (lambda x: x.sum(axis=0), {}, r"returned shape \(6,\)"),
        (lambda x: None, {}, "returned None"),
        (lambda x: 1j * x[:, 0], {}, "real numbers"),
        (np.ones(3), {}, "needs a function"),
        (inverse, {"max_evaluations": 50}, "max_evaluations of 224"),
        (inverse, {"tol": -1}, "tol must"),
        (inverse, {"start": [8] * 6}, "outside the shape"),
    ],
)
def test_bad_input_is_named(function, options, cause):
    with pytest.raises(ValueError, match=cause):
        lt.tt_cross(function, (8,) * 6, **options)
