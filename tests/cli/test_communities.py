from pathlib import Path

import pandas as pd
import pytest

import latent_tensor as lt
from latent_tensor.cli.main import main
from latent_tensor.datasets import make_communities

ODD = ["=SUM(A1)", "007", "7", "NA", "New York", "\x1b[2J"]


@pytest.fixture(autouse=True)
def edges(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = pd.Index([*ODD, *(f"n{i}" for i in range(len(ODD), 200))])
    table = make_communities(200, 3, weighted=True).graph.edges()
    table = table.assign(source=names[table["source"]], target=names[table["target"]])
    table.to_csv("links.csv", index=False)
    return table


def read(path):
    return pd.read_csv(path, dtype={"Id": str, "Source": str, "Target": str}, keep_default_na=False)


def test_the_tables_agree_with_the_model_and_with_each_other(edges, capsys):
    assert main(["communities", "links.csv", "--stability", "--out", "out"]) == 0
    printed, model = capsys.readouterr(), lt.load("out/model.lt")
    assert len(printed.out.splitlines()) == 3 and "\x1b" not in printed.out
    assert f"weighted graph of 200 nodes and {len(edges):,} edges" in printed.err

    nodes, links, members = (read(f"out/{name}.csv") for name in ("nodes", "edges", "members"))
    assert nodes["Id"].tolist() == [f"'{x}" if x[0] == "=" else x for x in model.labels_.index]
    assert nodes["community"].tolist() == model.labels_.tolist()
    assert set(links["Source"]) | set(links["Target"]) == set(nodes["Id"])
    assert links["Weight"].sum() == edges["weight"].sum() and set(links["Type"]) == {"Undirected"}
    shares = members.pivot(index="Id", columns="community", values="share").fillna(0)
    assert abs(shares.loc[nodes["Id"]].to_numpy() - model.memberships_).max(axis=None) < 1e-6
    sizes = members.groupby("community")["member"].sum()
    assert sizes.tolist() == read("out/communities.csv")["size"].tolist()
    assert read("out/communities.csv")["stable"].all() and Path("out/report.html").exists()
    assert read("out/connectivity.csv").shape == (3, 4)


def test_apply_places_new_nodes():
    main(["communities", "links.csv", "--out", "out"])
    group = [x for x in lt.load("out/model.lt").communities()[1] if x[0] == "n"]
    Path("new.csv").write_text("source,target\n" + "".join(f"guest,{x}\n" for x in group[:9]))
    assert main(["apply", "out", "new.csv", "--out", "placed.csv"]) == 0
    assert read("placed.csv").set_index("Id")["community"]["guest"] == 1


def test_options_reach_the_reader_and_the_model():
    flags = "-k 5 --exact --no-refine --seed 4 --bipartite --no-weight --source target --target 0"
    assert main(["communities", "links.csv", *flags.split(), "--out", "out"]) == 0
    model = lt.load("out/model.lt")
    assert (model.n_communities_, model.refine, model.random_state) == (5, False, 4)
    assert model.summary_.columns == ("target", "source") and not model.summary_.weighted
    assert {"0:n9", "1:n9"} <= set(read("out/nodes.csv")["Id"])


def test_a_random_graph_gets_a_note(capsys):
    make_communities(300, 1).graph.edges().to_csv("random.csv", index=False)
    assert main(["communities", "random.csv"]) == 0
    assert "note: The graph has no community structure" in capsys.readouterr().err


def test_errors_name_flags_and_an_input_is_never_overwritten(edges, capsys):
    edges.assign(weight=-1).to_csv("edges.csv", index=False)
    assert main(["communities", "edges.csv"]) == 1
    assert "pass --no-weight" in capsys.readouterr().err
    assert main(["communities", "edges.csv", "--no-weight", "--out", "."]) == 1
    assert "would be overwritten" in capsys.readouterr().err
    assert set(read("edges.csv")["weight"]) == {-1}
