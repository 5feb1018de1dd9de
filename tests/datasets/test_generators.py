import numpy as np

from latent_tensor.datasets import load_docstrings, make_topics


def test_planted_counts_follow_their_truth():
    truth = make_topics(30_000, 40, 3, length=50, shares=[6, 3, 1], word_concentration=0.5)
    np.testing.assert_array_equal(truth.counts.sum(axis=1), 50)
    np.testing.assert_allclose(truth.proportions.mean(axis=0), [0.6, 0.3, 0.1], atol=0.01)
    estimate = np.linalg.lstsq(truth.proportions, truth.counts.toarray() / 50)[0]
    np.testing.assert_allclose(estimate, truth.topics, atol=0.01)


def test_docstrings_are_prose_from_each_package():
    table = load_docstrings(["numpy"])
    assert table["package"].value_counts().min() > 200
    assert set(table["package"]) == {"stdlib", "numpy"}
