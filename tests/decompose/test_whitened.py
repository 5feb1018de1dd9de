import numpy as np
import pytest

import latent_tensor as lt
from latent_tensor.moments import cross_moment
from tests.decompose.planted import Opaque, incoherent, true_error, with_noise, worst_cosine

SHARES = np.array([0.4, 0.3, 0.2, 0.1])
PAIRS = (0, 1), (0, 2), (1, 2)


def means(*sizes):
    rng = np.random.default_rng(0)
    return [1 + rng.standard_normal((size, len(SHARES))) for size in sizes]


@pytest.mark.parametrize("order", [3, 4])
@pytest.mark.parametrize("magnitude", [1e-150, 1, 1e150])
def test_a_second_moment_gives_back_shares_and_means(order, magnitude):
    mu = means(9)[0] * magnitude ** (1 / order)
    truth = lt.CP(SHARES * [1, (-1) ** (order + 1), 1, 1], [mu] * order)
    for tensor in Opaque(truth), truth.to_dense():
        found = lt.whitened_power_method(tensor, 6, mu * SHARES @ mu.T)
        np.testing.assert_allclose(found.weights, [*truth.weights, 0, 0], rtol=1e-7)
        signs = np.sign(found.factors[0][0, :4] / mu[0]) if order == 4 else 1
        np.testing.assert_allclose(found.factors[0][:, :4] * signs, mu, rtol=1e-6)
    assert found.error < 1e-8


@pytest.mark.parametrize("order", [3, 4])
def test_slices_whiten_nearly_parallel_components(order):
    truth = incoherent(18, 5, order=order, shared=5)
    for tensor in truth.to_dense(), Opaque(truth):
        found = lt.whitened_power_method(tensor, 6)
        np.testing.assert_allclose(np.sort(found.weights), np.sort([*truth.weights, 0]), rtol=1e-6)


def test_the_error_is_that_in_the_original_space():
    mu = means(9)[0]
    array = with_noise(lt.CP(SHARES, [mu] * 3), 0.01)
    for second in None, mu * SHARES @ mu.T:
        found = lt.whitened_power_method(array, 4, second)
        assert found.error == pytest.approx(true_error(array, found), rel=1e-6)
        assert worst_cosine(mu, found.factors[0]) > 0.99


@pytest.mark.parametrize("magnitude", [1e-50, 1, 1e50])
def test_pair_moments_give_back_each_views_means(magnitude):
    views = [view * magnitude for view in means(5, 30, 7)]
    pairs = [views[a] * SHARES @ views[b].T for a, b in PAIRS]
    found = lt.multiview_power_method(lt.CP(SHARES, views).to_dense(), 5, pairs)
    np.testing.assert_allclose(found.weights, [*SHARES, 0], rtol=1e-7)
    for view, factor in zip(views, found.factors, strict=True):
        np.testing.assert_allclose(factor[:, :4], view, rtol=1e-6)


@pytest.mark.parametrize("magnitude", [1e-150, 1, 1e150])
def test_slices_give_each_views_directions(magnitude):
    truth = lt.CP(SHARES * magnitude, means(5, 30, 7))
    found = lt.multiview_power_method(truth.to_dense(), 5)
    assert found.weights[4] == 0
    assert true_error(truth.to_dense(), found) < 1e-7


def test_sampled_views_give_the_mixture():
    rng, views = np.random.default_rng(1), means(6, 20, 8)
    hidden = rng.choice(4, 20_000, p=SHARES)
    data = [view.T[hidden] + 0.5 * rng.standard_normal((len(hidden), len(view))) for view in views]
    pairs = [cross_moment([data[a], data[b]]) for a, b in PAIRS]
    with_pairs, without = (
        lt.multiview_power_method(cross_moment(data), 4, given) for given in (pairs, None)
    )
    np.testing.assert_allclose(with_pairs.weights, SHARES, atol=0.02)
    for mode, view in enumerate(views):
        np.testing.assert_allclose(with_pairs.factors[mode], view, atol=0.15)
        assert worst_cosine(view, without.factors[mode]) > 0.995


@pytest.mark.parametrize("method", [lt.whitened_power_method, lt.multiview_power_method])
def test_zeros_give_zero_weights(method):
    assert method(np.zeros((3, 3, 3)), 2).weights.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        (lt.whitened_power_method, (np.ones((2, 2, 2)), 3), "use power_method"),
        (lt.whitened_power_method, (np.ones((2, 2, 2)), 1, np.eye(3)), "second must"),
        (lt.whitened_power_method, (np.arange(8).reshape(2, 2, 2), 1, np.eye(2)), "not symmetric"),
        (lt.multiview_power_method, (np.ones((2, 3, 4)), 3), "use cp"),
        (lt.multiview_power_method, (np.ones((2, 3)), 1), "Three views"),
        (lt.multiview_power_method, (np.ones((2, 3, 4)), 1, [np.ones((2, 3))] * 3), "pairs must"),
    ],
)
def test_bad_input_is_refused(method, arguments, message):
    with pytest.raises(ValueError, match=message):
        method(*arguments)
