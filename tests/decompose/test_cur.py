import numpy as np
import pytest
from scipy import sparse

import latent_tensor as lt

HILBERT = 1 / (1 + np.add.outer(np.arange(90), np.arange(70)))


def error(matrix, found):
    return np.linalg.norm(found.C @ found.U @ found.R - matrix) / np.linalg.norm(matrix)


@pytest.mark.parametrize("scale", [1, 1e150, 1e-150])
def test_a_low_rank_matrix_is_rebuilt_from_its_own_rows_and_columns(scale):
    rng = np.random.default_rng(0)
    matrix = scale * rng.standard_normal((40, 4)) @ rng.standard_normal((4, 25))
    found = lt.cur(matrix, tol=1e-12)
    assert found.rank == (4, 4) and found.converged
    np.testing.assert_allclose(found.C, matrix[:, found.columns], rtol=1e-15)
    np.testing.assert_allclose(found.R, matrix[found.rows], rtol=1e-15)
    np.testing.assert_allclose(found.to_dense() / scale, matrix / scale, atol=1e-11)


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array])
def test_the_error_is_true_and_near_that_of_the_singular_vectors(held):
    found, values = lt.cur(held(HILBERT), 5), np.linalg.svd(HILBERT, compute_uv=False)
    assert found.error == pytest.approx(error(HILBERT, found), rel=1e-5)
    assert found.error < 4 * np.linalg.norm(values[5:]) / np.linalg.norm(values)
    best = np.linalg.pinv(found.C) @ HILBERT @ np.linalg.pinv(found.R)
    np.testing.assert_allclose(found.U, best, rtol=1e-6)


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("tol", [1e-2, 1e-6, 1e-14])
def test_a_tolerance_is_met_or_said_not_to_be(held, tol):
    found = lt.cur(held(HILBERT), tol=tol)
    assert found.converged == (error(HILBERT, found) <= tol) == (tol > 1e-8)


def test_zeros_and_too_high_a_rank_give_a_valid_result():
    assert not lt.cur(np.zeros((4, 3)), 2).to_dense().any()
    np.testing.assert_allclose(lt.cur(np.ones((4, 3)), 9).to_dense(), 1)


def test_a_file_keeps_the_rows_and_columns(tmp_path):
    (found := lt.cur(HILBERT, 3)).save(tmp_path / "x.lt")
    loaded = lt.load(tmp_path / "x.lt")
    assert (loaded.rows == found.rows).all() and (loaded.columns == found.columns).all()


@pytest.mark.parametrize(("bad", "cause"), [(np.ones((2, 2, 2)), "matrix"), ([[np.nan, 1]], "NaN")])
def test_what_is_no_whole_matrix_is_refused(bad, cause):
    with pytest.raises(ValueError, match=cause):
        lt.cur(bad, 1)
