"""Seed words name topics and steer them."""

import numpy as np
import pandas as pd
import pytest

import latent_tensor as lt
from latent_tensor.datasets import make_topics
from latent_tensor.metrics import match_topics, top_words


def test_seeds_name_their_topics_and_missing_ones_are_reported(themed_texts, tmp_path):
    seeds = {"pets": ["Cat", "zebra", "the"], "space": ("moon",)}
    with pytest.warns(UserWarning, match="lacks seed words of 'pets': 'zebra', 'the'"):
        model = lt.TopicModel(seed_words=seeds).fit(themed_texts[0])
    proportions = model.transform(pd.Series(["puppy vet leash", "comet orbit solar"]))
    assert proportions.idxmax(axis=1).tolist() == ["pets", "space"]
    model.save(tmp_path / "model.lt")
    loaded = lt.load(tmp_path / "model.lt")
    assert loaded.names_ == model.names_ and loaded.seed_words["space"] == ["moon"]


@pytest.mark.filterwarnings("ignore:Only")
def test_seeds_bring_out_a_topic_that_a_plain_fit_misses():
    planted = make_topics(3000, 600, 6, shares=[5, 5, 5, 3, 3, 1], concentration=0.3)
    small = planted.topics[5:]
    plain = lt.TopicModel(4).fit(planted.counts)
    assert match_topics(small, plain.components_)[1] > 0.6
    seeds = {"small": top_words(small, 4)[0]}
    one, two = (lt.TopicModel(4, seed_words=seeds, n_jobs=n).fit(planted.counts) for n in (1, 2))
    topic, distance = match_topics(small, one.components_)
    assert one.names_[topic[0]] == "small" and distance < 0.15
    np.testing.assert_array_equal(one.components_, two.components_)


def test_seeds_that_agree_with_the_data_do_no_harm():
    planted = make_topics(2000, 600, 6)
    seeds = {f"t{i}": words for i, words in enumerate(top_words(planted.topics[:3], 3))}
    model = lt.TopicModel(6, seed_words=seeds).fit(planted.counts)
    order, distances = match_topics(planted.topics, model.components_)
    assert [model.names_[i] for i in order[:3]] == list(seeds) and distances.max() < 0.08


def test_seeds_steer_real_text_and_leave_the_rest_coherent(corpora):
    corpus = lt.read_corpus(corpora / "bbc.csv.gz")
    seeds = {"air": ["airline", "flights"], "school": ["schools", "education"]}
    table = lt.TopicModel(12, seed_words=seeds).fit(corpus).topics(15).set_index("name")
    assert "passengers" in table["words"]["air"] and "students" in table["words"]["school"]
    plain = lt.TopicModel(12).fit(corpus)
    assert table["coherence"].drop(list(seeds)).mean() > 0.85 * plain.coherence_.mean()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seed_words": ["cat"]}, "a list of words"),
        ({"seed_words": {"pets": "cat"}}, "a list of words"),
        ({"seed_words": {"topic_1": ["cat"]}}, "cannot be the name"),
        ({"seed_words": {"pets": ["zebra"]}}, "none of the seed words of 'pets': 'zebra'"),
        ({"seed_words": {"a": ["cat"], "b": ["tax"]}, "n_topics": 1}, "names 2 topics"),
        ({"seed_words": {"a": ["cat"]}, "refine": False}, "refine=True"),
    ],
)
def test_bad_seeds_are_refused(settings, message, themed_texts):
    with pytest.raises(ValueError, match=message):
        lt.TopicModel(**settings).fit(themed_texts[0])
