import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import latent_tensor as lt
from latent_tensor.data.tensors import entries

TNS = "1 1 1 1.5\n2 3 1 -2\n2 1 2 3e2\n"
DENSE = np.zeros((2, 3, 2))
DENSE[0, 0, 0], DENSE[1, 2, 0], DENSE[1, 0, 1] = 1.5, -2, 300
CSV = "store,item,day,sales\n007,10,02/01/2024,1.5\nNA,9,13/12/2023,2\n7,10,02/01/2024,\n"


@pytest.fixture
def read(tmp_path):
    def read(name, text, **options):
        data = text.encode() if isinstance(text, str) else text
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return lt.read_tensor(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        TNS,
        TNS.strip().replace(" ", "\t"),
        TNS.replace(" ", ","),
        "\ufeff# made today\r\n\r\n" + TNS.replace("\n", "\r\n"),
        TNS.replace(" ", "  ").replace("\n", " # note\n\n "),
        "1.0e+00 1 1 1\n1 1 1 .5\n2 3 1 -2\n2 1 2 300\n",
        "3 3\n2 3 2\n" + TNS,
        "sptensor\n3\n2 3 2\n3\n" + TNS,
    ],
)
def test_tns_as_people_write_it_gives_one_tensor(read, text):
    tensor = read("x.TNS.gz", text)
    np.testing.assert_array_equal(tensor.to_dense(), DENSE)
    assert tensor.labels[1].tolist() == [1, 2, 3]


def test_one_zero_makes_every_index_count_from_zero(read):
    tensor = read("x.tns", "1 0 5\n1 2 6\n")
    np.testing.assert_array_equal(tensor.to_dense(), [[0, 0, 0], [5, 0, 6]])
    assert tensor.labels[0].tolist() == [0, 1]


def test_blocks_join_exactly_and_a_fault_has_its_line(read, monkeypatch):
    monkeypatch.setattr(entries, "BLOCK_CHARACTERS", 30)
    values = np.random.default_rng(0).standard_normal(200).tolist()
    lines = ["# top"] + [f"{i + 1} 1 {x!r}" + " " * (i % 9 == 0) for i, x in enumerate(values)]
    assert read("x.tns", "\n".join(lines)).values.tolist() == values
    lines[149] = "7 1"
    with pytest.raises(ValueError, match="Line 150 is not 2 whole indices and a value: '7 1'"):
        read("x.tns", "\n".join(lines))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.tns", "# nothing\n", "no entries"),
        ("x.tns", "1 1.5 2\n", "Line 1 is not"),
        ("x.tns", "1 1 2\n1 2 2,5\n", "Line 2 is not"),
        ("x.tns", "1 -1 2\n", "An index is -1"),
        ("x.tns", "1 1 inf\n", r"x\.tns: The tensor holds infinity"),
        ("x.tns", "3 4\n2 3 2\n" + TNS, "promises 4 entries"),
        ("x.tns", "3 3\n2 2 2\n" + TNS, "outside the header's shape"),
        ("x.tns", TNS.encode("utf-16"), "encoding="),
        ("x.tns", gzip.compress(b"1 1"), "Add .gz"),
        ("x.mat", "", "format 'mat' is not read"),
        ("x.npz", "text", "not a whole NumPy file"),
        ("x.mtx", "%%MatrixMarket matrix array real general\n99999 99999\n1\n", "promises"),
        ("x.csv", "a,b,value\n", "no entries"),
        ("x.csv", "a,b,value\n1,2,3\n2,2,4\n#DIV/0!,1,5\n", "'a' holds #DIV/0!"),
        ("x.csv", "#N/A,1,5\n1,2,3\n2,2,4\n", "holds #N/A"),
        ("x.csv", "a,b,value\nx,y,1\nx,z,NA\nx,w,Inf\n", "infinity"),
        ("x.csv", "a,b,value\nx,y,1\nx,z,lots\nx,w,2\n", "values in 'value'.*'lots'"),
        ("x.csv", 'a,b,value\nx,y,"1,234"\n', "thousands or decimals"),
        ("x.csv", "a,b,value\nx,y,1\nx,,2\n", "'b' has no label"),
        ("x.csv", "land,2019,2020,2021\nNO,1,2,3\nSE,2,2,4\n", "melt a wide table"),
    ],
)
def test_a_faulty_file_gets_an_error_that_names_the_cause(read, name, text, message):
    with pytest.raises(ValueError, match=message):
        read(name, text)


def test_numpy_files_give_their_array(tmp_path, read):
    np.save(tmp_path / "x.npy", np.asfortranarray(DENSE, ">f4"))
    np.savez_compressed(tmp_path / "x.npz", X=DENSE, axis=np.arange(3), note=np.array({}))
    np.savez(tmp_path / "two.npz", a=DENSE, b=-DENSE)
    for name in "x.npy", "x.npz":
        np.testing.assert_array_equal(lt.read_tensor(tmp_path / name), DENSE)
    np.testing.assert_array_equal(read("x.npy.gz", (tmp_path / "x.npy").read_bytes()), DENSE)
    np.testing.assert_array_equal(lt.read_tensor(tmp_path / "two.npz", array="b"), -DENSE)
    with pytest.raises(ValueError, match="array=: a, b"):
        lt.read_tensor(tmp_path / "two.npz")
    with pytest.raises(ValueError, match="pickled"):
        lt.read_tensor(tmp_path / "x.npz", array="note")


