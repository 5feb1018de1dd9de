from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latent_tensor as lt
from latent_tensor.cli import decompose
from latent_tensor.cli.main import METHODS, main
from latent_tensor.datasets import make_cp

STORES = ["\x1b[2J", "007", "=SUM(A1)", "NA"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["store", "item", "day"]
    index = pd.MultiIndex.from_product([STORES, range(10, 15), range(6)], names=names)
    table = pd.Series(make_cp((4, 5, 6), 2).tensor.ravel(), index, name="sales").reset_index()
    table.to_csv("sales.csv", index=False)
    return table


def run(line):
    return main(line.split())


def read(path):
    return pd.read_csv(path, dtype={"store": str}, keep_default_na=False, na_values="")


def test_help_lists_every_method():
    assert tuple(decompose.METHODS) == METHODS


def test_the_tables_rebuild_the_data_and_are_safe_to_open(table, capsys):
    assert run("decompose sales.csv --rank 2 --out out") == 0
    printed = capsys.readouterr()
    assert "store (4) x item (5) x day (6)" in printed.err
    assert len(printed.out.splitlines()) == 3 and "\x1b" not in printed.out
    factors = [read(f"out/factor_{m}.csv") for m in range(3)]
    assert factors[0]["store"].tolist() == ["\x1b[2J", "007", "'=SUM(A1)", "NA"]
    rebuilt = lt.CP(read("out/weights.csv")["weight"], [x.iloc[:, 1:] for x in factors])
    np.testing.assert_allclose(rebuilt.to_dense().ravel(), table["sales"], atol=1e-5)
    np.testing.assert_allclose(lt.load("out/model.lt"), rebuilt)


def test_tucker_writes_its_core_in_place_of_an_earlier_run(table):
    Path("out").mkdir()
    for name in "weights.csv", "factor_3.csv", "factor_1_notes.csv":
        Path("out", name).touch()
    assert run("decompose sales.csv --method tucker --rank 2,3,2 --out out") == 0
    files = "core.csv factor_0.csv factor_1.csv factor_1_notes.csv factor_2.csv model.lt"
    assert sorted(path.name for path in Path("out").iterdir()) == files.split()
    core, result = pd.read_csv("out/core.csv"), lt.load("out/model.lt")
    np.testing.assert_allclose(result.core[core["store"], core["item"], core["day"]], core["value"])
    np.testing.assert_allclose(result.to_dense().ravel(), table["sales"], atol=1e-6)


def test_apply_predicts_the_entries_that_were_left_out(table, capsys):
    held = table.sample(12, random_state=0)
    table.drop(held.index).to_csv("some.csv", index=False)
    pd.concat([held, held[:1].assign(item=99)]).iloc[:, ::-1].to_csv("held.csv", index=False)
    assert run("decompose some.csv -k 2 --unlisted missing --out out") == 0
    assert run("apply out held.csv --out fitted.csv") == 0
    assert "1 of 13 rows have a label that the tensor lacks" in capsys.readouterr().err
    np.testing.assert_allclose(read("fitted.csv")["fitted"], [*held["sales"], np.nan], atol=1e-3)


def test_the_power_method_and_apply_on_numbered_files():
    np.save("x.npy", lt.CP([3, 2], [np.eye(2)] * 3).to_dense())
    Path("at.tns").write_text("1 1 1 0\n2 2 2 0\n")
    assert run("decompose x.npy --method power -k 2 --out out") == 0
    assert run("apply out at.tns --out fitted.csv") == 0
    np.testing.assert_allclose(read("fitted.csv")["fitted"], [3, 2])


def test_without_a_rank_cp_compares_ranks(capsys):
    assert run("decompose sales.csv") == 0
    printed = capsys.readouterr()
    assert "error" in printed.out and "--rank" in printed.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method tucker", "needs --rank or --tol"),
        ("--method power -k 2 --nonnegative", "takes no --nonnegative"),
        ("-k 2,2,2", "one number"),
        ("", "--out needs --rank"),
        ("-k 2 --modes store,shop", "no columns named 'shop'"),
        ("-k 2 --value store", "another column with --value, or count the rows with --count"),
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(options, message, capsys):
    assert run(f"decompose sales.csv --out out {options}") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not Path("out").exists()


@pytest.mark.parametrize(
    "options",
    [
        "train --tol 1e-8",
        "train --rank 2,2 --unlisted missing",
        "ring --rank 1,2,2",
        "tree --rank 2",
        "search --tol 1e-8 --max-parameters 50",
    ],
)
def test_a_networks_tables_rebuild_the_data(table, options):
    assert run("decompose sales.csv --method tree --rank 1 --out out") == 0
    assert run(f"decompose sales.csv --method {options} --out out") == 0
    assert Path("out/frontier.csv").exists() == options.startswith("search")
    product = pd.DataFrame({"value": [1.0], "all": 0})
    for core in map(read, Path("out").glob("core_*.csv")):
        legs = [name for name in core if name in product and name != "value"]
        product = product.merge(core.assign(all=0), on=["all", *legs])
        product["value"] = product.pop("value_x") * product.pop("value_y")
    rebuilt = product.groupby(["store", "item", "day"], sort=False)["value"].sum()
    expected = table.replace("=SUM(A1)", "'=SUM(A1)").set_index(["store", "item", "day"])["sales"]
    np.testing.assert_allclose(rebuilt[expected.index], expected, atol=1e-4)


def test_a_search_without_an_end_names_the_flags(capsys):
    assert run("decompose sales.csv --method search") == 1
    assert "--tol or --max-parameters" in capsys.readouterr().err
