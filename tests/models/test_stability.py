import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import latent_tensor as lt
from latent_tensor.datasets import make_communities, make_topics
from latent_tensor.models.communities.stability import community_stability
from latent_tensor.models.topics.stability import topic_stability

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
KINDS = [{}, {"directed": True}, {"bipartite": True}, {"weighted": True}]


def noise(n_words, length, n_documents=600):
    frequencies = 1 / np.arange(1, n_words + 1)
    return np.random.default_rng(0).multinomial(
        length, frequencies / frequencies.sum(), n_documents
    )


def test_planted_topics_are_stable_at_any_number_of_threads():
    counts = make_topics(800, 300, 4).counts
    one, two = (topic_stability(lt.TopicModel(4, n_jobs=n).fit(counts), counts, 2) for n in (1, 2))
    assert one["stable"].all() and one["stability"].between(0.9, 1).all()
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_a_topic_that_the_documents_lack_is_the_only_one_not_stable():
    planted = make_topics(800, 300, 4, concentration=0)
    model = lt.TopicModel(4).fit(planted.counts)
    others = np.flatnonzero(model.transform(planted.counts).argmax(axis=1) != 2)
    table = topic_stability(model, planted.counts[others], 3)
    assert table["stable"].tolist() == [True, True, False, True]


def test_seed_words_do_not_make_noise_stable():
    counts = noise(400, 40)
    model = lt.TopicModel(3, seed_words={"wish": [3, 5, 8]}).fit(counts)
    assert not topic_stability(model, counts, 2)["stable"].any()


@pytest.mark.parametrize(
    "counts",
    [noise(400, 40), noise(400, 6), noise(10, 30), np.tile(noise(400, 40, 16), (30, 1))],
    ids=["long", "short", "few words", "copies"],
)
def test_no_topic_of_pure_noise_is_stable(counts):
    table = topic_stability(lt.TopicModel(4).fit(counts), counts, 2)
    assert table["stability"].max() < 0.25 and not table["stable"].any()


def test_texts_are_resampled_in_the_models_own_words_and_the_model_is_unchanged(themed_texts):
    texts = [*themed_texts[0], "", None]
    model = lt.TopicModel(3, preparation=lt.TextPreparation(stop_words=["cat"])).fit(texts)
    before = model.components_.copy()
    assert topic_stability(model, texts, 1)["stable"].all()
    assert np.array_equal(model.components_, before)
    with pytest.raises(ValueError, match="needs 6 different ones"):
        topic_stability(model, texts[:5] * 9)
    with pytest.raises(ValueError, match="n_resamples"):
        topic_stability(model, texts, 0)


@pytest.mark.parametrize("kind", [*KINDS, {"connectivity": 1.02 - np.eye(3)}], ids=str)
def test_planted_communities_are_stable(kind):
    graph = make_communities(300, 3, **kind).graph
    table = community_stability(lt.CommunityModel().fit(graph), graph, 2)
    assert len(table) == 3 and table["stable"].all() and table["stability"].min() > 0.85


@pytest.mark.parametrize("kind", [*KINDS[:3], {"mean_degree": 3}], ids=str)
def test_no_community_forced_on_a_random_graph_is_stable(kind):
    graph = make_communities(400, 2, between=1.0, **{"mean_degree": 8} | kind).graph
    table = community_stability(lt.CommunityModel(4, exact=True).fit(graph), graph, 3)
    assert len(table) == 4 and table["stability"].max() < 0.35 and not table["stable"].any()


def test_a_graph_without_structure_has_nothing_stable():
    star = sparse.csr_array((np.ones(9), (np.zeros(9, int), np.arange(1, 10))), shape=(10, 10))
    model = lt.CommunityModel().fit(star + star.T)
    assert not community_stability(model, star + star.T)["stable"].any()


def test_nodes_are_matched_by_id_and_another_graph_is_refused():
    edges = make_communities(300, 3).graph.edges().astype(str)
    model = lt.CommunityModel().fit(edges)
    assert community_stability(model, edges[~edges.eq("10").any(axis=1)], 1)["stable"].all()
    with pytest.raises(ValueError, match="none of the model's nodes"):
        community_stability(model, "x" + edges)
