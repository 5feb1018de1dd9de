"""Read a corpus from a file or folder of any supported format."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from latent_tensor.data.columns import choose_text_column, find_column
from latent_tensor.data.corpus import Corpus
from latent_tensor.data.documents import Documents, as_documents
from latent_tensor.data.preparation import TextPreparation
from latent_tensor.data.prepare import prepare
from latent_tensor.data.readers.bags import read_counts
from latent_tensor.data.readers.delimited import read_delimited
from latent_tensor.data.readers.files import naming, plain_name
from latent_tensor.data.readers.tables import read_json_lines, read_parquet, read_workbook
from latent_tensor.data.readers.texts import read_folder, read_lines

PathLike = str | os.PathLike[str]

SUFFIXES = {
    "csv": [".csv"],
    "tsv": [".tsv", ".tab"],
    "jsonl": [".jsonl", ".ndjson", ".json"],
    "parquet": [".parquet", ".pq"],
    "xlsx": [".xlsx", ".xlsm"],
    "lines": [".txt", ".text"],
    "folder": [],
    "uci": [".uci"],
    "ldac": [".ldac", ".lda-c"],
    "mtx": [".mtx", ".mm"],
}
FORMATS = tuple(SUFFIXES)
TABLE_READERS = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "jsonl": read_json_lines,
    "parquet": read_parquet,
    "xlsx": read_workbook,
}
COUNT_FORMATS = ("uci", "ldac", "mtx")
NUMBER_KINDS = ("boolean", "integer", "floating", "mixed-integer-float")


def read_corpus(
    path: PathLike | Sequence[PathLike],
    text: str | None = None,
    *,
    id: str | None = None,
    vocabulary: PathLike | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    preparation: TextPreparation | None = None,
    n_jobs: int | None = -1,
) -> Corpus:
    """Read documents and count their words.

    Args:
        path: A file, perhaps gzipped; a folder of texts; or a list of such, holding text.
        text: A table's column of text. By default, the one that plainly is.
        id: A table's column to label the documents with.
        vocabulary: For a file of counts, the file with its words. By default, found beside it.
        format: One of `FORMATS`. By default, told from the file's name.
        encoding: Of text files.
        preparation: How to count and prune text.
        n_jobs: Threads to count with.
    """
    documents = read_documents(
        path, text, id=id, vocabulary=vocabulary, format=format, encoding=encoding
    )
    with naming(_as_paths(path)[0]):
        return prepare(documents, preparation, n_jobs)


def read_documents(
    path: PathLike | Sequence[PathLike],
    text: str | None = None,
    *,
    id: str | None = None,
    vocabulary: PathLike | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
) -> Documents:
    """Read as `read_corpus` does, but leave the counting to the model that takes the result."""
    words = None if vocabulary is None else _as_paths(vocabulary)[0]
    parts = [_read(file, text, id, words, format, encoding) for file in _as_paths(path)]
    return parts[0] if len(parts) == 1 else _join(parts, labelled=id is not None)


def _as_paths(path: PathLike | Sequence[PathLike]) -> list[Path]:
    given = path if isinstance(path, list | tuple) and path else [path]
    if not all(isinstance(name, str | os.PathLike) and name != "" for name in given):
        raise ValueError(f"Expected the path of a file or folder, not {path!r:.60}.")
    paths = [Path(name).expanduser() for name in given]  # type: ignore[arg-type]
    for file in paths:
        if not file.exists():
            raise FileNotFoundError(f"{file} does not exist. Check its name and folder.")
    return paths


def _format_of(path: Path, format: str | None, has_columns: bool) -> str:
    name = plain_name(path)
    if format is None:
        by_suffix = (key for key, suffixes in SUFFIXES.items() if name.endswith(tuple(suffixes)))
        format = "folder" if path.is_dir() else next(by_suffix, None)
        if format in (None, "lines") and name.startswith("docword"):
            format = "uci"
        # Spreadsheets save tab-separated tables as .txt.
        if format == "lines" and has_columns:
            format = "tsv"
    if format not in FORMATS:
        cause = "has no known ending" if format is None else f"cannot be read as {format!r}"
        raise ValueError(f"{path} {cause}. Set format= or --format to: {', '.join(FORMATS)}.")
    if path.is_dir() != (format == "folder"):
        kind = "folder" if path.is_dir() else "file"
        raise ValueError(f"{path} is a {kind}, not {format}. Leave out format= or --format.")
    return format


def _read(
    path: Path,
    text: str | None,
    id: str | None,
    vocabulary: Path | None,
    format: str | None,
    encoding: str,
) -> Documents:
    has_columns = text is not None or id is not None
    format = _format_of(path, format, has_columns)
    if has_columns and format not in TABLE_READERS:
        raise ValueError(
            f"{path} is read as {format}, which has no columns. Leave out text and id."
        )
    if vocabulary is not None and format not in COUNT_FORMATS:
        raise ValueError(
            f"{path} is read as {format}, which takes no vocabulary. If it holds counts, set "
            f"format= or --format to: {', '.join(COUNT_FORMATS)}."
        )
    if format in TABLE_READERS:
        documents = _from_table(path, TABLE_READERS[format](path, text, encoding), text, id)
    elif format in COUNT_FORMATS:
        documents = read_counts(path, format, vocabulary, encoding)
    else:
        documents = (read_folder if format == "folder" else read_lines)(path, encoding)
    if not len(documents):
        raise ValueError(f"{path} holds no documents.")
    return documents


def _from_table(path: Path, table: pd.DataFrame, text: str | None, id: str | None) -> Documents:
    if id is not None:
        at = find_column(list(table.columns), id, str(path), "Choose one with id= or --id.")
        index = pd.Index(_typed(table.iloc[:, at]), name=table.columns[at], tupleize_cols=False)
        keep = [i for i in range(table.shape[1]) if i != at or id == text]
        table = table.iloc[:, keep].set_axis(index)
    at = choose_text_column(table, text, str(path), "Choose one with text= or --text.")
    if pd.api.types.infer_dtype(table.iloc[:, at]) in NUMBER_KINDS:
        raise ValueError(
            f"{path} has numbers, not text, in {table.columns[at]!r}. Choose another column with "
            "text= or --text."
        )
    with naming(path):
        documents = as_documents(table.iloc[:, at])
    # A copy, since a view would keep every text alive a second time.
    others = table.iloc[:, [i for i in range(table.shape[1]) if i != at]].copy()
    for i in range(others.shape[1]):
        others.isetitem(i, _typed(others.iloc[:, i]))
    return replace(documents, metadata=others if others.shape[1] else None)


def _typed(column: pd.Series) -> pd.Series:
    """In its natural type; but whole numbers with gaps stay exact, where floats would round ids."""
    exact = column.dtype == object and pd.api.types.infer_dtype(column) == "integer"
    return column if exact and column.isna().any() else column.infer_objects()


def _join(parts: list[Documents], labelled: bool) -> Documents:
    if any(part.is_counts for part in parts) or len({part.content.type for part in parts}) > 1:
        raise ValueError("Several files are read as one only if all hold text, or all tokens.")
    content = pa.chunked_array([chunk for part in parts for chunk in part.content.chunks])
    index = parts[0].index.append([part.index for part in parts[1:]])
    if not labelled and all(isinstance(part.index, pd.RangeIndex) for part in parts):
        index = pd.RangeIndex(len(content))
    tables = [pd.DataFrame(index=p.index) if p.metadata is None else p.metadata for p in parts]
    metadata = pd.concat(tables).set_axis(index)
    return Documents(content, index, metadata if metadata.shape[1] else None)
