import re
from pathlib import Path

import numpy as np
import pytest

import latent_tensor as lt

sketch_of = lt.TensorSketch.from_tensor


def orthogonal(order, size=12):
    vectors = np.linalg.qr(np.random.default_rng(0).standard_normal((size, 3)))[0]
    return lt.CP(np.array([3.0, 2.0, 1.5]), [vectors] * order)


def distance(found, array):
    return np.linalg.norm(found.to_dense() - array) / np.linalg.norm(array)


@pytest.mark.parametrize("order", [3, 4])
def test_the_power_method_recovers_an_exact_tensor_from_its_sketch(order):
    truth = orthogonal(order)
    found = lt.power_method(sketch_of(truth, 256, n_jobs=1), 3, n_jobs=1)
    assert np.allclose(found.weights, truth.weights, atol=1e-4)
    assert distance(found, truth.to_dense()) < 1e-4


def test_cp_nears_the_exact_fit_as_the_sketch_lengthens_and_states_its_error():
    array = lt.datasets.make_cp((20, 25, 30), 3, noise=0.2).tensor
    best, gaps = lt.cp(array, 3).to_dense(), []
    for length in (256, 1024, 4096):
        sketch = sketch_of(array, length, n_jobs=1)
        found = lt.cp(sketch, 3, n_jobs=1)
        assert found.error == pytest.approx(distance(found, array), rel=0.1)
        gaps.append(distance(found, best))
    assert gaps[0] < 0.1 and gaps[1] < 0.7 * gaps[0] and gaps[2] < 0.7 * gaps[1]


def test_a_rank_too_high_for_a_spiky_tensor_gives_no_huge_components_that_cancel():
    factors = np.random.default_rng(0).standard_normal((3, 15, 3)) ** 5
    truth = lt.CP(None, list(factors / np.linalg.norm(factors, axis=1, keepdims=True)))
    found = lt.cp(sketch_of(truth, 1024, n_jobs=1), 5, max_iter=60, n_jobs=1)
    assert distance(found, truth.to_dense()) < 0.3


def test_a_nonnegative_fit_stays_so_and_becomes_exact():
    truth = lt.CP(None, list(np.random.default_rng(0).random((3, 12, 2)) ** 2))
    sketch = sketch_of(truth, 256, n_jobs=1)
    found = lt.cp(sketch, 2, nonnegative=True, n_jobs=1)
    assert min(factor.min() for factor in found.factors) >= 0
    assert distance(found, truth.to_dense()) < 1e-4


def test_a_zero_sketch_has_zero_weights():
    sketch = sketch_of(np.zeros((4, 4, 4)), 16)
    assert not lt.cp(sketch, 2).weights.any() and not lt.power_method(sketch, 2).weights.any()


def test_the_power_method_refuses_the_sketch_of_an_asymmetric_tensor():
    with pytest.raises(ValueError, match="symmetric"):
        lt.power_method(sketch_of(np.arange(27.0).reshape(3, 3, 3)), 1)


@pytest.mark.parametrize("length", [2, 512])  # by FFT, and multiplied out
def test_the_topic_moment_has_the_sketch_of_its_whitened_array(length):
    moments = lt.WordMoments(lt.datasets.make_topics(300, 40, 5).counts)
    whitening = lt.whiten(moments.second, 5)
    expected = sketch_of(moments.third(whitening).array, length)
    assert (moments.third.sketch(whitening, length) - expected).norm() < 1e-4 * expected.norm()


def test_topics_are_recovered_from_the_sketch_of_their_moment():
    truth = lt.datasets.make_topics(10_000, n_words=200, n_topics=5)
    moments = lt.WordMoments(truth.counts)
    whitening = lt.whiten(moments.second, 5)
    found = lt.power_method(moments.third.sketch(whitening), 5)
    topics = whitening.undo(found.factors[0] * found.weights).T
    assert lt.metrics.match_topics(truth.topics, topics)[1].max() < 0.05


def test_the_manual_runs_as_written(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/sketching.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names := {})
    assert np.allclose(names["coefficients"], np.arange(10))


def test_a_sketch_too_short_for_the_rank_says_so():
    sketch = lt.TensorSketch.from_tensor(lt.datasets.make_cp((20, 20, 20), 5).tensor, length=16)
    with pytest.warns(UserWarning, match="too short for rank 5.*2,000 or more"):
        lt.cp(sketch, 5, max_iter=5)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_a_symmetric_sketch_may_have_any_scale(scale):
    array = lt.CP([scale], [np.arange(1, 9) / 8] * 3).to_dense()
    found = lt.power_method(lt.TensorSketch.from_tensor(array), 1)
    np.testing.assert_allclose(found.to_dense() / scale, array / scale, atol=1e-5)


def test_tucker_claims_no_error_for_a_sketch():
    assert np.isnan(lt.tucker(lt.TensorSketch.from_tensor(np.ones((6, 6, 6))), 6).error)
