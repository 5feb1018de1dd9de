from itertools import combinations

import numpy as np
import pytest

import latent_tensor as lt
from latent_tensor.datasets import make_cp
from latent_tensor.decompose import (
    core_consistency,
    factor_match_score,
    kruskal_uniqueness,
    sweep_ranks,
)


def slow_consistency(array, cp):
    lengths = [np.linalg.norm(factor, axis=0) for factor in cp.factors]
    shares = np.cbrt(cp.weights * np.prod(lengths, axis=0))
    a, b, c = (f / n * shares for f, n in zip(cp.factors, lengths, strict=True))
    seen = ~np.isnan(array.ravel())
    core = np.linalg.lstsq(np.kron(np.kron(a, b), c)[seen], array.ravel()[seen])[0]
    core[:: cp.rank**2 + cp.rank + 1] -= 1
    return 100 * (1 - core @ core / cp.rank)


@pytest.mark.parametrize("share", [0, 0.7])
def test_core_consistency_is_that_of_the_least_squares_core(share):
    data = make_cp((7, 8, 9), 3, noise=1.0)
    array = np.where(np.random.default_rng(0).random((7, 8, 9)) < share, np.nan, data.tensor)
    expected = pytest.approx(slow_consistency(array, data.truth), abs=1e-5)
    seen = ~np.isnan(array)
    listed = lt.SparseTensor(np.argwhere(seen), array[seen], array.shape)
    assert core_consistency(array, data.truth) == expected
    assert core_consistency(lt.SparseTensor.from_dense(array), data.truth) == expected
    assert core_consistency(listed, data.truth, unlisted="missing") == expected
    tiny = lt.CP(data.truth.weights * 1e-150, data.truth.factors)
    assert core_consistency(array * 1e-150, tiny) == expected
    if not share:
        assert core_consistency(lt.tucker(array, 9), data.truth) == expected


def test_the_match_score_ignores_order_scaling_and_paired_signs():
    truth = make_cp((7, 8, 9), 3).truth
    a, b, c = (factor[:, ::-1] for factor in truth.factors)
    assert factor_match_score(truth, (truth.weights[::-1], [-2 * a, -b, c / 2])) == pytest.approx(1)
    doubled = lt.CP(2 * truth.weights, truth.factors)
    assert factor_match_score(truth, doubled) == pytest.approx(0.5)
    assert factor_match_score(truth, doubled, weights=False) == pytest.approx(1)
    assert factor_match_score(truth, make_cp((7, 8, 9), 4, random_state=1).truth) < 0.3
    with pytest.raises(ValueError, match="differ"):
        factor_match_score(truth, make_cp((7, 8), 3).truth)


def slow_k_rank(factor):
    def independent(k):
        subsets = combinations(factor.T, k)
        return all(np.linalg.matrix_rank(np.array(subset)) == k for subset in subsets)

    return sum(independent(k) for k in range(1, factor.shape[1] + 1))


@pytest.mark.parametrize("seed", range(15))
def test_small_k_ranks_are_exact(seed):
    rng = np.random.default_rng(seed)
    factors = [rng.integers(-1, 2, (size, 5)) for size in (3, 4, 7)]
    found, expected = kruskal_uniqueness(lt.CP(None, factors)), tuple(map(slow_k_rank, factors))
    assert found.lower == found.upper == expected
    assert found.holds == (sum(expected) >= 12 and 0 not in expected)


def test_uniqueness_is_left_open_where_proof_would_take_exponential_time():
    assert kruskal_uniqueness(make_cp((40, 40, 40), 55).truth).holds is None
    assert kruskal_uniqueness(make_cp((60, 60, 10), 55).truth).holds is True
    assert kruskal_uniqueness(make_cp((30, 30, 30), 55).truth).holds is False
    assert kruskal_uniqueness(make_cp((3, 3), 1).truth)
    assert not kruskal_uniqueness(make_cp((3, 3), 2).truth)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_the_sweep_suggests_the_planted_rank(noise):
    table = sweep_ranks(make_cp((12, 13, 14), 3, noise=noise).tensor, range(1, 5), n_seeds=2)
    assert list(table.index[table.suggested]) == [3]
    assert table.loc[3, "unique"]
