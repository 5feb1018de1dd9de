import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import latent_tensor as lt
from latent_tensor.cli import output
from latent_tensor.cli.main import main


@pytest.fixture(autouse=True)
def posts(tmp_path, monkeypatch, themed_texts):
    monkeypatch.chdir(tmp_path)
    notes = ["=SUM(A1)", "<script>", "-3", "@home", "NA", 'a "b",\nc'] * 50
    table = pd.DataFrame(
        {"key": [f"{i:03}" for i in range(300)], "=note": notes, "body": themed_texts[0]}
    )
    table.assign(topic_0="mine").to_csv("posts.csv", index=False)


def read(source):
    return pd.read_csv(source, dtype=str, keep_default_na=False)


def test_topics_are_printed_and_written_and_apply_repeats_them(capsys):
    assert main(["topics", "posts.csv", "-k", "3", "--id", "key", "--out", "a/b"]) == 0
    printed, model = capsys.readouterr(), lt.load("a/b/model.lt")
    assert [line.split("%  ")[1] for line in printed.out.splitlines()] == model.topics()[
        "words"
    ].tolist()
    assert "300 documents" in printed.err
    assert read("a/b/topics.csv")["words"].tolist() == model.topics()["words"].tolist()
    assert read("a/b/words.csv").shape == (3 * 36, 3)

    documents = read("a/b/documents.csv")
    assert documents["key"][7] == "007" and documents["input_topic_0"][7] == "mine"
    expected = model.transform(read("posts.csv")["body"])
    np.testing.assert_allclose(documents[expected.columns].astype(float), expected, atol=1e-6)
    assert main(["apply", "a/b", "posts.csv", "--id", "key"]) == 0
    pd.testing.assert_frame_equal(read(io.StringIO(capsys.readouterr().out)), documents)
    assert main(["apply", "a/b/model.lt", "posts.csv", "--id", "key", "--out", "new.csv"]) == 0
    pd.testing.assert_frame_equal(read("new.csv"), documents)


def test_formulas_stay_text():
    main(["topics", "posts.csv", "-k", "3", "--out", "out"])
    cells = read("out/documents.csv")["'=note"][:6].tolist()
    assert cells == ["'=SUM(A1)", "<script>", "-3", "'@home", "NA", 'a "b",\nc']


def test_a_note_is_one_line(capsys):
    assert main(["topics", "posts.csv", "-k", "8"]) == 0
    assert capsys.readouterr().err.startswith("latent-tensor: note: Only 3 of the 8 topics")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("topics absent.csv", "does not exist"),
        ("topics posts.csv --text nope", "body"),
        ("topics posts.csv -k 999 --out out", "more than"),
        ("topics posts.csv --language elvish", "elvish"),
        ("topics posts.csv --seed -1", "random_state"),
        ("topics posts.csv --out posts.csv", "needs a folder"),
        ("apply posts.csv posts.csv", "not a model file"),
        ("apply absent.lt posts.csv", "absent.lt"),
        ("apply absent.lt posts.csv --out posts.csv", "overwritten"),
    ],
)
def test_errors_are_one_line_and_write_nothing(line, message, capsys):
    assert main(line.split()) == 1
    printed = capsys.readouterr()
    assert printed.out == "" and printed.err.count("\n") == 1 and message in printed.err
    assert [path.name for path in Path().iterdir()] == ["posts.csv"]


def test_a_wrong_option_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["topics", "posts.csv", "-k", "many"])
    assert capsys.readouterr().err.count("\n") == 1


def test_an_input_in_the_output_folder_is_not_overwritten(capsys):
    content = Path("posts.csv").rename("documents.csv").read_bytes()
    assert main(["topics", "documents.csv", "--out", "."]) == 1
    assert Path("documents.csv").read_bytes() == content


def test_a_full_disk_leaves_the_earlier_results(monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    main(["topics", "posts.csv", "-k", "3", "--out", "out"])
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    monkeypatch.setattr(output, "write_archive", fail)
    assert main(["topics", "posts.csv", "-k", "2", "--out", "out"]) == 1
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


@pytest.mark.parametrize("name", ["new.parquet", "new.jsonl"])
def test_long_ids_with_gaps_and_lists_are_written_exactly(name):
    ids = [1234567890123456789, None, 1234567890123456790]
    columns = {"id": ids, "parent": ids, "tags": [["a", "é"]] * 3, "text": ["cat dog"] * 3}
    parquet.write_table(pa.table(columns), "new.parquet")
    Path("new.jsonl").write_text("\n".join(map(json.dumps, pa.table(columns).to_pylist())))
    main(["topics", "posts.csv", "-k", "3", "--out", "out"])
    assert main(["apply", "out", name, "--id", "id", "--out", "new.csv"]) == 0
    table = read("new.csv")
    assert table["id"].tolist() == table["parent"].tolist() == [str(i or "") for i in ids]
    assert table["tags"][0] == '["a", "é"]'


def test_covariates_seeds_and_stability_reach_the_tables_and_the_report(themed_texts, capsys):
    texts, themes = themed_texts
    days = pd.date_range("2020-01-01", periods=300).strftime("%d/%m/%Y")
    columns = {"party": np.where(themes == 2, "Sky", "Land"), "date": days, "text": texts}
    pd.DataFrame(columns).to_csv("dated.csv", index=False)
    flags = "--by party --time date --period year --stability --seed-words space=moon,comet"
    assert main(["topics", "dated.csv", *flags.split(), "--out", "out"]) == 0
    assert "space:  " in capsys.readouterr().out
    shares = pd.read_csv("out/prevalence.csv").set_index(["name", "group"])["share"]["space"]
    assert shares["Sky"] > 0.95 and shares["Land"] < 0.05
    assert pd.read_csv("out/topics.csv")["stable"].tolist() == [True] * 3
    assert "space" in read("out/documents.csv") and "Sky" in Path("out/report.html").read_text(
        "utf-8"
    )

    assert main(["topics", "dated.csv", "--out", "out"]) == 0
    assert not Path("out/prevalence.csv").exists()


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--by nowhere --out out", "nowhere"),
        ("--time topic_0 --out out", "mine"),
        ("--by topic_0", "--out"),
        ("--cluster key", "--by or --time"),
        ("--seed-words moon", "NAME=WORD"),
    ],
)
def test_a_wrong_covariate_or_seed_is_named_and_nothing_is_written(flags, cause, capsys):
    assert main(["topics", "posts.csv", *flags.split()]) == 1
    assert cause in capsys.readouterr().err and not Path("out").exists()
