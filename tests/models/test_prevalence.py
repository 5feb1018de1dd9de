from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import latent_tensor as lt
from latent_tensor.metrics.matching import match_topics
from latent_tensor.models.topics.intervals import cell_means
from latent_tensor.models.topics.prevalence import topic_prevalence, topic_scores

N_TOPICS = 6


def plant(seed, n_groups, n_authors, length, posts=None):
    """A fitted model, its counts, their groups and authors, and the true shares and topics."""
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(300, 0.05), N_TOPICS)
    truth = rng.dirichlet(np.full(N_TOPICS, 4.0), n_groups)
    groups = np.repeat(np.arange(n_groups), n_authors)
    authors, means = np.arange(len(groups)), truth[groups]
    if posts:
        authors = np.repeat(authors, rng.geometric(1 / posts, len(authors)))
        means = rng.gamma(5 * means)[authors] + 1e-9
        means /= means.sum(axis=1, keepdims=True)
    proportions = rng.gamma(means) + 1e-300
    proportions /= proportions.sum(axis=1, keepdims=True)
    counts = sparse.csr_array(rng.multinomial(length, proportions @ topics))
    model = lt.TopicModel(N_TOPICS).fit(counts)
    order = match_topics(model.components_, topics)[0]
    return model, counts, groups[authors], authors, truth[:, order].ravel(), topics[order]


def stand_in(topics, shares, transform=None):
    return SimpleNamespace(components_=topics, shares_=shares, n_jobs=1, transform=transform)


def coverage(table, truth):
    return np.mean((table["low"] <= truth) & (truth <= table["high"]))


@pytest.fixture(scope="module")
def posts(themed_texts):
    texts, themes = themed_texts
    dates = pd.date_range("2024-01-01", periods=300).strftime("%d/%m/%Y")
    table = pd.DataFrame({"text": texts, "Theme": np.array(list("abc"))[themes], "date": dates})
    return lt.TopicModel(3).fit(table), table


@pytest.mark.parametrize("length", [6, 100])
def test_intervals_cover_the_planted_shares_at_their_level(length):
    model, counts, groups, _, truth, _ = plant(0, 150, 60, length)
    assert 0.93 < coverage(topic_prevalence(model, counts, by=groups), truth) < 0.97
    assert 0.75 < coverage(topic_prevalence(model, counts, by=groups, level=0.8), truth) < 0.85


def test_large_groups_of_short_documents_are_missed_only_through_error_in_the_topics():
    found = []
    for seed in range(4):
        model, counts, groups, _, truth, topics = plant(seed, 10, 1500, 6)
        planted = topic_scores(stand_in(topics, model.shares_), counts)
        fitted = topic_scores(model, counts)
        for scores in planted, fitted, model.transform(counts):
            _, low, high = cell_means(scores, groups, None, 0.95)
            found.append(coverage({"low": low.ravel(), "high": high.ravel()}, truth))
    of_planted, of_fitted, of_posteriors = np.reshape(found, (-1, 3)).mean(axis=0)
    assert 0.92 < of_planted < 0.98 and of_fitted > 0.85 and of_posteriors < 0.7


def test_intervals_cover_with_authors_as_clusters_and_fail_without():
    model, counts, groups, authors, truth, _ = plant(0, 100, 20, 20, posts=12)
    assert (
        0.92 < coverage(topic_prevalence(model, counts, by=groups, cluster=authors), truth) < 0.98
    )
    assert coverage(topic_prevalence(model, counts, by=groups), truth) < 0.75


def test_the_expected_score_of_one_token_is_the_documents_proportions():
    rng = np.random.default_rng(0)
    topics, shares, proportions = rng.dirichlet(np.ones(30), 4), *rng.dirichlet(np.ones(4), 2)
    scores = topic_scores(
        stand_in(topics, shares), sparse.eye_array(30, format="csr", dtype=np.float32)
    )
    assert np.allclose(proportions @ topics @ scores, proportions, atol=1e-4)


def test_topics_that_are_all_but_copies_are_divided_as_the_posterior_divides_them():
    topics = np.array([[0.5, 0.5, 0, 0], [0.501, 0.499, 0, 0], [0, 0, 0.5, 0.5]])
    model = stand_in(topics, np.full(3, 1 / 3), lambda counts: [[0.4, 0.2, 0.4]])
    scores = topic_scores(model, sparse.csr_array([[7, 1, 1, 1]], dtype=np.float32))
    assert np.allclose(scores, [0.5, 0.3, 0.2], atol=0.01)


def test_symmetric_scores_give_students_interval_on_the_clusters_means():
    values = np.array([-3.0, -1, 0, 1, 3])
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.9)
    alone = cell_means(values[:, None], np.zeros(5, int), None, 0.9)
    copied = cell_means(np.tile(values, 4)[:, None], np.zeros(20, int), np.arange(20) % 5, 0.9)
    assert np.allclose(np.ravel(alone[1:]), expected) and np.allclose(alone, copied)


def test_the_table_has_a_distribution_for_each_group_and_period(posts):
    model, table = posts
    found = topic_prevalence(model, table, by="theme", time="date", period="quarter")
    assert " ".join(found) == "group period topic name share low high n_documents"
    assert found["period"].dt.month.unique().tolist() == [1, 4, 7, 10]
    cells = found.groupby(["group", "period"])
    assert np.allclose(cells["share"].sum(), 1) and cells["share"].max().min() > 0.95
    assert cells["n_documents"].first().sum() == 300
    assert found.eval("0 <= low <= share <= high <= 1").all()
    assert np.allclose(topic_prevalence(model, table)["share"], 1 / 3, atol=0.01)


def test_a_file_gives_the_same_table_as_its_frame(posts, tmp_path):
    model, table = posts
    table.to_csv(tmp_path / "posts.csv", index=False)
    given = table, lt.read_corpus(tmp_path / "posts.csv")
    first, second = (topic_prevalence(model, X, by="Theme", time="date") for X in given)
    pd.testing.assert_frame_equal(first, second, check_dtype=False)


def test_documents_without_words_or_a_group_are_counted_and_left_out(posts):
    model, table = posts[0], posts[1].copy()
    table.loc[:4, "Theme"], table.loc[10:11, "text"] = None, ""
    with pytest.warns(UserWarning, match="5 of 300 documents have no value for 'Theme'"):
        found = topic_prevalence(model, table, by="Theme")
    assert found.attrs["missing"] == {"by": 5, "words": 2}
    assert found.query("topic == 0")["n_documents"].sum() == 293


def test_one_author_gives_a_share_but_no_interval(posts):
    found = topic_prevalence(*posts, by="Theme", cluster="Theme")
    assert found["share"].notna().all() and found[["low", "high"]].isna().all(axis=None)


def test_a_level_in_percent_is_refused(posts):
    with pytest.raises(ValueError, match="between 0 and 1"):
        topic_prevalence(*posts, level=95)
