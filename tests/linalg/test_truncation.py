import numpy as np
import pytest

from latent_tensor.kernels.cpu import Cpu
from latent_tensor.kernels.devices import open_cpu
from latent_tensor.linalg.slabs import times
from latent_tensor.linalg.truncation import choose_rank, truncate

SHAPES = [(40, 5000), (5000, 40), (260, 300), (30, 30)]


def with_singular_values(shape, values):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.standard_normal((n, len(values))))[0] for n in shape)
    return left * values @ right.T


def distance(matrix, cut):
    np.testing.assert_allclose(cut.basis.T @ cut.basis, np.eye(len(cut.weights)), atol=1e-13)
    return np.linalg.norm(matrix - cut.basis @ cut.core)


@pytest.mark.parametrize(
    ("rank", "allowed", "expected"),
    [
        (None, None, (4, 0)),
        (2, None, (2, 1)),
        (9, 0.0, (3, 0)),
        (None, 1.0, (2, 1)),
        (None, 0.99, (3, 0)),
        (None, 99.0, (1, 5)),
        (1, 1.0, (1, 5)),
    ],
)
def test_the_rule_keeps_the_fewest_that_discard_what_is_allowed(rank, allowed, expected):
    assert choose_rank(np.array([9.0, 4, 1, 0]), rank, allowed) == expected


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("smallest", [0.5, 1e-7, 1e-13])
def test_low_rank_data_come_back_to_rounding_error(shape, smallest):
    matrix = with_singular_values(shape, np.geomspace(1, smallest, 12))
    cut = truncate(matrix, rank=12, rng=np.random.default_rng(0))
    assert distance(matrix, cut) < 2e-14
    assert cut.discarded < 1e-27


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("tol", [1e-2, 1e-7, 1e-12])
def test_a_tolerance_is_met_at_the_rank_of_the_svd(shape, tol):
    values = np.geomspace(1, 1e-15, 29)
    matrix = with_singular_values(shape, values)
    cut = truncate(matrix, allowed=tol**2, rng=np.random.default_rng(0))
    assert len(cut.weights) == choose_rank(values**2, allowed=tol**2)[0]
    assert tol >= distance(matrix, cut) == pytest.approx(cut.discarded**0.5, rel=1e-2, abs=0)


@pytest.mark.parametrize("shape", [(70, 60, 80), (3, 400, 2), (200, 300, 3), (1, 5, 1)])
@pytest.mark.parametrize("mode", range(3))
def test_any_mode_discards_what_the_svd_does_on_any_number_of_threads(shape, mode):
    array = np.random.default_rng(0).standard_normal(shape).cumsum(mode)
    cuts = []
    for n_jobs in (1, 2):
        with open_cpu(n_jobs) as device:
            cuts.append(truncate(array, mode, rank=4, rng=np.random.default_rng(0), device=device))
    np.testing.assert_array_equal(cuts[0].core, cuts[1].core)
    matrix, core = (
        np.moveaxis(x, mode, 0).reshape(x.shape[mode], -1) for x in (array, cuts[0].core)
    )
    least = (np.linalg.svd(matrix, compute_uv=False)[4:] ** 2).sum()
    assert ((matrix - cuts[0].basis @ core) ** 2).sum() == pytest.approx(cuts[0].discarded)
    assert cuts[0].discarded == pytest.approx(least, rel=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_zeros_get_an_orthonormal_basis(shape):
    zeros, rng = np.zeros(shape), np.random.default_rng(0)
    assert distance(zeros, truncate(zeros, rank=3, rng=rng)) == 0
    assert len(truncate(zeros, allowed=0.0, rng=rng).weights) == 1


@pytest.mark.parametrize("shape", [(1, 37, 1001), (30, 35, 33), (3, 350, 32), (300, 30, 5)])
@pytest.mark.parametrize("n_rows", [1, 6, 41])
def test_products_of_slabs_match_einsum_whatever_the_tiles_leave_over(shape, n_rows):
    rng = np.random.default_rng(0)
    slabs, matrix = rng.standard_normal(shape), rng.standard_normal((shape[1], n_rows)).T
    expected = np.einsum("ri,aib->arb", matrix, slabs)
    np.testing.assert_allclose(times(matrix, slabs, Cpu()), expected, atol=1e-11)


@pytest.mark.parametrize("noise", [0, 1e-3, 1.0])
def test_a_near_start_ends_at_the_best_truncation(noise):
    rng = np.random.default_rng(0)
    left = rng.standard_normal((300, 5))
    matrix = left @ rng.standard_normal((5, 400)) + noise * rng.standard_normal((300, 400))
    start = np.linalg.qr(left + 0.01 * rng.standard_normal(left.shape))[0]
    cut, weights = truncate(matrix, rank=5, start=start, rng=rng), np.linalg.svd(matrix)[1] ** 2
    np.testing.assert_allclose(cut.weights, weights[:5], rtol=1e-6)
    left_out = np.square(matrix - cut.basis @ cut.core).sum()
    assert cut.discarded == pytest.approx(left_out, rel=1e-7, abs=1e-20)
    assert cut.discarded == pytest.approx(weights[5:].sum(), rel=1e-5, abs=1e-20)
