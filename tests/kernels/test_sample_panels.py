import numpy as np
import pytest

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.models.panels import Panels
from latent_tensor.moments import cumulant, moment
from latent_tensor.moments.forming import form_pairs


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (512, 32), (1100, 37), (9000, 131), (20, 600)])
def test_means_and_pairs_match_numpy(shape, dtype):
    data = (np.random.default_rng(0).exponential(size=shape) + 1e4).astype(dtype)
    data[:, -1] = 0.1
    exact, found = data.astype(float), cumulant(data, 2, n_jobs=3)
    expected = np.atleast_2d(np.cov(exact.T, bias=True))
    np.testing.assert_allclose(found.means[0], exact.mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(found.to_dense(), expected, atol=1e-10)
    np.testing.assert_allclose(moment(data, 2).to_dense(), exact.T @ exact / len(data), rtol=1e-12)
    quick = form_pairs(found.samples, found.means[0], np.float32)
    np.testing.assert_allclose(quick, expected, atol=1e-6)
    np.testing.assert_array_equal(found.to_dense(), cumulant(data, 2, n_jobs=1).to_dense())
    assert not found.to_dense()[-1].any()


def test_picked_samples_keep_their_values_and_lengths():
    rng = np.random.default_rng(0)
    data, picked = rng.standard_normal((1500, 5)), rng.permutation(1500)[:600]
    some = Panels.of(data, np.zeros(5), np.eye(5), Cpu()).take(picked)
    np.testing.assert_allclose(some.sources(np.eye(5)), data[picked].T, rtol=1e-6)
    np.testing.assert_allclose(some.squares, (data[picked] ** 2).sum(axis=1), rtol=1e-5)
    assert np.count_nonzero(some.array) == 600 * 5
