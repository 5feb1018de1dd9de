import numpy as np
import pytest
from scipy import stats

from latent_tensor.sketching.leverage import RowSampler, sample_khatri_rao
from latent_tensor.tensors import khatri_rao


def skewed_factors(shape, rank):
    rng = np.random.default_rng(0)
    return [rng.normal(size=(size, rank)) * rng.uniform(0.3, 3, (size, 1)) + 1 for size in shape]


def assert_drawn_by(drawn, probabilities):
    counts, expected = np.bincount(drawn, minlength=len(probabilities)), probabilities * len(drawn)
    assert not counts[probabilities < 1e-15].any()
    common = expected > 5
    statistic = ((counts - expected)[common] ** 2 / expected[common]).sum()
    assert stats.chi2.sf(statistic, common.sum()) > 1e-4


@pytest.mark.parametrize("degenerate", [False, True])
@pytest.mark.parametrize("shape", [(12,), (6, 7), (2, 1, 9), (3, 4, 2, 3)], ids=len)
def test_rows_come_by_the_leverage_scores_of_the_whole_product(shape, degenerate):
    factors = skewed_factors(shape, 4)
    if degenerate:
        factors = [factor[:, [0, 0, 1, 2]] for factor in factors]
        factors[0][:, 3] = factors[-1][0] = 0
    product = khatri_rao(factors)
    scores = np.diag(product @ np.linalg.pinv(product, 1e-10))
    sample = sample_khatri_rao(factors, 30_000)
    drawn = np.ravel_multi_index(sample.indices.T, shape)
    assert np.allclose(sample.rows, product[drawn])
    assert np.allclose(sample.probabilities, scores[drawn] / scores.sum())
    assert_drawn_by(drawn, scores / scores.sum())


def test_each_vector_draws_by_its_own_squared_products():
    (matrix,) = skewed_factors((15,), 3)
    vectors = np.array([[1.0, -2, 0], [0, 1e-9, 3e-9]])
    drawn = RowSampler(matrix).draw(np.tile(vectors, (10_000, 1)), np.random.default_rng(0))
    for j, squares in enumerate((vectors @ matrix.T) ** 2):
        assert_drawn_by(drawn[j::2], squares / squares.sum())


def test_a_weighted_sample_keeps_the_geometry_of_a_product_too_large_to_form():
    factors = skewed_factors((500,) * 8, 5)
    sample = sample_khatri_rao(factors, 4000)
    gram = np.prod([factor.T @ factor for factor in factors], axis=0)
    ratios = np.linalg.eigvals(np.linalg.solve(gram, sample.rows.T * sample.weights @ sample.rows))
    assert np.allclose(ratios, 1, atol=0.12)


def test_the_lengths_of_columns_do_not_matter():
    first, second = skewed_factors((6, 7), 3)
    scaled = sample_khatri_rao([first * [2.0**600, 1, 2.0**-600], second], 50)
    assert np.array_equal(scaled.indices, sample_khatri_rao([first, second], 50).indices)


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ([], "matrices"),
        ([np.ones((2, 2)), np.ones((2, 3))], "matrices"),
        ([np.full((2, 2), np.nan)], "NaN"),
        ([np.zeros((2, 2)), np.ones((2, 2))], "is zero"),
    ],
)
def test_factors_without_scores_are_refused(factors, message):
    with pytest.raises(ValueError, match=message):
        sample_khatri_rao(factors, 5)
