from itertools import permutations

import numpy as np
import pytest

import latent_tensor as lt
from latent_tensor.data.counts import as_counts
from latent_tensor.datasets import make_topics
from latent_tensor.kernels import device
from latent_tensor.kernels.cpu import Cpu
from latent_tensor.moments import WeightedDocuments, words


def count_tuples(counts, weights, order):
    """The distribution of `order` tokens at different positions, by listing them all."""
    result, total = np.zeros((counts.shape[1],) * order), 0
    for row, weight in zip(counts, weights, strict=True):
        tuples = list(permutations(np.repeat(np.arange(len(row)), row), order))
        total += weight * bool(tuples)
        for entry in tuples:
            result[entry] += weight / len(tuples)
    return result / total


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    return np.array([rng.multinomial(n, rng.dirichlet(np.ones(6))) for n in rng.integers(0, 9, 50)])


@pytest.mark.parametrize("alpha", [0, 1, 2.5])
@pytest.mark.parametrize("shard_size", [7, 1000])
def test_moments_equal_a_brute_force_count(counts, alpha, shard_size, monkeypatch):
    monkeypatch.setattr(device, "MAX_SHARD_DOCUMENTS", shard_size)
    moments = lt.WordMoments(counts, alpha)
    e1, e2, e3 = (count_tuples(counts, moments.document_weights, order) for order in (1, 2, 3))
    mixed = sum(np.einsum(f"{modes}->ijk", e2, e1) for modes in ("ij,k", "ik,j", "jk,i"))
    second = (alpha + 1) * e2 - alpha * np.outer(e1, e1)
    third = (alpha + 1) / 2 * ((alpha + 2) * e3 - alpha * mixed)
    third += alpha**2 * np.einsum("i,j,k", e1, e1, e1)

    np.testing.assert_allclose(moments.first, e1, rtol=1e-6)
    np.testing.assert_allclose(moments.second.to_coo().todense(), second, atol=2e-7)
    np.testing.assert_allclose(moments.third.to_coo().todense(), third, 2e-6, 2e-7)  # float32
    vectors = np.random.default_rng(1).standard_normal((6, 3))
    contracted = np.einsum("ijk,jn,kn->in", third, vectors, vectors)
    np.testing.assert_allclose(moments.third.along(vectors), contracted, atol=3e-6)


def test_materialised_moments_hold_only_words_that_meet():
    moments = lt.WordMoments(np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]]), 0)
    assert (moments.second.to_coo().nnz, moments.third.to_coo().nnz) == (12, 12)


def test_whitened_third_moment_is_the_same_formed_or_implicit(counts, monkeypatch):
    moments, vectors = lt.WordMoments(counts), np.random.default_rng(0).standard_normal((3, 4))
    whitening = lt.whiten(moments.second, 3)
    formed = moments.third(whitening).along(vectors)
    monkeypatch.setattr(words, "_MAX_DENSE_RANK", 0)
    np.testing.assert_allclose(moments.third(whitening).along(vectors), formed, atol=1e-4)


def test_misuse_is_refused(counts):
    with pytest.raises(ValueError, match=r"\(6, n\)"):
        lt.WordMoments(counts).second @ np.ones((5, 2))
    with pytest.raises(ValueError, match="cells"):
        lt.WordMoments(np.ones((2, 500))).third.to_coo()
    with pytest.raises(ValueError, match="concentration"):
        lt.WordMoments(counts, -1)


def test_only_bursts_and_copies_lose_weight():
    ordinary = make_topics(200, 300, 4).counts.toarray()
    burst = 60_000 * np.eye(1, 300)
    counts = as_counts(np.vstack([ordinary, burst, *[ordinary[:1]] * 9]))
    weights = WeightedDocuments(counts, Cpu()).weights
    np.testing.assert_array_equal(weights[1:200], 1)
    assert weights[200] * 60_000 < 1
    np.testing.assert_allclose(weights[[0, *range(201, 210)]], 0.1)
