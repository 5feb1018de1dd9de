import numpy as np
import pytest

from latent_tensor.datasets import make_cp


def test_noise_and_cosines_are_exactly_those_asked_for():
    planted = make_cp((7, 8, 9), 4, noise=0.01, cosine=0.8)
    truth = planted.truth
    assert np.linalg.norm(planted.tensor - truth.to_dense()) / truth.norm() == pytest.approx(0.01)
    for factor in truth.factors:
        np.testing.assert_allclose(factor.T @ factor, 0.8 + 0.2 * np.eye(4))


def test_columns_that_cannot_share_a_cosine_are_refused():
    with pytest.raises(ValueError, match="no shorter than the rank"):
        make_cp((3, 8, 9), 4, cosine=0.5)
