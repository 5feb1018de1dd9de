import gzip
import json

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from latent_tensor.data import TextPreparation, align, read_corpus, read_documents
from latent_tensor.data.readers import files

TABLE = pd.DataFrame(
    {
        "id": ["007", "NA", "9", "x"],
        "story": ['Cats, dogs; and "mice" | play', "NA", "Two lines\nof a café", "=SUM(A1) <b>"],
        "label": ["pets", "none", "food", "pets"],
    }
)
DENSE = [[0, 2, 1], [0, 0, 0], [3, 0, 0]]
COUNT_FILES = {
    "docword.x.txt": ("3\n3\n3\n1 3 1\n1 2 2\n3 1 3\n", "vocab.x.txt"),
    "x.ldac": ("2 2:1 1:2\n0\n1 0:3\n", "x.vocab.txt"),
    "x.mtx": (
        "%%MatrixMarket matrix coordinate real general\n% note\n3 3 3\n1 2 2.0\n1 3 1\n3 1 3\n",
        "x.mtx.vocab",
    ),
}


@pytest.fixture
def write(tmp_path):
    def save(name, content):
        data = content.encode() if isinstance(content, str) else content
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return save


def assert_is_table(path, **options):
    documents = read_documents(path, id="id", **options)
    assert documents.content.to_pylist() == list(TABLE.story)
    assert list(documents.index) == list(TABLE.id)
    assert documents.metadata.to_dict("list") == {"label": list(TABLE.label)}


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "above", ["", "\ufeff", "My export\n\n", "Survey, 2024\n", "Title,,\n,,\n"]
)
def test_a_csv_as_people_save_it_reads_as_the_clean_one(write, above, separator, ending):
    body = TABLE.to_csv(index=False, sep=separator, lineterminator="\r\n")
    body = body.replace("\r\n9", f"\r\n\r\n{separator * 2}\r\n9").replace("\r\n", ending)
    above = above.replace(",,", separator * 2).replace("\n", ending)
    assert_is_table(write("t.csv", above + body + ending))


