import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import latent_tensor as lt
from latent_tensor.datasets import make_cp

from_table = lt.SparseTensor.from_table


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "store": rng.choice(["b", "NA", "007"], 60),
            "item": rng.choice([30, 4, 200], 60),
            "day": rng.choice(pd.date_range("2024-01-30", periods=4), 60),
            "sales": rng.random(60),
        }
    )


def as_series(tensor):
    levels = [labels[i] for labels, i in zip(tensor.labels, tensor.indices.T, strict=True)]
    return pd.Series(tensor.values, pd.MultiIndex.from_arrays(levels))


@pytest.mark.parametrize(
    "given",
    [
        lambda x: x,
        lambda x: x.set_index(["store", "item", "day"]),
        lambda x: x.set_index(["store", "item", "day"])["sales"],
        lambda x: x.set_index("store"),
        lambda x: x.astype({"store": "category"}).sample(frac=1, random_state=0),
        lambda x: x[["sales", "store", "item", "day"]],
        pa.Table.from_pandas,
    ],
)
def test_any_long_table_gives_the_sums_of_groupby(table, given):
    before, expected = table.copy(), table.groupby(["store", "item", "day"])["sales"].sum()
    pd.testing.assert_series_equal(as_series(from_table(given(table))), expected.rename(None))
    pd.testing.assert_frame_equal(table, before)


def test_rows_are_counted_where_no_column_holds_values(table):
    expected = table.groupby(["store", "day"]).size().astype(float)
    pd.testing.assert_series_equal(as_series(from_table(table[["store", "day"]])), expected)
    pd.testing.assert_series_equal(as_series(from_table(table, ["Store", 2], False)), expected)
    assert from_table(table[["store"]].assign(year=2020 + table.index % 2)).shape == (3, 2)


def test_a_column_of_integers_is_the_value_only_where_that_is_plain(table):
    counts = table.groupby(["store", "day"]).size().reset_index(name="trips")
    assert from_table(counts).shape == (3, 4)
    with pytest.raises(ValueError, match=r"not clear which column.*'item'.*value=False"):
        from_table(table[["store", "item"]])


def test_categories_keep_their_order_and_nan_is_a_missing_entry():
    size = pd.Categorical(["large", "small"], ["small", "medium", "large"])
    values = pd.array([None, 2], "Int64")
    tensor = from_table(pd.DataFrame({"size": size, "id": [1, "a"], "value": values}))
    assert tensor.labels[0].tolist() == ["small", "medium", "large"]
    np.testing.assert_array_equal(tensor.to_dense(), [[2, 0], [0, 0], [0, np.nan]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.assign(store=x["store"].mask(x.index == 4)), "'store' has no label.*row 5"),
        (lambda x: x.assign(value="much"), "'value' must be real numbers"),
        (lambda x: x.assign(store=[[1]] * 60), "'store' cannot label a mode"),
        (lambda x: x.reset_index(), "'index' hardly repeats"),
        (lambda x: x[:0], "no rows"),
    ],
)
def test_a_faulty_table_gets_an_error_that_names_the_column(table, change, message):
    with pytest.raises(ValueError, match=message):
        from_table(change(table))


@pytest.mark.parametrize(
    "wide",
    [
        lambda x: x.pivot_table("sales", "store", "day"),
        lambda x: pd.crosstab(x["item"], x["store"]),
        lambda x: pd.crosstab(x["store"], x["item"].astype(str)).reset_index(),
        lambda x: pd.DataFrame(np.ones((5, 4), int)),
        lambda x: pd.DataFrame(np.random.default_rng(0).random((6, 3)), columns=list("abc")),
    ],
)
def test_a_matrix_is_not_taken_for_a_long_table(table, wide):
    with pytest.raises(ValueError, match="melt a wide table first, or pass a matrix as an array"):
        lt.cp(wide(table), 1)


def test_a_decomposition_takes_a_table_and_labels_its_factors():
    planted = make_cp((3, 4, 5), 1)
    index = pd.MultiIndex.from_product([[*"abc"], range(4), range(5)], names=[*"xyz"])
    series = pd.Series(planted.tensor.ravel(), index, name="level")
    for given in series, series.reset_index():
        found = lt.cp(given, 1).factor("x")
        assert found.index.tolist() == [*"abc"]
        np.testing.assert_allclose(abs(found), abs(planted.truth.factors[0]))
