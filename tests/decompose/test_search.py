import numpy as np
import pytest

import latent_tensor as lt
from latent_tensor.datasets import make_network
from latent_tensor.decompose.networks import search

TRIANGLE = {(0, 1): 2, (1, 2): 3, (0, 2): 2, (2, 3): 2}


@pytest.fixture(autouse=True)
def one_climb(monkeypatch, request):
    """Further climbs only improve a result, and would take most of these tests' time."""
    if "planted" not in request.node.name:
        monkeypatch.setattr(search, "_RETRY_WORK", 0)
        monkeypatch.setattr(search, "_RETRY_SHARE", 0)


def error_of(found, array):
    return np.sqrt(np.nansum((array - found.to_dense()) ** 2) / np.nansum(array**2))


def noisy(array, noise):
    return array + noise * array.std() * np.random.default_rng(1).standard_normal(array.shape)


def with_gaps(array, share):
    return np.where(np.random.default_rng(2).random(array.shape) < share, np.nan, array)


@pytest.mark.parametrize(
    ("edges", "n_parameters"),
    [
        ({(0, 1): 2, (1, 2): 3, (2, 3): 6, (3, 4): 5}, 427),
        ({(0, 1): 2, (1, 2): 3, (2, 3): 4, (3, 4): 5, (0, 4): 5}, 511),
        ({(0, 1): 5, (1, 2): 2, (2, 3): 5, (1, 4): 2, (2, 4): 2}, 378),
        ({(m, 5): rank for m, rank in enumerate([2, 3, 4, 3, 2])}, 242),
    ],
)
def test_planted_structures_are_found_with_their_modes_shuffled(edges, n_parameters):
    array = make_network((7,) * 5, edges).to_dense().transpose(3, 0, 4, 2, 1)
    found = lt.search_structure(array, tol=1e-6)
    assert found.n_parameters == n_parameters and found.converged
    assert error_of(found, array) <= 1e-6
    assert found.error == pytest.approx(error_of(found, array), abs=1e-12)


def test_a_budget_is_kept_and_the_frontier_falls():
    array = make_network((6,) * 4, TRIANGLE).to_dense()
    found = lt.search_structure(array, max_parameters=100)
    counts, errors = np.array(found.frontier).T
    assert found.n_parameters <= 100 and counts[0] == 24 and counts[-1] <= 100
    assert (np.diff(counts) > 0).all() and (np.diff(errors) <= 0).all()
    assert found.error == pytest.approx(error_of(found, array))
    train = lt.tensor_train(array, 2)
    assert train.n_parameters <= 100 and found.error < 0.9 * train.error
    assert not lt.search_structure(array, 1e-6, 100).converged


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_budget_that_just_holds_a_planted_core_finds_it(noise):
    rng = np.random.default_rng(0)
    array = noisy(lt.CP(None, [rng.normal(size=(n, 2)) for n in (5, 6, 7)]).to_dense(), noise)
    found = lt.search_structure(array, max_parameters=44)
    assert error_of(found, array) < noise + 1e-12 and found.frontier[-1] == (44, found.error)


def test_a_budget_that_holds_the_array_leaves_no_error():
    array = np.random.default_rng(0).standard_normal((20, 20))
    assert error_of(lt.search_structure(array, max_parameters=400), array) < 1e-12


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_a_format_at_any_scale_is_read_as_its_array(scale):
    tensor = lt.CP([scale], [np.arange(1.0, 4)[:, None]] * 3)
    for found in lt.search_structure(tensor, tol=1e200), lt.tensor_ring(tensor, 1):
        np.testing.assert_allclose(found.to_dense(), tensor.to_dense())


def test_a_tolerance_above_the_noise_finds_the_structure_and_one_below_is_still_met():
    array = noisy(make_network((6,) * 4, TRIANGLE).to_dense(), 0.02)
    assert lt.search_structure(array, tol=0.021).edges == dict(sorted(TRIANGLE.items()))
    assert error_of(lt.search_structure(array, tol=0.002), array) <= 0.002


def test_long_modes_are_split_off_within_a_small_budget():
    planted = make_network((40, 40, 40), {(m, 3): 4 for m in range(3)})
    found = lt.search_structure(planted.to_dense(), max_parameters=planted.n_parameters + 120)
    assert found.error < 1e-8 and len(found.cores) == 4


@pytest.mark.parametrize(("noise", "bound"), [(0, 1e-6), (0.1, 0.06)])
def test_completion_needs_no_limit_and_predicts_unseen_entries(noise, bound):
    array = make_network((8,) * 4, TRIANGLE).to_dense()
    observed = with_gaps(noisy(array, noise), 0.6)
    found = lt.search_structure(observed)
    assert error_of(found, array) < bound
    assert found.error == pytest.approx(error_of(found, observed), abs=1e-9)


