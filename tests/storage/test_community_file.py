import datetime
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latent_tensor as lt
from latent_tensor.data import as_graph
from latent_tensor.datasets import make_communities
from latent_tensor.storage import read_archive, write_archive

EDGES = make_communities(120, 3, weighted=True).graph.edges()


def renamed(name):
    return [(name(a), name(b), weight) for a, b, weight in EDGES.itertuples(index=False)]


@pytest.mark.parametrize(
    "graph",
    [
        as_graph(EDGES, directed=True),
        as_graph(EDGES, bipartite=True),
        as_graph(renamed(lambda i: f"{i:03}")),
        as_graph(renamed(lambda i: 2**63 + i)),
        as_graph(renamed(lambda i: [i, str(i - 1), (i, ("x", 1.5))][i % 3])),
    ],
    ids=["directed", "shared ids", "text", "large", "mixed"],
)
def test_a_model_comes_back_whole(graph, tmp_path):
    model = lt.CommunityModel(np.int64(4), random_state=3).fit(graph)
    model.save(tmp_path / "model.lt")
    loaded, edges = lt.load(tmp_path / "model.lt"), graph.edges()
    assert vars(loaded).keys() == vars(model).keys() and loaded.get_params() == model.get_params()
    assert (loaded.summary_, loaded.modularity_) == (model.summary_, model.modularity_)
    assert repr(loaded.communities()) == repr(model.communities())
    np.testing.assert_array_equal(loaded.link_scores(edges), model.link_scores(edges))
    edges = edges.astype({"source": object}).assign(source="new")[:5]
    for table in (
        (lambda m: m.memberships_),
        (lambda m: m.describe()),
        (lambda m: m.transform(edges)),
    ):
        pd.testing.assert_frame_equal(table(loaded), table(model), check_exact=True)


def test_a_file_of_format_one_opens():
    model = lt.load(Path(__file__).with_name("community_model_v1.lt"))
    assert sorted(map(sorted, model.communities())) == [list("abcde"), list("vwxyz")]
    assert model.predict([("new", "x")])["new"] == model.labels_["z"]


def test_ids_that_no_file_holds_are_refused_and_nothing_is_written(tmp_path):
    model = lt.CommunityModel().fit(renamed(lambda i: datetime.date.fromordinal(i + 1)))
    with pytest.raises(ValueError, match="is a date"):
        model.save(tmp_path / "model.lt")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name, change",
    [
        ("communities", lambda x: x + 3),
        ("communities", lambda x: x - 1),
        ("communities", lambda x: x[1:]),
        ("shares", lambda x: x * np.nan),
        ("flows", lambda x: x[1:]),
        ("flows", lambda x: 0 * x),
        ("degrees", lambda x: x[:, 0]),
    ],
)
def test_arrays_that_would_mislead_a_kernel_are_refused(name, change, tmp_path):
    lt.CommunityModel().fit(EDGES).save(path := tmp_path / "model.lt")
    archive = read_archive(path)
    with path.open("wb") as file:
        arrays = archive.arrays | {name: change(archive.arrays[name])}
        write_archive(replace(archive, arrays=arrays), file)
    with pytest.raises(ValueError, match="damaged"):
        lt.load(path)
