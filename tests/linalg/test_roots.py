import numpy as np
import pytest

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.linalg.roots import root
from latent_tensor.linalg.slabs import gram


@pytest.mark.parametrize("shape", [(13, 2601), (64, 512), (50, 6000), (130, 257)])
def test_the_gram_matrix_of_long_rows_matches_numpy(shape):
    rows = np.random.default_rng(0).standard_normal(shape)
    np.testing.assert_allclose(gram(rows[None], Cpu()), rows @ rows.T, atol=1e-10)


@pytest.mark.parametrize("least", [1, 1e-3, 1e-7, 1e-12, 0])
def test_a_root_measures_even_the_directions_that_nearly_cancel(least):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.standard_normal((n, 20)))[0] for n in (2000, 20))
    values = np.repeat([1, least], 10)
    factor = root(left * values @ right.T, 1e-8, Cpu())
    assert len(factor) == (20 if least else 10)
    lengths = np.linalg.norm(factor @ right, axis=0)
    np.testing.assert_allclose(lengths, values, rtol=1e-8, atol=1e-14)