def test_heats_judged_on_entries_set_aside_find_the_structure(monkeypatch):
    monkeypatch.setattr(search, "_HEATS_FROM", 100)
    monkeypatch.setattr(search, "_MANY", 1000)
    array = make_network((8,) * 4, TRIANGLE).to_dense()
    observed = with_gaps(noisy(array, 0.1), 0.5)
    found = lt.search_structure(observed, max_parameters=400)
    assert found.edges == dict(sorted(TRIANGLE.items())) and error_of(found, array) < 0.05
    assert found.error == pytest.approx(error_of(found, observed))


def test_a_vast_tensor_is_completed_from_a_list_of_entries():
    rng = np.random.default_rng(0)
    truth = lt.CP(None, [rng.uniform(0.5, 1.5, (10, 2)) for _ in range(12)])
    seen, unseen = rng.integers(10, size=(2, 3000, 12))
    observed = lt.SparseTensor(seen, truth.at(seen), truth.shape)
    found = lt.search_structure(observed, tol=1e-3, unlisted="missing")
    assert np.linalg.norm(found.at(unseen) - truth.at(unseen)) < 0.01 * np.linalg.norm(
        truth.at(unseen)
    )


def test_a_robust_loss_ignores_the_outliers_that_mislead_squares():
    def pseudo_huber(predicted, observed):
        root = np.hypot(predicted - observed, 0.1)
        return (root - 0.1).sum(), (predicted - observed) / root

    planted = make_network((8,) * 3, {(0, 1): 2, (1, 2): 2})
    array = planted.to_dense()
    spoilt = array + 30 * (np.random.default_rng(0).random(array.shape) < 0.03)
    robust = lt.search_structure(spoilt, None, planted.n_parameters, loss=pseudo_huber)
    assert error_of(robust, array) < 0.02
    assert error_of(lt.search_structure(spoilt, None, planted.n_parameters), array) > 0.5


def test_a_loss_may_overflow_on_the_way_as_poisson_deviance_does():
    def deviance(predicted, counts):
        rates = np.exp(predicted)
        return (rates - counts - counts * (predicted - np.log(counts))).sum(), rates - counts

    logs = 6 + 0.3 * make_network((6,) * 3, {}).to_dense()
    counts = np.random.default_rng(0).poisson(np.exp(logs))
    assert error_of(lt.search_structure(counts, None, 50, loss=deviance), logs) < 0.01


def test_completion_does_not_fit_the_noise_that_another_loss_could_separate():
    def logistic(predicted, observed):
        loss = np.logaddexp(0, predicted) - observed * predicted
        return loss.sum(), (1 + np.tanh(predicted / 2)) / 2 - observed

    logits = make_network((8,) * 3, {(0, 1): 2}).to_dense()
    logits *= 3 / logits.std()
    drawn = np.random.default_rng(0).logistic(size=logits.shape) < logits
    assert error_of(lt.search_structure(with_gaps(drawn, 0.2), loss=logistic), logits) < 1


def test_a_loss_may_ignore_the_data_as_a_classifier_does():
    rng = np.random.default_rng(0)
    weights, inputs = make_network((4,) * 3, {(0, 2): 2}).to_dense(), rng.normal(size=(900, 64))
    signed = inputs * np.sign(inputs @ weights.ravel())[:, None]

    def logistic(predicted, _):
        margins = signed[:600] @ predicted.ravel()
        slopes = (np.tanh(margins / 2) - 1) / 2
        return np.logaddexp(0, -margins).sum(), (slopes @ signed[:600]).reshape(predicted.shape)

    found = lt.search_structure(np.zeros((4,) * 3), None, 20, loss=logistic)
    assert found.edges == {(0, 2): 2}
    assert (signed[600:] @ found.to_dense().ravel() > 0).mean() > 0.95


@pytest.mark.parametrize("shape", [(5,), (1, 1), (4, 6), (3, 1, 4), (2, 3, 2, 1, 2, 2)])
@pytest.mark.parametrize("scale", [0, 1e-150, 1e150])
def test_any_shape_and_scale_meets_the_tolerance(shape, scale):
    array = np.random.default_rng(0).standard_normal(shape)
    found = lt.search_structure(array * scale, tol=1e-9)
    np.testing.assert_allclose(found.to_dense(), array * scale, atol=1e-8 * scale)
    assert found.n_parameters <= max(array.size, sum(shape))


def test_threads_do_not_change_the_result():
    observed = with_gaps(make_network((20,) * 4, TRIANGLE).to_dense(), 0.8)
    one, two = (lt.search_structure(observed, None, 200, n_jobs=n) for n in (1, 2))
    np.testing.assert_array_equal(one.to_dense(), two.to_dense())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "tol or max_parameters"),
        ({"max_parameters": 3}, "max_parameters"),
        ({"tol": 0.1, "loss": lambda predicted, observed: 1.0}, "gradient"),
        ({"tol": 0.1, "loss": lambda predicted, observed: (np.nan, predicted)}, "from 0 up"),
    ],
)
def test_bad_options_name_their_fault(options, message):
    with pytest.raises(ValueError, match=message):
        lt.search_structure(np.ones((2, 3)), **options)
