import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import latent_tensor as lt
from latent_tensor.linalg import top_eigenpairs, whiten


def with_spectrum(values, size, seed=0):
    axes = np.linalg.qr(np.random.default_rng(seed).standard_normal((size, len(values))))[0]
    return axes * values @ axes.T


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array, aslinearoperator])
def test_ten_equal_eigenvalues_are_all_found(wrap):
    matrix = with_spectrum([3.0] * 10 + [*np.linspace(1, -1, 100)], 150)
    pairs = top_eigenpairs(wrap(matrix), 10, np.random.default_rng(0))
    np.testing.assert_allclose(pairs.spectrum[:10], 3)
    np.testing.assert_allclose(matrix @ pairs.vectors, 3 * pairs.vectors, atol=1e-7)
    np.testing.assert_allclose(pairs.vectors.T @ pairs.vectors, np.eye(10), atol=1e-10)


@pytest.mark.parametrize("size", [6, 200])
@pytest.mark.parametrize("magnitude", [1e-150, 1, 1e150])
@pytest.mark.parametrize("scaled", [False, True])
def test_whitening_gives_the_identity_and_undoes_itself(size, magnitude, scaled):
    rng = np.random.default_rng(1)
    components = rng.standard_normal((size, 5))
    matrix = magnitude * components @ components.T
    whitening = whiten(matrix, 5, rng, 0.5 + rng.random(size) if scaled else None)
    np.testing.assert_allclose(whitening.matrix.T @ matrix @ whitening.matrix, np.eye(5), atol=1e-9)
    np.testing.assert_allclose(
        whitening.undo(whitening.matrix.T @ components), components, atol=1e-9
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("values", "rank"), [([5, 2, 1], 3), ([5, -2], 1)])
def test_rank_stops_at_the_positive_eigenvalues(dtype, values, rank):
    assert whiten(with_spectrum(values, 100).astype(dtype), 6).rank == rank


@pytest.mark.parametrize(
    ("matrix", "rank", "message"),
    [
        (np.ones((3, 4)), 2, "square"),
        (np.eye(3), 4, "rank"),
        (np.zeros((50, 50)), 2, "No positive"),
        ([[2, 1], [0, 1]], 1, "not symmetric"),
        (aslinearoperator(np.full((50, 50), np.nan)), 2, "NaN"),
        (np.full((3, 3), np.nan), 2, "NaN"),
    ],
)
def test_bad_input_is_refused(matrix, rank, message):
    with pytest.raises(ValueError, match=message):
        whiten(matrix, rank)


def test_an_implicit_matrix_must_be_symmetric_too():
    x, noise = np.random.default_rng(0).standard_normal((2, 200, 4))
    crossed = lt.moments.cross_moment([x, x + noise])
    with pytest.raises(ValueError, match="not symmetric"):
        lt.whiten(crossed, 2)
    assert lt.whiten(lt.tensors.sym(crossed), 2).rank == 2