def test_a_claimed_size_is_refused_before_it_is_allocated(tmp_path):
    with (tmp_path / "x.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (1000,) * 3}
        np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as folder:
        folder.write(tmp_path / "x.npy", "x.npy")
    for name in "x.npy", "x.npz":
        with pytest.raises(ValueError, match="claims"):
            lt.read_tensor(tmp_path / name)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_scipy_files_give_their_matrix(tmp_path, layout):
    sparse.save_npz(tmp_path / "x.npz", sparse.coo_array(DENSE[..., 0]).asformat(layout))
    np.testing.assert_array_equal(lt.read_tensor(tmp_path / "x.npz"), DENSE[..., 0])


def test_files_of_the_sparse_package_give_their_tensor(tmp_path):
    import sparse

    coo = sparse.COO(np.array(DENSE.nonzero()), DENSE[DENSE != 0], DENSE.shape, sorted=True)
    gcxs = (np.array([1.5, 300, -2]), np.array([0, 3, 2]), np.array([0, 2, 2, 3]))
    for array in coo, sparse.GCXS(gcxs, DENSE.shape, compressed_axes=[1]):
        sparse.save_npz(tmp_path / "x.npz", array)
        np.testing.assert_array_equal(lt.read_tensor(tmp_path / "x.npz"), DENSE)


@pytest.mark.parametrize("kind", [np.array, sparse.coo_array])
@pytest.mark.parametrize("matrix", [[[1, 0, -2.5], [0, 3, 0]], [[1, 2, 0], [2, 0, 4], [0, 4, 5]]])
def test_matrix_market_agrees_with_scipy(tmp_path, kind, matrix):
    io.mmwrite(tmp_path / "x.mtx", kind(matrix))
    np.testing.assert_array_equal(lt.read_tensor(tmp_path / "x.mtx"), matrix)


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CSV.replace(",", ";").replace("1.5", "1,5"),
        "Sales by store\n\n" + CSV.replace(",", "\t").replace("\n", "\r\n\r\n"),
        CSV + CSV.splitlines()[0],
    ],
)
def test_a_table_keeps_its_labels_as_written_and_orders_its_dates(read, text):
    tensor = read("x.csv", text)
    assert {labels.name: labels.tolist() for labels in tensor.labels} == {
        "store": ["007", "7", "NA"],
        "item": [9, 10],
        "day": ["13/12/2023", "02/01/2024"],
    }
    np.testing.assert_array_equal(tensor.values, [1.5, np.nan, 2])


@pytest.mark.parametrize(
    "cells", [("1,234.5", "7"), ("1.234,5", "7"), ("1 234,5 €", "7 €"), ("$1,234.50", "$7.00")]
)
def test_amounts_are_values_and_never_labels(read, cells):
    tensor = read("x.csv", "a;b;sales\nx;y;{}\nx;z;{}\n".format(*cells))
    np.testing.assert_array_equal(tensor, [[1234.5, 7]])


def test_a_table_needs_no_header_and_no_values(read):
    np.testing.assert_array_equal(read("x.csv", "5,7,1\n6,7,2\n"), [[1], [2]])
    counts = read("x.csv", "bird,site\nowl,wood\nowl,wood\ntit,park\n")
    np.testing.assert_array_equal(counts, [[0, 2], [1, 0]])
    assert read("x.csv", CSV, modes=["ITEM", "store"], value=False).shape == (2, 3)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_typed_tables_give_the_same_tensor(tmp_path, suffix):
    table = pd.DataFrame(
        {"id": ["007", "NA", "7"], "year": [2021, 2020, 2020], "x": [1.5, 2, None]}
    )
    if suffix == "xlsx":
        pytest.importorskip("python_calamine")
        table.to_excel(tmp_path / "x.xlsx", index=False, startrow=2)
    else:
        table.to_parquet(tmp_path / "x.parquet")
    tensor = lt.read_tensor(tmp_path / f"x.{suffix}")
    assert [x.tolist() for x in tensor.labels] == [["007", "7", "NA"], [2020, 2021]]
    np.testing.assert_array_equal(tensor, [[0, 1.5], [np.nan, 0], [2, 0]])


def test_the_flights_have_their_published_counts(corpora):
    flights = lt.read_tensor(corpora.parent / "tensors/nyc_flights.tns.gz")
    assert flights.shape == (4043, 104, 365, 24)
    assert (flights.n_entries, flights.values.sum()) == (334_253, 334_264)


def test_the_kernel_reads_and_refuses_the_same_lines_as_numpy():
    rng, line, n_read = np.random.default_rng(0), entries.Line(2, True, ","), 0
    pieces = ["1 ", "20,", "3\t", "4", "\n", "1 2 3\n", "1 2 -.5e1\n", " ", "#", ".", "!", "é", "+"]
    for _ in range(1500):
        text = "".join(rng.choice(pieces, 4))
        fast, slow = line.parse(text), line._parse_untidy(text)
        assert (fast is None) == (slow is None), text
        if fast is not None:
            np.testing.assert_array_equal(fast.columns, slow.columns)
            n_read += len(fast.columns[0])
    assert n_read > 100


@pytest.mark.parametrize(
    "text",
    [
        "well,day,mass\nid,days,kg\n1,7,0.5\n1,8,1.5\n2,7,2.5\n",
        "well,day,mass\n,,(kg)\n1,7,0.5\n1,8,1.5\n2,7,2.5\n",
        ",well,day,mass\n0,1,7,0.5\n1,1,8,1.5\n2,2,7,2.5\n",
        '"well" "day" "mass"\n"1" "a" "x" 0.5\n"2" "a" "y" 1.5\n"3" "b" "x" 2.5\n',
    ],
)
def test_a_row_of_units_and_a_column_of_row_numbers_change_nothing(read, text):
    tensor = read("x.csv", text)
    assert [labels.name for labels in tensor.labels] == ["well", "day"]
    np.testing.assert_array_equal(tensor.to_dense(), [[0.5, 1.5], [2.5, 0]])