@pytest.mark.parametrize("gz", ["", ".gz"])
@pytest.mark.parametrize("name", ["t.tsv", "t.jsonl", "t.json", "t.parquet", "t.xlsx"])
def test_every_table_format_reads_alike(write, tmp_path, name, gz):
    path = tmp_path / name
    if name == "t.xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"About": ["A cover sheet"]}).to_excel(book, sheet_name="a", index=False)
            TABLE.to_excel(book, sheet_name="b", index=False, startrow=2, startcol=1)
            book.sheets["b"]["B1"] = "A title"
            book.sheets["b"]["C7"].data_type = "s"
    else:
        {
            "t.tsv": lambda: TABLE.to_csv(path, sep="\t", index=False),
            "t.jsonl": lambda: TABLE.to_json(path, orient="records", lines=True),
            "t.json": lambda: TABLE.to_json(path, orient="records", indent=1),
            "t.parquet": lambda: TABLE.to_parquet(path),
        }[name]()
    path = write(name + gz, path.read_bytes())
    assert_is_table(path)
    assert_is_table(path, text=" STORY")


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("t.csv", 'text\nred, green\n""\n\nblue, pink\n', ["red, green", "", "blue, pink"]),
        ("t.csv", 'answer\n"red, green"\nblue\n', ["red, green", "blue"]),
        ("t.csv", "Source: shop\nbody\nred\n  \nblue\n", ["red", "blue"]),
        ("t.jsonl", '[{"text": "a"},\n{"text": "b"}]', ["a", "b"]),
        ("t.csv", ",text\n0,red\n1,\n", ["red", ""]),
        ("t.csv", "kind,words\nreview,red green blue pink\n", ["red green blue pink"]),
        ("t.tsv", 'id\ttext\n1\t"Hi" he said\n2\t"open\n', ['"Hi" he said', '"open']),
        ("t.txt", "\ufeffred\r\n\r\nblue\x0cpink\r\n\r\n", ["red", "", "blue\x0cpink"]),
        ("t.jsonl", '{"text": "a"}\n\n{"n": 1}\n{"text": 7}\n', ["a", "", "7"]),
        ("t.jsonl", '["a", "b"]\n["c"]\n', [["a", "b"], ["c"]]),
        ("t.csv", f"id,text\n1,{'long ' * 60_000}\n", ["long " * 60_000]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unusual_files_lose_no_text(write, name, content, texts):
    assert read_documents(write(name, content)).content.to_pylist() == texts


def test_a_folder_is_labelled_by_path_and_says_what_it_left_out(write, tmp_path):
    for name in "b.txt", "sub/a.md.gz", ".hidden", "photo.png":
        write(name, f"word{name[0]}")
    with pytest.warns(UserWarning, match="photo.png"):
        corpus = read_corpus(tmp_path)
    assert list(corpus.index) == ["b.txt", "sub/a.md.gz"]
    assert list(corpus.vocabulary) == ["wordb", "words"]


def test_several_files_are_one_corpus(write):
    paths = [write("a.csv", "text,n\nred,1\n"), write("b.txt", "blue\n")]
    corpus = read_corpus(paths)
    assert corpus.counts.toarray().tolist() == [[0, 1], [1, 0]]
    assert list(corpus.index) == list(corpus.metadata.index) == [0, 1]


@pytest.mark.parametrize("gz", ["", ".gz"])
@pytest.mark.parametrize("name", COUNT_FILES)
def test_count_files_find_their_vocabulary(write, name, gz):
    content, beside = COUNT_FILES[name]
    path = write(name + gz, "\ufeff" + content.replace("\n", "\r\n") + "\r\n")
    assert read_corpus(path).vocabulary is None
    write(beside + gz, "the\nNA\nnull\n")
    corpus = read_corpus(path)
    assert corpus.counts.toarray().tolist() == DENSE
    assert list(corpus.vocabulary) == ["the", "NA", "null"]
    with pytest.raises(ValueError, match=r"lists 2.*--vocabulary"):
        read_corpus(path, vocabulary=write("short.txt", "a\nb\n"))


@pytest.mark.parametrize("convert", [np.array, sparse.coo_array])
def test_matrix_market_with_words_as_rows_is_turned(write, tmp_path, convert):
    io.mmwrite(tmp_path / "m.mtx", convert(np.array(DENSE[::2]).T))
    corpus = read_corpus(tmp_path / "m.mtx", vocabulary=write("words", "a\nb\nc\n"))
    assert corpus.counts.toarray().tolist() == DENSE[::2]


def test_an_ldac_file_need_not_use_a_models_last_word(write):
    corpus = read_corpus(write("x.ldac", "1 0:2\n"))
    assert align(corpus, None, 3, None).counts.toarray().tolist() == [[2, 0, 0]]


def test_a_new_files_own_pruning_loses_no_word_that_a_model_knows(write):
    new = read_corpus(
        write("n.txt", "die rare dog\ndog\n"), preparation=TextPreparation(min_documents=2)
    )
    counts = align(new, np.array(["rare", "die"], object), 2, TextPreparation()).counts
    assert counts.toarray().tolist() == [[1, 1], [0, 0]]


def test_another_encoding_is_read_when_named(write):
    assert_is_table(write("t.csv", TABLE.to_csv(index=False).encode("utf-16")), encoding="utf-16")


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("t.csv", b"text\ncaf\xe9\n", {}, "not UTF-8.*encoding"),
        ("t.txt", b"caf\xe9\n", {}, "not UTF-8.*encoding"),
        ("t.ldac", b"1 0:1\n\xe9\n", {}, "not UTF-8.*encoding"),
        ("t.csv", "id,body\n1,a\n", {"text": "text"}, "no column 'text'.*id, body.*--text"),
        ("t.csv", "id,body\n1,a\n", {"id": "key"}, "no column 'key'.*--id"),
        ("t.csv", "pro,con\nvery good,very bad\n", {}, "pro, con.*--text"),
        ("t.csv", "text,text\na,b\n", {}, "2 columns named"),
        ("t.csv", "id,text\n1,a\n2,b, c\n", {}, "line 3.*2 cells"),
        ("t.csv", "id,text\n1,a\nb\n2,c\n", {}, "line 3.*2 cells"),
        ("t.csv", 'id,text\n1,"open\n2,b\n', {}, "line 2.*quote"),
        ("t.tsv", "ham\tsee you\nspam\twin cash\nham\tok\n", {}, "no header"),
        ("t.csv", "key,story\n1,a, b\n2,c, d, e\n3,f\n4,g\n", {}, "line 2.*2 cells"),
        ("t.csv", "document,cat\nd1,2\nd2,0\n", {}, "plainly the text"),
        ("t.csv", "", {}, "empty"),
        ("t.csv", "id,text\n", {}, "no rows"),
        ("t.jsonl", '{"text": "a"}\n{"text"\n', {}, "line 2"),
        ("t.jsonl", "[" * 100_000, {}, "nested"),
        ("t.jsonl", json.dumps({"text": 1}), {}, "numbers"),
        ("t.parquet", "junk", {}, "Parquet"),
        ("t.xlsx", "junk", {}, "workbook"),
        ("t.csv.GZ", "junk", {}, "gzip"),
        ("t.pdf", "junk", {}, "--format"),
        ("t.txt", "我们今天去北京大学参观图书馆", {}, "no spaces"),
        ("t.uci", f"{10**12}\n5\n1\n1 1 1\n", {}, "limits"),
        ("t.uci", f"1\n1\n{10**12}\n1 1 1\n", {}, "promises"),
        ("t.uci", "1\n1\n1\n0 0 1\n", {}, "out of range"),
        ("t.uci", "1\n1\n1\n1 1 0.5\n", {}, "counts are needed"),
        ("t.ldac", f"1 {10**12}:1\n", {}, "limits"),
        ("t.ldac", "1 0:1\n2 0:1\n", {}, "Line 2"),
        ("t.mtx", "1 1 1\n1 1 1\n", {}, "MatrixMarket"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_error_is_one_line_with_the_file_and_the_cause(write, name, content, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        read_corpus(write(name, content), **options)
    assert name in str(caught.value)
    assert "\n" not in str(caught.value)


def test_sizes_past_the_limits_are_refused(write, tmp_path, monkeypatch):
    import openpyxl

    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "stray"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match="stray cells"):
        read_corpus(tmp_path / "t.xlsx")
    monkeypatch.setattr(files, "ALWAYS_ALLOWED_BYTES", 1000)
    with pytest.raises(ValueError, match="unpacks"):
        read_corpus(write("t.txt.gz", "a" * 10**6))


@pytest.mark.parametrize(
    ("name", "shape", "tokens"),
    [("docword.kos.txt.gz", (3430, 6906), 467_714), ("ap.ldac.gz", (2246, 10_473), 435_838)],
)
def test_real_count_files_have_their_published_sizes(corpora, name, shape, tokens):
    corpus = read_corpus(corpora / name)
    assert (len(corpus), len(corpus.vocabulary)) == corpus.counts.shape == shape
    assert corpus.summary.tokens == tokens


@pytest.mark.parametrize(("name", "language"), [("bbc", "english"), ("gnad_de", "german")])
def test_real_tables_read_as_pandas_reads_them(corpora, name, language):
    corpus = read_corpus(corpora / f"{name}.csv.gz")
    table = pd.read_csv(corpora / f"{name}.csv.gz")
    assert corpus.source.content.to_pylist() == [text.lstrip(" ") for text in table.text]
    assert list(corpus.metadata.label) == list(table.label)
    assert corpus.preparation.language == language
