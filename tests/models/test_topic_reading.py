"""Names, merging, flags, orders of words, examples and correlations."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

import latent_tensor as lt
from latent_tensor.datasets import make_topics
from latent_tensor.metrics import exclusivity, match_topics
from latent_tensor.models.topics.correlation import topic_correlations
from latent_tensor.models.topics.flags import flag_topics

pytestmark = pytest.mark.filterwarnings("ignore:Only")


@pytest.fixture
def model(themed_texts):
    return lt.TopicModel(3).fit(themed_texts[0])


def test_names_label_every_result_and_are_saved(model, tmp_path):
    assert model.rename({1: "one"}).rename({"one": "b", "topic_0": "a"}) is model
    model.save(tmp_path / "model.lt")
    for each in model, lt.load(tmp_path / "model.lt"):
        assert each.topics()["name"].tolist() == ["a", "b", "topic_2"]
        assert each.transform(pd.Series(["cat"])).columns.tolist() == ["a", "b", "topic_2"]


@pytest.mark.parametrize(
    "names", [{3: "x"}, {"y": "x"}, {0: "x", 1: "x"}, {0: ""}, {0: 5}, {0: "topic_7"}, ["x"]]
)
def test_bad_names_change_nothing(model, names):
    with pytest.raises(ValueError, match=r"topic|name"):
        model.rename(names)
    assert model.names_ == ["topic_0", "topic_1", "topic_2"]


def test_a_merged_topic_is_the_sum_of_its_parts(model, themed_texts, tmp_path):
    merged = model.rename({0: "kept"}).merge([2, 1], "both")
    assert (merged.names_, merged.n_topics_, model.n_topics_) == (["both", "kept"], 2, 3)
    np.testing.assert_allclose(
        merged.shares_ @ merged.components_, model.shares_ @ model.components_
    )
    before, after = (each.transform(themed_texts[0]) for each in (model, merged))
    np.testing.assert_allclose(after[:, 0], before[:, 1:].sum(axis=1), atol=0.01)
    merged.save(tmp_path / "model.lt")
    pd.testing.assert_frame_equal(lt.load(tmp_path / "model.lt").topics(), merged.topics())
    assert model.merge(["kept", 2]).names_ == ["kept", "topic_1"]
    with pytest.raises(ValueError, match="two or more"):
        model.merge([1, 1])


@pytest.mark.parametrize(("n_documents", "n_words", "zipf"), [(2000, 400, 0), (200, 4000, 1)])
def test_every_topic_of_noise_is_junk(n_documents, n_words, zipf):
    noise = make_topics(n_documents, n_words, 1, length=40, word_concentration=5, zipf=zipf)
    assert set(lt.TopicModel(8).fit(noise.counts).topics()["flag"]) == {"junk"}


@pytest.mark.parametrize("overlap", [0.05, 1.0])
def test_planted_topics_have_no_flags(overlap):
    counts = make_topics(3000, 400, 6, word_concentration=overlap).counts
    assert set(lt.TopicModel(6).fit(counts).topics()["flag"]) == {""}


def test_few_topics_of_news_are_flagged(corpora):
    table = lt.TopicModel(20).fit(lt.read_corpus(corpora / "bbc.csv.gz")).topics()
    assert (table["flag"] != "").sum() <= 1


def test_a_near_copy_is_flagged_with_its_original():
    topics = make_topics(1, 500, 4).topics
    topics[3] = 0.7 * topics[1] + 0.3 * topics[3]
    flags = flag_topics(topics + 1e-9, np.full(4, 0.25), np.zeros(4, bool))
    assert flags == ["", "", "", "duplicate of 1"]


def test_orders_of_words_follow_their_definitions():
    model = lt.TopicModel(4).fit(make_topics(500, 80, 4, word_concentration=0.5, zipf=1).counts)
    p = model.components_
    often, alone = (rankdata(x, "max", axis=1) / 80 for x in (p, p / p.sum(axis=0)))
    expected = {
        "frex": 1 / (0.6 / often + 0.4 / alone),
        "relevance": 0.6 * np.log(p) + 0.4 * np.log(p / (model.shares_ @ p)),
    }
    for by, scores in expected.items():
        table = model.top_words(5, by, 0.6)
        found = scores[table["topic"], table["word"]].reshape(4, 5)
        np.testing.assert_allclose(found, -np.sort(-scores)[:, :5])
        np.testing.assert_array_equal(table["probability"], p[table["topic"], table["word"]])
    for by, weight in ("lift", None), ("frex", 2), ("probability", 0.5):
        with pytest.raises(ValueError, match=r"by|weight"):
            model.top_words(5, by, weight)


def test_exclusivity_runs_from_an_equal_part_to_one():
    np.testing.assert_allclose(exclusivity(np.ones((4, 9)), 3), 0.25)
    np.testing.assert_allclose(exclusivity(np.kron(np.eye(2), np.ones(3)), 3), 1)


def test_examples_are_on_topic_and_neither_tiny_nor_copies(model, themed_texts):
    best = "cat dog pet fur paw tail vet leash puppy kitten bark " * 2
    extra = {"best": best, "copy": best, "near": f"{best} bank", "tiny": "cat dog", "empty": ""}
    texts = pd.Series(extra | {f"d{i}": text for i, text in enumerate(themed_texts[0])})
    table = model.representative(texts)
    assert table["topic"].tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2] and table["share"].min() > 0.9
    assert set(table["document"]) & set(extra) == {"best"}
    assert table["text"].tolist() == texts[table["document"]].tolist()
    assert model.representative(model.prepare(texts).counts, 1)["text"].tolist() == [None] * 3
    assert model.representative([]).empty


@pytest.mark.parametrize("prior", [[1, 1], [3, 0.2, 0.2], [0.5, 0.2, 0.1, 0.05, 0.02]])
def test_dirichlet_proportions_have_no_correlation(prior):
    proportions = np.random.default_rng(0).dirichlet(prior, 20_000)
    np.testing.assert_allclose(topic_correlations(proportions), np.eye(len(prior)), atol=0.03)


def test_topics_that_share_documents_correlate():
    rng, planted = np.random.default_rng(0), make_topics(1, 400, 8)
    mass = rng.gamma(0.3, size=(2000, 8))
    mass[:, 1] = 0.6 * mass[:, 0] + 0.4 * mass[:, 1]
    counts = rng.multinomial(100, mass / mass.sum(axis=1, keepdims=True) @ planted.topics)
    model = lt.TopicModel(8).fit(counts)
    order = match_topics(planted.topics, model.components_)[0]
    table = model.correlations(counts).iloc[order, order].to_numpy()
    assert table[0, 1] > 0.2 and abs(np.triu(table, 1)[2:]).max() < 0.12
