import runpy
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse, stats

import latent_tensor as lt
from latent_tensor import metrics
from latent_tensor.datasets import make_topics


def test_coherence_matches_a_count_of_documents():
    truth = make_topics(9000, 60, 3, length=10, word_concentration=0.3)
    present, expected = truth.counts.toarray() > 0, []
    for topic in truth.topics:
        pairs = [
            (present[:, a], present[:, b]) for a, b in combinations(np.argsort(-topic)[:10], 2)
        ]
        joint, apart = np.array([((a & b).mean(), a.mean() * b.mean()) for a, b in pairs]).T
        expected.append(np.mean(np.log(joint / apart) / -np.log(joint)))
    np.testing.assert_allclose(metrics.coherence(truth.topics, truth.counts), expected)


def test_a_top_word_absent_from_the_reference_scores_minus_one():
    assert metrics.coherence(np.array([[0.5, 0.5]]), np.array([[1, 0], [2, 0]])) == [-1]


def test_diversity_counts_distinct_top_words():
    assert metrics.diversity(np.array([[3, 2, 1, 0], [0, 3, 2, 1]]), 2) == 0.75


def test_matching_undoes_a_shuffle():
    topics = make_topics(1, 50, 4).topics
    order, distances = metrics.match_topics(topics, topics[[2, 0, 3, 1]])
    assert (order.tolist(), distances.max()) == ([1, 3, 0, 2], 0)


def test_tokens_are_split_by_a_fair_coin_whatever_the_batch():
    counts = sparse.csr_array(np.random.default_rng(0).integers(0, 6, (2000, 30)))
    shown, hidden = metrics.split_tokens(counts)
    assert not (shown + hidden != counts).nnz
    assert not (metrics.split_tokens(counts[5:9])[0] != shown[5:9]).nnz
    for n in (1, 2, 5):
        drawn = shown.toarray()[counts.toarray() == n].astype(int)
        expected = stats.binom.pmf(range(n + 1), n, 0.5)
        np.testing.assert_allclose(np.bincount(drawn) / len(drawn), expected, atol=0.02)


def test_uniform_topics_have_the_vocabulary_size_as_perplexity():
    halves = metrics.split_tokens(make_topics(50, 70, 3).counts)
    assert metrics.completion_perplexity(np.ones((3, 70)), *halves) == pytest.approx(70)


def test_scores_and_split_agree_with_the_reference_scorer(corpora):
    file = corpora.parents[1] / "yardstick" / "topics.py"
    if not file.exists():
        pytest.skip("there is no reference scorer beside the data")
    from benchmarks.corpora import counts, split

    reference, matrix = runpy.run_path(file), counts("kos")
    data = reference["split"](matrix)
    for ours, theirs in zip(split(matrix), (data.train, data.shown, data.hidden), strict=True):
        assert not (ours != theirs).nnz
    topics = lt.TopicModel(10).fit(data.train).components_
    perplexity = metrics.completion_perplexity(topics, data.shown, data.hidden)
    assert perplexity == pytest.approx(reference["perplexity"](topics, data), rel=1e-5)
    assert metrics.coherence(topics, data.train).mean() == pytest.approx(
        reference["coherence"](topics, data)
    )
    assert metrics.diversity(topics) == reference["diversity"](topics)
