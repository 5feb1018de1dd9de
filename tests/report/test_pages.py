"""What the reports hold, without a browser."""

import copy
import io
import re

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import latent_tensor as lt
from latent_tensor.models.communities import tables
from latent_tensor.report import arrangement, communities, words
from latent_tensor.report.communities import write_community_report
from latent_tensor.report.topics import write_topic_report


def test_a_page_forbids_the_network_and_names_no_address(tmp_path, topic_model, community_model):
    write_topic_report(topic_model, tmp_path / "t.html")
    write_community_report(community_model, tmp_path / "c.html")
    for path in tmp_path.iterdir():
        page = path.read_text("utf-8")
        assert "default-src &#39;none&#39;" in page and "unsafe-" not in page
        assert not re.search(r"://|\b(src|href)=|url\(|@import|innerHTML", page)


def test_a_path_a_file_and_given_proportions_give_the_same_bytes(tmp_path, topic_model, posts):
    file, proportions = io.BytesIO(), topic_model.transform(posts)
    write_topic_report(topic_model, file, posts, by="desk", proportions=proportions)
    topic_model.report(tmp_path / "r.html", posts, by="desk")
    assert file.getvalue() == (tmp_path / "r.html").read_bytes()


@pytest.mark.parametrize(
    ("with_documents", "options", "message"),
    [
        (False, {"by": "desk"}, "holds no documents"),
        (True, {"cluster": "author"}, "give one of those too"),
        (True, {"by": "party"}, "party"),
        (True, {"proportions": np.ones((2, 3))}, r"\(300, 3\)"),
    ],
)
def test_a_refused_report_leaves_the_old_one(
    tmp_path, topic_model, posts, with_documents, options, message
):
    (path := tmp_path / "r.html").write_text("old")
    with pytest.raises(ValueError, match=message):
        write_topic_report(topic_model, path, posts if with_documents else None, **options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_documents_in_the_place_of_the_path_are_refused(topic_model, posts):
    with pytest.raises(ValueError, match="The path comes first"):
        topic_model.report(posts)


@pytest.mark.parametrize("seed", range(5))
def test_the_words_kept_are_those_that_any_slider_step_shows(seed):
    topics = np.random.default_rng(seed).dirichlet(np.full(2000, 0.5), 6)
    topic, overall = topics[0], topics.mean(axis=0)
    scores = (w * np.log(topic) + (1 - w) * np.log(topic / overall) for w in np.arange(21) / 20)
    expected = {word for score in scores for word in np.argsort(-score)[: words.N_SHOWN]}
    assert set(words.relevant_words(topic, overall)) == expected


@pytest.mark.parametrize("n", [3, 12, 200])
def test_the_map_and_the_order_keep_families_together_and_circles_apart(n):
    rng = np.random.default_rng(n)
    family = rng.permutation(n) % 3
    noise, related = rng.random((n, n)), family[:, None] == family
    drawn = arrangement.bubble_map(related * 5 + noise + noise.T, rng.pareto(2, n) + 1)
    points, radii = np.array(drawn["circles"])[:, :2], np.array(drawn["circles"])[:, 2]
    i, j = np.triu_indices(n, 1)
    assert (pdist(points) > radii[i] + radii[j]).all()
    assert (points >= radii[:, None]).all() and (points + radii[:, None] <= [1.25, 1]).all()
    assert np.count_nonzero(np.diff(family[drawn["order"]])) == 2
    assert (
        n == 3 or pdist(points)[related[i, j]].mean() < 0.6 * pdist(points)[~related[i, j]].mean()
    )


def test_many_groups_are_cut_to_the_largest_with_one_line(tmp_path, topic_model, posts, data_of):
    groups = np.where(np.arange(300) < 100, 99, np.arange(300) % 40)
    topic_model.report(tmp_path / "r.html", posts, by=groups, time="date")
    data = data_of(tmp_path / "r.html")
    assert len(data["groups"]["labels"]) == 30 and "99" in data["groups"]["labels"]
    assert "30 largest of 41" in data["groups"]["caption"]
    (line,) = data["trend"]["lines"]
    expected = topic_model.prevalence(posts, time="date").query("topic == 1")["share"]
    assert line["share"][1] == pytest.approx(expected.to_numpy(), abs=1e-3)


def test_a_report_of_200_topics_with_long_documents_is_small(tmp_path, topic_model):
    rng, model = np.random.default_rng(0), copy.copy(topic_model)
    model.components_ = rng.dirichlet(np.full(30_000, 0.02), 200) + 1e-9
    model.vocabulary_ = np.array([f"word{i}" for i in range(30_000)], object)
    model.shares_ = model.prior_ = model.coherence_ = np.full(200, 1 / 200)
    model.names_, model.junk_ = [f"topic_{i}" for i in range(200)], np.zeros(200, bool)
    model.n_features_in_ = 30_000
    documents = rng.choice(model.vocabulary_, (960, 100)).tolist()
    rows = np.arange(960)
    model.report(tmp_path / "r.html", documents, by=rows % 8, time=rows // 24)
    assert 1e6 < (tmp_path / "r.html").stat().st_size < 10e6


def test_a_large_graph_lists_its_most_central_members(tmp_path, monkeypatch, edges, data_of):
    monkeypatch.setattr(communities, "MAX_MEMBERS", 42)
    monkeypatch.setattr(tables, "MAX_DENSE_CELLS", 0)
    model = lt.CommunityModel(4).fit(edges)
    write_community_report(model, tmp_path / "r.html")
    data = data_of(tmp_path / "r.html")
    listed = [[data["nodes"][i] for i in group] for group in data["members"]]
    assert listed == [group[:10] for group in model.communities()]
    for node, (community, percent, *_) in zip(data["nodes"], data["shares"], strict=True):
        assert community == model.labels_[node]
        assert abs(percent - 100 * model.memberships_[f"community_{community}"][node]) <= 0.51


@pytest.mark.parametrize("options", [{"directed": True}, {"bipartite": True}, {}])
def test_any_kind_of_graph_and_id_is_reported(tmp_path, data_of, options):
    graph = lt.datasets.make_communities(200, 3, **options).graph
    if not options:
        graph = pd.DataFrame(graph.edges().map(lambda i: ("n", i) if i % 2 else i))
    model = lt.CommunityModel(3).fit(graph)
    write_community_report(model, tmp_path / "r.html")
    data = data_of(tmp_path / "r.html")
    assert [data["nodes"][i] for i in data["members"][1]] == list(map(str, model.communities()[1]))


def test_the_map_joins_only_communities_that_are_linked(tmp_path, data_of):
    cliques = [(i, j) for i in range(60) for j in range(i - i % 10, i)]
    graph = pd.DataFrame([*cliques, (0, 10), (1, 11), (2, 12)], columns=["source", "target"])
    model = lt.CommunityModel(6).fit(graph)
    write_community_report(model, tmp_path / "r.html")
    data = data_of(tmp_path / "r.html")
    assert [link[:2] for link in data["map"]["links"]] == [sorted(model.labels_[[0, 10]])]
    assert sum(map(len, data["neighbours"])) == 2


def test_the_pyldavis_export_keeps_our_numbering(topic_model, posts):
    inputs = topic_model.to_pyldavis([*posts["text"], ""])
    assert (inputs["sort_topics"], inputs["start_index"]) == (False, 0)
    assert np.array_equal(inputs["topic_term_dists"], topic_model.components_)
    assert inputs["doc_topic_dists"].sum(axis=1) == pytest.approx(np.ones(301))
    assert inputs["doc_lengths"].tolist() == [9] * 300 + [0]
    n_cats = " ".join(posts["text"]).replace(".", "").split().count("cat")
    assert inputs["term_frequency"][inputs["vocab"].index("cat")] == n_cats
