import datetime
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latent_tensor as lt
from latent_tensor.storage import read_archive, write_archive
from latent_tensor.tensors.saving import formats

HERE = Path(__file__).parent
TIMES = pd.DatetimeIndex(["2024-03-30", "2024-03-31", "2024-04-01"], tz="Europe/Oslo")
LABELS = [
    pd.Index(["007", "NA", "=1\0é"], name="id"),
    pd.Index(["a", None, "c"]),
    pd.Index(["a", pd.NA, "c"], dtype="string"),
    pd.RangeIndex(9, 3, -2, name=("a", 1)),
    pd.Index([2**64 - 1, 1, 2], dtype="uint64"),
    pd.Index([2**70, 1, 2]),
    pd.Index([0.1, np.inf, np.nan], dtype="float32"),
    pd.Index([1, None, 2**62 + 1], dtype="Int64"),
    pd.Index([True, False, True]),
    pd.Index([1, "1", 1.5]),
    pd.Index([1, 2, 3], dtype=object),
    pd.Index([(1, ("a", TIMES[0])), (), (pd.Period("2024Q1"), pd.NaT)], tupleize_cols=False),
    pd.Index([datetime.date(2024, 1, 2), datetime.time(3, 4), Decimal("1.10")]),
    pd.Index([b"\xff", datetime.timedelta(days=1, microseconds=1), None]),
    TIMES,
    TIMES.tz_convert("UTC"),
    TIMES.tz_convert("+05:30").as_unit("ns"),
    TIMES.tz_localize(None).as_unit("s"),
    TIMES - TIMES[0],
    pd.period_range("2024-01", periods=3, freq="M"),
    pd.interval_range(0, 3, closed="left"),
    pd.CategoricalIndex(["b", "c", "a"], ["c", "z", "b", "a"], ordered=True),
    pd.CategoricalIndex(pd.cut([1, 5, 9], 3)),
    pd.MultiIndex.from_arrays([["a", "a", "b"], TIMES], names=["x", None]),
]


@pytest.mark.parametrize("labels", LABELS, ids=lambda x: str(x.dtype))
def test_labels_come_back_with_their_types(labels, tmp_path):
    lt.CP([2.0], [np.ones(3)], labels=[labels]).save(tmp_path / "x.lt")
    (found,) = lt.load(tmp_path / "x.lt").labels
    pd.testing.assert_index_equal(found, labels, exact=True)


@pytest.mark.parametrize("kind", formats())
def test_a_file_of_each_kind_opens_whole_and_saves_again(kind, tmp_path):
    """Each file holds the tensor (1, 2) ⊗ (1, 2, 3)."""
    first = lt.load(HERE / f"{kind.lower()}_v1.lt")
    first.save(tmp_path / "x.lt")
    for tensor in first, lt.load(tmp_path / "x.lt"):
        assert type(tensor).__name__ == kind
        np.testing.assert_allclose(tensor.to_dense(), np.outer([1, 2], [1, 2, 3]))
        assert tensor.labels[0].tolist() == ["007", "NA"] and tensor.labels[1].equals(TIMES)
        if kind != "SparseTensor":
            assert tensor.history == (0.5, 0.25) and tensor.converged is False


@pytest.mark.parametrize(
    ("kind", "damage"),
    [
        ("cp", lambda x: x.arrays.pop("factor0")),
        ("cp", lambda x: x.arrays.update(weights=np.ones(2))),
        ("cp", lambda x: x.arrays.update(weights=np.array([np.nan]))),
        ("cp", lambda x: x.values["labels"].pop()),
        ("cp", lambda x: x.values["labels"][1].update(zone="Nowhere/Else")),
        ("cp", lambda x: x.values.update(labels=[{"range": [0, 10**30, 1], "name": 0}] * 2)),
        ("cp", lambda x: x.values.update(history=3)),
        ("sparsetensor", lambda x: x.values["parts"].update(shape=[2, 2])),
    ],
)
def test_a_damaged_file_is_called_so(kind, damage, tmp_path):
    damage(archive := read_archive(HERE / f"{kind}_v1.lt"))
    with (tmp_path / "x.lt").open("wb") as file:
        write_archive(archive, file)
    with pytest.raises(ValueError, match=r"x\.lt is damaged"):
        lt.load(tmp_path / "x.lt")


def test_labels_that_no_file_holds_leave_the_earlier_file(tmp_path):
    (cp := lt.CP(None, [[1.0]])).save(tmp_path / "x.lt")
    with pytest.raises(ValueError, match="is a frozenset"):
        replace(cp, labels=[[frozenset()]]).save(tmp_path / "x.lt")
    assert lt.load(tmp_path / "x.lt").labels is None


def test_loading_a_tensor_needs_no_scikit_learn():
    code = (
        "import sys, latent_tensor as lt; lt.load(sys.argv[1]); assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, HERE / "cp_v1.lt"], check=True)
